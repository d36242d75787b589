extends: _sizes.yaml
modules:
  main: {file: blocks.cu}
