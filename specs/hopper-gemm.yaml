description: A pipelined matrix product for Hopper, with TMA and wgmma. No size is a multiple of its tile.
params: {m: 200, n: 56, k: 456}
requires: {compute: 9.0}
vary:
  m: {min: 1, max: 140}
  n: {min: 4, max: 36, multiple_of: 4}
  k: {min: 8, max: 1024, multiple_of: 8}
  a: {min: -10, max: 10}
  b: {min: -10, max: 10}
modules:
  main: {file: kernels/hopper_gemm.cu, arch: sm_90a}
buffers:
  a: {type: bf16, shape: [m, k], random: {min: -1, max: 1}}
  b: {type: bf16, shape: [n, k], random: {min: -1, max: 1}}
  c: {type: f32, shape: [m, n]}
launches:
  - kernel: gemm
    grid: [(n + 31) // 32, (m + 127) // 128]
    block: 288
    shared: 77 KiB
    args:
      - {tensor_map: a, box: [128, 64], swizzle: 128}
      - {tensor_map: b, box: [32, 64], swizzle: 128}
      - {tensor_map: c, box: [64, 32]}
      - k
expect:
  c: {formula: a @ b.T}
