description: y = a * x + y, at sizes that do and do not fill the last block.
params: {a: 2.5}
matrix:
  n: [1, 256, 1000]
modules:
  main: {file: kernels/saxpy.cu}
buffers:
  x: {type: f32, shape: n, random: {min: -1, max: 1}}
  y: {type: f32, shape: n, random: {min: -1, max: 1}}
launches:
  - {kernel: saxpy, threads: n, args: [n, a, x, y]}
expect:
  y: {formula: a * x + y}
