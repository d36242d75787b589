modules:
  main: {file: kernels.cu}
params: {length: 16777216, side: 512}
cases:
  - name: saxpy
    buffers:
      x: {type: f32, shape: length, fill: 1}
      y: {type: f32, shape: length, fill: 1}
    launches:
      - {kernel: saxpy, threads: length, args: [length, 2, x, y]}
    expect:
      y: 3
  - name: matmul
    buffers:
      a: {type: f32, shape: [side, side], fill: 1}
      b: {like: a, fill: 1}
      c: {like: a}
    launches:
      - {kernel: matmul, threads: [side, side], args: [side, a, b, c]}
    expect:
      c: {fill: side}
  - name: brighten
    buffers:
      x: {type: u8, shape: length, fill: 1}
      y: {like: x, fill: 2}
    launches:
      - {kernel: brighten, threads: length, args: [length, x, y]}
    expect:
      y: 3
  - name: smooth
    buffers:
      y: {type: u8, shape: length, fill: 2}
    launches:
      - {kernel: smooth, threads: length, block: 256, args: [y]}
    expect:
      y: 2
  - name: softmax
    buffers:
      x: {type: f32, shape: length // 4, fill: 1}
      y: {like: x}
    launches:
      - {kernel: softmax, threads: length // 32, block: 256, args: [x, y]}
    expect:
      y: {fill: 1 / 256}
  - name: gemm
    buffers:
      a: {type: f16, shape: [side, side], fill: 1}
      b: {like: a, fill: 1}
      c: {type: f32, shape: [side, side]}
    launches:
      - {kernel: gemm, grid: [side // 32, side // 32], block: 128, args: [side, a, b, c]}
    expect:
      c: {fill: side}
