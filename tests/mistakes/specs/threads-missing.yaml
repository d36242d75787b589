extends: _correct.yaml
launches:
  - {kernel: scale, args: [x, y, 2, n]}
