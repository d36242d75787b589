description: One step of heat flow on a plate whose edges wrap round.
params: {rate: 0.2}
vary:
  heat: {min: 0, max: 1000}
modules:
  main:
    template: stencil
    with:
      from: heat
      to: next
      weights: [[0, rate, 0], [rate, 1 - 4 * rate, rate], [0, rate, 0]]
      edge: wrap
buffers:
  heat: {type: f32, shape: [40, 50], random: {min: 0, max: 100}}
  next: {like: heat}
let:
  neighbours: roll(heat, 1, 0) + roll(heat, -1, 0) + roll(heat, 1, 1) + roll(heat, -1, 1)
expect:
  next: {formula: heat + rate * (neighbours - 4 * heat)}
assert:
  - close(sum(next), sum(heat))
