description: Holds a hand-written kernel to the built-in reduction.
matrix:
  n: [1, 1000, 100001]
vary:
  n: {min: 1, max: 20000}
  x: {min: -2 ** 31, max: 2 ** 31 - 1}
modules:
  trusted:
    template: reduce
    with: {from: x, to: want, op: max}
  mine:
    source: |
      __global__ void largest(const int* x, int n, int* result) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) atomicMax(result, x[i]);
      }
buffers:
  x: {type: i32, shape: n, random: {min: -1000000, max: 1000000}}
  want: {type: i32, shape: 1}
  got: {type: i32, shape: 1, fill: -2 ** 31}
launches:
  - {module: trusted}
  - {kernel: largest, threads: n, args: [x, n, got]}
expect:
  got: {same_as: want}
  want: {formula: max(x)}
