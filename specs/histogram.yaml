description: A histogram of bytes, with atomics in dynamic shared memory.
params: {n: 10007}
cases:
  - name: spread out
  - name: all in one bin
    buffers:
      data: {type: u8, shape: n, fill: 255}
vary:
  n: {min: 0, max: 20000}
  data: {min: 0, max: 255}
modules:
  main: {file: kernels/histogram.cu}
buffers:
  data: {type: u8, shape: n, random: {min: 0, max: 255}}
  counts: {type: u32, shape: 256, fill: 0}
launches:
  - {kernel: histogram, grid: 5, block: 96, shared: 256 * sizeof(u32), args: [data, n, counts]}
expect:
  counts:
    formula: bincount(data, minlength=256)
