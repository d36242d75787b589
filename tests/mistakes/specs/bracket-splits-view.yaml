extends: _correct.yaml
launches:
  - {kernel: scale, threads: n, args: [x[0:3], y, 2, n]}
