extends: _correct.yaml
buffers:
  counts: {type: i32, values: [1, 2.5]}
