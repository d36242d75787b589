description: GELU over a matrix with a bias for each column, written as a formula.
matrix:
  T: [f16, f32]
vary:
  x: {min: -100, max: 100}
  bias: {min: -10, max: 10}
modules:
  main:
    template: map
    with:
      to: y
      formula: (x + bias) / 2 * (1 + erf((x + bias) / sqrt(2)))
buffers:
  x: {type: T, shape: [33, 100], random: {mean: 0, std: 2}}
  bias: {type: T, shape: 100, random: {min: -1, max: 1}}
  y: {like: x}
let:
  z: x + bias
expect:
  y: {formula: z * (1 + erf(z / sqrt(2))) / 2}
