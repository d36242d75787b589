extends: _correct.yaml
expect:
  z: [2, 4, 6]
