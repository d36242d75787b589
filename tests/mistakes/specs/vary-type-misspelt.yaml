extends: _correct.yaml
params: {T: f32}
buffers:
  y: {type: T, shape: n}
vary:
  T: [f32, flaot]
