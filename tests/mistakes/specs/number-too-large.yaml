modules:
  main: {file: kernels.cu}
buffers:
  pixels: {type: u8, values: [0]}
launches:
  - kernel: brighten
    grid: 1
    block: 1
    args:
      pixels: pixels
      amount: 257
expect:
  pixels: [1]
