description: A transpose moves every bit as it is.
matrix:
  T: [u8, f32, f64]
vary:
  x: {min: 0, max: 255}
modules:
  main:
    template: transpose
    with: {from: x, to: y}
buffers:
  x: {type: T, shape: [67, 130], random: {min: 0, max: 255}}
  y: {type: T, shape: [130, 67]}
expect:
  y: {formula: x.T, exact: true}
