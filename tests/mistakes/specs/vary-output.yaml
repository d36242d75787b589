extends: _correct.yaml
vary:
  y: {min: 0, max: 1}
