extends: _correct.yaml
vary:
  n: 5
