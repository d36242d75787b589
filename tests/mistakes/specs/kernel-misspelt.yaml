extends: _correct.yaml
launches:
  - {kernel: sacle, threads: n, args: [x, y, 2, n]}
