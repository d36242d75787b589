extends: _correct.yaml
vary:
  n: {min: 1, max: 3, multiple_of: 4}
