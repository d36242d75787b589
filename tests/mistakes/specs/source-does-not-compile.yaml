params:
  n: 3
modules:
  main:
    source: |
      __global__ void scale(const float* x, float* y, float factor, int n) {
        y[threadIdx.x] = factr * x[threadIdx.x];
      }
buffers:
  x: {type: f32, values: [1, 2, 3]}
  y: {type: f32, shape: n}
launches:
  - {kernel: scale, threads: n, args: [x, y, 2, n]}
expect:
  y: [2, 4, 6]
