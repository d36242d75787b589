description: Softmax over rows, also on logits whose exp() would overflow.
params: {rows: 9}
matrix:
  columns: [5, 333]
cases:
  - {name: ordinary, params: {spread: 2}}
  - {name: huge logits, params: {spread: 1000}}
modules:
  main: {file: kernels/softmax.cu}
buffers:
  x: {type: f32, shape: [rows, columns], random: {mean: 0, std: spread}}
  y: {like: x}
launches:
  - {kernel: softmax, grid: rows, block: 32, args: [x, y, columns]}
expect:
  y:
    formula: softmax(x, axis=1)
assert:
  - all(abs(sum(y, axis=1) - 1) < 1e-5)
