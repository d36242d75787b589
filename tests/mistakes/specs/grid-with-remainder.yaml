extends: _correct.yaml
launches:
  - {kernel: scale, grid: n / 256, block: 256, args: [x, y, 2, n]}
