description: A template of one's own, with settings and a launch like a built-in one's.
vary:
  x: {min: -1000, max: 1000}
modules:
  main:
    template: polynomial.cu.j2
    with: {from: x, to: y, coefficients: [2, -3, 1.25, 0.5]}
buffers:
  x: {type: f32, shape: 1000, random: {min: -2, max: 2}}
  y: {like: x}
expect:
  y: {formula: 2 * x ** 3 - 3 * x ** 2 + 1.25 * x + 0.5}
