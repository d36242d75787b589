extends: _correct.yaml
buffers:
  x: {type: f32, shape: 3x4, fill: 1}
