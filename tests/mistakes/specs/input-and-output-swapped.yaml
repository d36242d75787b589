extends: _correct.yaml
launches:
  - {kernel: scale, threads: n, args: [y, x, 2, n]}
