extends: _correct.yaml
buffers:
  x: {type: flaot, values: [1, 2, 3]}
