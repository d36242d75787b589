extends: _correct.yaml
vary:
  nn: {min: 0, max: 9}
