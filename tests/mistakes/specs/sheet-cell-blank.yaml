extends: _correct.yaml
buffers:
  x: {type: f32, file: gap.csv, column: Weight}
