description: Turns a colour picture grey, and compares it with what an image library made of the same picture.
let:
  height: colour.shape[0]
  width: colour.shape[1]
vary:
  colour: {min: 0, max: 255}
modules:
  main: {file: kernels/greyscale.cu}
buffers:
  colour: {type: u8x3, file: data/sunset.png}
  grey: {type: u8, shape: [height, width]}
launches:
  - {kernel: greyscale, threads: [width, height], args: [colour, grey, width, height]}
expect:
  grey: {file: data/sunset-grey.png, within: 1}
