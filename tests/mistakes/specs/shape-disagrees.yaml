extends: _correct.yaml
buffers:
  x: {type: f32, shape: 4, values: [1, 2, 3]}
