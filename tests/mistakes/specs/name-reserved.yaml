extends: _correct.yaml
params:
  i: 5
