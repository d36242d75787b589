extends: _correct.yaml
vary:
  n: {min: 9, max: 0}
