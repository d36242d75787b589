description: y = a * x + y, at sizes that do and do not fill the last block.
params: {a: 2.5}
matrix:
  n: [1, 256, 1000]
vary:
  n: {min: 0, max: 5000}
  a: {min: -10.0, max: 10.0}
  x: {min: -1e6, max: 1e6, nan: true, inf: true}
  y: {min: -1e6, max: 1e6}
modules:
  main: {file: kernels/saxpy.cu}
buffers:
  x: {type: f32, shape: n, random: {min: -1, max: 1}}
  y: {type: f32, shape: n, random: {min: -1, max: 1}}
launches:
  - {kernel: saxpy, threads: n, args: [n, a, x, y]}
expect:
  y: {formula: a * x + y}
