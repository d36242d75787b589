# A Triton kernel. Run it with `specrun apply --allow-python specs/triton-rms-norm.yaml`.
description: Each row is divided by its root mean square, with both of the kernel's autotune configs.
requires: {packages: triton, allow_python: true}
params: {rows: 6, eps: 1e-6}
# Triton compiles other code for a size that is a multiple of 16.
matrix: {columns: [300, 1024]}
vary:
  rows: {min: 1, max: 8}
  columns: {min: 1, max: 1100}
  x: {min: -1000, max: 1000}
modules:
  main: {file: kernels/rms_norm.py}
buffers:
  x: {type: f16, shape: [rows, columns], random: {mean: 0, std: 2}}
  weight: {type: f32, shape: columns, random: {min: 0.5, max: 1.5}}
  y: {like: x}
launches:
  # The autotuner supplies BLOCK and num_warps, and the heuristic HAS_WEIGHT.
  - {kernel: rms_norm, grid: rows, args: {x: x, weight: weight, y: y, columns: columns, eps: eps}}
expect:
  y: {formula: "weight * x / sqrt(mean(x * x, axis=1)[:, None] + eps)"}
