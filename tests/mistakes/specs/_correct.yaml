params:
  n: 3
modules:
  main: {file: kernels.cu}
buffers:
  x: {type: f32, values: [1, 2, 3]}
  y: {type: f32, shape: n}
launches:
  - {kernel: scale, threads: n, args: [x, y, 2, n]}
expect:
  y: [2, 4, 6]
