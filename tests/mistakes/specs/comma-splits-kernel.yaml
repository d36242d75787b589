extends: _correct.yaml
launches:
  - {kernel: sum<float, 256>, threads: n}
