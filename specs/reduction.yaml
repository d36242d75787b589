description: A sum with warp shuffles and one atomic a block, as a C++ template.
matrix:
  T: [int, double]
  block: [64, 1024]
  n: [1, 20011]
vary:
  n: {min: 0, max: 15000}
  x: {min: -1000, max: 1000}
modules:
  main: {file: kernels/reduction.cu}
buffers:
  x: {type: T, shape: n, random: {min: 1, max: 1000}}
  sum: {type: T, values: [0]}
launches:
  - {kernel: "total<{{ T }}, {{ block }}>", grid: 6, block: block, args: [x, n, sum]}
expect:
  sum: {formula: sum(x)}
