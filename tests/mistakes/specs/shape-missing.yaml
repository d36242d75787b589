extends: _correct.yaml
buffers:
  y: {type: f32}
