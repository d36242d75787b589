extends: _correct.yaml
vary:
  n: {min: 0, max: n}
