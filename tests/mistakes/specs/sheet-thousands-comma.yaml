extends: _correct.yaml
buffers:
  x: {type: f32, file: thousands.csv, column: Weight}
