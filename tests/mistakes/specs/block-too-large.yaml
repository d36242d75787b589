extends: _correct.yaml
launches:
  - {kernel: scale, grid: 1, block: [64, 32], args: [x, y, 2, n]}
