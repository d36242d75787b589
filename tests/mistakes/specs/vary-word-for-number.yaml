extends: _correct.yaml
vary:
  n: [1, many]
