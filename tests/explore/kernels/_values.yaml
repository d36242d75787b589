extends: _sizes.yaml
modules:
  main: {file: values.cu}
