description: Bilinear fetches at the centre of a pixel, between pixels, and beyond the edge.
vary:
  points: {min: -10, max: 10}
modules:
  main:
    template: sample
    with: {from: image, at: points, to: values, filter: linear, address: border}
arrays:
  image: {format: f32, values: [[0, 10], [20, 30]]}
buffers:
  points: {type: f32, values: [[1.5, 0.5], [1, 0.5], [1, 1], [2, 1.5], [9, 9]]}
  values: {type: f32, shape: 5}
expect:
  values: [10, 5, 15, 15, 0]
