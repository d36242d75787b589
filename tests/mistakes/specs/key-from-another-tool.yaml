extends: _correct.yaml
buffers:
  x: {dtype: f32, size: 3, fill: 1}
