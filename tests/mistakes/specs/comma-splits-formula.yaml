extends: _correct.yaml
expect:
  y: {formula: maximum(x, 2)}
