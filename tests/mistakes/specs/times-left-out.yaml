extends: _correct.yaml
expect:
  y: {formula: 2x}
