description: A half-precision matrix product on tensor cores.
params: {rows: 32, inner: 64, columns: 48}
vary:
  rows: {min: 16, max: 64, multiple_of: 16}
  inner: {min: 16, max: 256, multiple_of: 16}
  columns: {min: 16, max: 64, multiple_of: 16}
  a: {min: -100, max: 100}
  b: {min: -100, max: 100}
modules:
  main: {file: kernels/tensor_cores.cu}
buffers:
  a: {type: f16, shape: [rows, inner], random: {min: -1, max: 1}}
  b: {type: f16, shape: [inner, columns], random: {min: -1, max: 1}}
  c: {type: f32, shape: [rows, columns]}
launches:
  - {kernel: product, grid: [columns / 16, rows / 16], block: 32, args: [a, b, c, inner, columns]}
expect:
  c: {formula: a @ b}
