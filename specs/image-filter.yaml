description: Sharpens a picture, reading it through a texture and writing it through a surface.
vary:
  photo: {min: 0, max: 255}
modules:
  main: {file: kernels/sharpen.cu}
let:
  height: len(photo)
  width: size(photo) // height
  framed: pad(photo, 1, mode="edge")
  neighbours: framed[1:-1, :-2] + framed[1:-1, 2:] + framed[:-2, 1:-1] + framed[2:, 1:-1]
arrays:
  photo: {format: u8, file: data/disc.png}
  sharp: {format: u8, shape: [height, width]}
launches:
  - kernel: sharpen
    threads: [width, height]
    args: [{texture: photo, address: clamp}, {surface: sharp}, width, height]
expect:
  sharp:
    formula: clip(5 * photo - neighbours, 0, 255)
