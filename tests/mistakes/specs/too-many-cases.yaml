extends: _correct.yaml
matrix:
  rows: range(1000)
  cols: range(1000)
