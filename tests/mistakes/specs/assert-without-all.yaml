extends: _correct.yaml
assert:
  - y > 0
