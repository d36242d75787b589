params:
  n: 3
modules:
  main: {file: kernels.cu}
buffers:
  x: {type:f32, valeus: [1, 2, 3]}
  y: {type: f32, shape: n}
launches:
  - {kernel: scale, grid: 1, args: [x, y, 2, n]}
expected:
  y: [2, 4, 6]
