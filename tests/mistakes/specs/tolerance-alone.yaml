extends: _correct.yaml
expect:
  y: {atol: 0.01}
