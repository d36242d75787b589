extends: _correct.yaml
launches:
  - kernel: scale
    threads: n
    args: x, y, 2, n
