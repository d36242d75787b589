params: {a: 2.5, block: 32}
modules:
  main:
    source: |
      __global__ void scale(const float* x, float* y, float a, int n) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) y[i] = a * x[i] + 2;
      }
buffers:
  x: {type: f32, shape: 4, formula: i / 8}
  y: {like: x}
launches:
  - {kernel: scale, threads: size(x), block: block, args: [x, y, a, size(x)]}
expect:
  y: golden
  "y[:2]": golden
