extends: _correct.yaml
params:
  n: m + 1
  m: n - 1
