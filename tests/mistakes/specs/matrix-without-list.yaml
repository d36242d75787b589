extends: _correct.yaml
matrix:
  n: 3
