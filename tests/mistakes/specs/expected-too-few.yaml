extends: _correct.yaml
expect:
  y: [2, 4]
