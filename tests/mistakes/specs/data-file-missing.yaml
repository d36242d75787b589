extends: _correct.yaml
buffers:
  x: {type: f32, file: input.npy}
