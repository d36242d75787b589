description: An image that no formula gives, held to its recorded output.
params: {width: 90, height: 60}
vary:
  width: {min: 1, max: 100}
  height: {min: 1, max: 70}
modules:
  main: {file: kernels/mandelbrot.cu}
buffers:
  steps: {type: u16, shape: [height, width]}
launches:
  - kernel: escape
    threads: [width, height]
    args: [steps, width, height, {f32x2: [-2.1, -1]}, 3 / width, 100]
expect:
  steps: golden
