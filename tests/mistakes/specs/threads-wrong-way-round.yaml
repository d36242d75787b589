params: {rows: 8, cols: 40}
modules:
  main: {file: kernels.cu}
buffers:
  cells: {type: i32, shape: [rows, cols]}
launches:
  - {kernel: number_cells, threads: [rows, cols], args: [cells, rows, cols]}
expect:
  cells: {formula: i}
