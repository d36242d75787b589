description: Softmax over rows, also on logits whose exp() would overflow or vanish.
params: {rows: 9, centre: 0, spread: 2}
matrix:
  columns: [5, 333]
cases:
  - {name: ordinary}
  - {name: huge logits, params: {spread: 1000, rows: 200}}
  - {name: far below zero, params: {centre: -200}}
vary:
  rows: {min: 1, max: 10}
  columns: {min: 1, max: 1000}
  x: {min: -1e4, max: 1e4}
modules:
  main: {file: kernels/softmax.cu}
buffers:
  x: {type: f32, shape: [rows, columns], random: {mean: centre, std: spread}}
  y: {like: x}
launches:
  - {kernel: softmax, grid: rows, block: 32, args: [x, y, columns]}
expect:
  y:
    formula: softmax(x, axis=1)
assert:
  - all(abs(sum(y, axis=1) - 1) < 1e-5)
