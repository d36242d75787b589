extends: _correct.yaml
params:
  n: three
