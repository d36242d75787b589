extends: _correct.yaml
expect:
  y: {formula: factor * x}
