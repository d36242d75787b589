extends: _correct.yaml
params:
  x: 5
