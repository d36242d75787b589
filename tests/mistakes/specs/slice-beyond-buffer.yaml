extends: _correct.yaml
launches:
  - {kernel: scale, threads: n, args: ["x[0:5]", y, 2, n]}
