extends: _correct.yaml
buffers:
  y: {type: f32, values: [2.000001, 4.000001, 6.000001]}
