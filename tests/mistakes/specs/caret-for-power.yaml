extends: _correct.yaml
expect:
  y: {formula: x ^ 2}
