extends: _correct.yaml
launches:
  - {kernel: scale, threads: n, args: [n, 2, x, y]}
