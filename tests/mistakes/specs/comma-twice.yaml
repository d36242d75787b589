extends: _correct.yaml
buffers:
  x: {type: f32, values: [1, , 3]}
