description: A PyTorch extension as it is shipped. Each buffer's name fills a packed accessor.
params: {rows: 5, width: 100}
cases:
  - {name: float, params: {T: f32, scalar_t: float}}
  - {name: half, params: {T: f16, scalar_t: "at::Half"}}
vary:
  rows: {min: 1, max: 8}
  width: {min: 1, max: 300}
  x: {min: -100, max: 100}
modules:
  main: {file: kernels/torch_extension.cu}
buffers:
  x: {type: T, shape: [rows, 2 * width], random: {mean: 0, std: 2}}
  y: {type: T, shape: [rows, width]}
launches:
  - {kernel: "swiglu_kernel<{{ scalar_t }}>", grid: rows, block: 64, args: [x, y]}
expect:
  y:
    formula: x[:, :width] / (1 + exp(-x[:, :width])) * x[:, width:]
