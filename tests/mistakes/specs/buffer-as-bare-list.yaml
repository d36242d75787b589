extends: _correct.yaml
buffers:
  x: [1, 2, 3]
