extends: _correct.yaml
buffers:
  x: {type: f32, shape: n, random: true}
