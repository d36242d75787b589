extends: _correct.yaml
vary:
  x: {min: -inf, max: inf}
