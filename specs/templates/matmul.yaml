description: Half-precision matrices multiplied into f32, at sizes that fill no tile.
vary:
  a: {min: -100, max: 100}
  b: {min: -100, max: 100}
modules:
  main:
    template: matmul
    with: {a: a, b: b, to: c}
buffers:
  a: {type: f16, shape: [70, 45], random: {mean: 0, std: 1}}
  b: {type: f16, shape: [45, 67], random: {mean: 0, std: 1}}
  c: {type: f32, shape: [70, 67]}
expect:
  c: {formula: a @ b}
