description: A matrix product through tiles in shared memory.
matrix:
  tile: [8, 16]
cases:
  - {name: whole tiles, params: {rows: 32, inner: 48, columns: 16}}
  - {name: ragged, params: {rows: 37, inner: 53, columns: 19}}
vary:
  rows: {min: 1, max: 50}
  inner: {min: 0, max: 100}
  columns: {min: 1, max: 50}
  a: {min: -100, max: 100}
  b: {min: -100, max: 100}
modules:
  main:
    file: kernels/matmul.cu
    defines: {TILE: "{{ tile }}"}
buffers:
  a: {type: f32, shape: [rows, inner], random: {min: -1, max: 1}}
  b: {type: f32, shape: [inner, columns], random: {min: -1, max: 1}}
  c: {type: f32, shape: [rows, columns]}
launches:
  - kernel: matmul
    threads: [columns, rows]  # x first, as in CUDA
    block: [tile, tile]
    args: [a, b, c, rows, inner, columns]
expect:
  c: {formula: a @ b}
