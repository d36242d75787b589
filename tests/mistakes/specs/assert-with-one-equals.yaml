extends: _correct.yaml
assert:
  - sum(y) = 12
