extends: _correct.yaml
buffers:
  my data: {type: f32, values: [1]}
