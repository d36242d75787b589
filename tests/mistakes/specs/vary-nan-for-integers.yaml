extends: _correct.yaml
vary:
  n: {min: 0, max: 9, nan: true}
