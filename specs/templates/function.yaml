description: Tests a __device__ function with no kernel written for it.
matrix:
  beta: [0.5, 4]
vary:
  x: {min: -20, max: 40}
modules:
  main:
    template: function
    with: {file: activations.cuh, call: softplus, from: [x, beta], to: y}
buffers:
  x: {type: f32, shape: 1000, random: {min: -8, max: 40}}
  y: {like: x}
expect:
  y: {formula: log1p(exp(beta * x)) / beta, rtol: 1e-6}
