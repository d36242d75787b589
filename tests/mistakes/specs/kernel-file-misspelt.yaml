extends: _correct.yaml
modules:
  main: {file: kernel.cu}
