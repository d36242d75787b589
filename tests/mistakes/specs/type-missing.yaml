extends: _correct.yaml
buffers:
  x: {values: [1, 2, 3]}
