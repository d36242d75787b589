extends: _correct.yaml
launches:
  - {kernel: scale, threads: n, args: [X, y, 2, n]}
