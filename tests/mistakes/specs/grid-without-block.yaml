extends: _correct.yaml
launches:
  - {kernel: scale, grid: 1, args: [x, y, 2, n]}
