extends: _correct.yaml
expect:
  y: {formula: SQRT(x)}
