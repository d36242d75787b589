extends: _correct.yaml
buffers:
  x: {type: f64, values: [1, 2, 3]}
