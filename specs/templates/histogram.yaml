description: The brightness of an image's pixels, counted in 16 bins.
vary:
  pixels: {min: 0, max: 255}
modules:
  main:
    template: histogram
    with: {from: pixels, to: counts, min: 0, max: 256}
buffers:
  pixels: {type: u8, shape: [120, 160], random: {min: 0, max: 255}}
  counts: {type: u32, shape: 16}
expect:
  counts:
    formula: bincount(pixels // 16, minlength=16)
assert:
  - sum(counts) == size(pixels)
