extends: _correct.yaml
params: {T: f32}
vary:
  T: {min: 16, max: 32}
