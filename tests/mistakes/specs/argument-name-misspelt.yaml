extends: _correct.yaml
launches:
  - {kernel: scale, threads: n, args: {x: x, y: y, facter: 2, n: n}}
