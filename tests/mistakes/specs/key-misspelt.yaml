extends: _correct.yaml
buffers:
  x: {type: f32, valeus: [1, 2, 3]}
