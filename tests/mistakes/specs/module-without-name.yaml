extends: _correct.yaml
modules:
  file: kernels.cu
