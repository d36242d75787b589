description: One Euler step over an array of structs, with a struct passed by value.
params: {n: 300, dt: 0.25, force: [1.5, -9.8, 3]}
types:
  Particle: {alive: u8, mass: f64, position: f32x3, velocity: f32x3}
  Step: {force: f32x3, seconds: f32}
vary:
  n: {min: 0, max: 1000}
  dt: {min: 0.0, max: 1.0}
  p.alive: [0, 1]
  p.mass: {min: 0.01, max: 100}
  p.position: {min: -1000, max: 1000}
  p.velocity: {min: -1000, max: 1000}
modules:
  main: {file: kernels/particles.cu}
buffers:
  p:
    type: Particle
    shape: n
    fields:
      alive: {random: {min: 0, max: 1}}
      mass: {random: {min: 1, max: 5}}
      position: {random: {min: -10, max: 10}}
      velocity: {random: {mean: 0, std: 2}}
let:
  seconds: dt * p.alive[:, None]
  speed: p.velocity + seconds * force / p.mass[:, None]
launches:
  - kernel: advance
    threads: n
    args: [{slice: p}, {Step: {force: force, seconds: dt}}]
expect:
  p.velocity: {formula: speed}
  p.position: {formula: p.position + seconds * speed}
  p.mass: unchanged
  p.alive: unchanged
