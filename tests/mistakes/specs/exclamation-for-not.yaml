extends: _correct.yaml
assert:
  - !any(y < 0)
