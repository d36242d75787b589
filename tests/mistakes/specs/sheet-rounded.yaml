extends: _correct.yaml
buffers:
  x: {type: f32, file: rounded.csv, column: Weight}
launches:
  - {kernel: scale, threads: n, args: [x, y, 1 / 3, n]}
expect:
  y: {file: rounded.csv, column: Third, label: Sample}
