extends: _correct.yaml
expect:
  y: [2, 4, 6]
  atol: 0.01
