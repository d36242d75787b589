description: Layer normalisation of half-precision rows, with arguments by name.
params: {rows: 6, epsilon: 0.05}
matrix:
  width: [7, 300]
vary:
  rows: {min: 1, max: 8}
  width: {min: 1, max: 600}
  x: {min: -1000, max: 1000}
  gain: {min: -2, max: 2}
  bias: {min: -2, max: 2}
modules:
  main: {file: kernels/layer_norm.cu}
buffers:
  x: {type: f16, shape: [rows, width], random: {mean: 3, std: 0.5}}
  gain: {type: f32, shape: width, random: {min: 0.5, max: 2}}
  bias: {type: f32, shape: width, random: {min: -1, max: 1}}
  y: {like: x}
let:
  centred: x - mean(x, axis=1, keepdims=true)
  spread: sqrt(var(x, axis=1, keepdims=true) + epsilon)
launches:
  - kernel: layer_norm
    grid: rows
    block: 32
    args: {x: x, y: y, gain: gain, bias: bias, width: width, epsilon: epsilon}
expect:
  y: {formula: centred / spread * gain + bias}
