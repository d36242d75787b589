extends: _correct.yaml
modules:
  main:
    file: {{ name }}.cu
