description: A CuTe kernel. Its layouts are written in C++, and its template arguments are deduced from them.
requires: {packages: nvidia-cutlass}
params: {m: 32, n: 48}
vary:
  x: {min: -1e30, max: 1e30, nan: true, inf: true}
modules:
  main: {file: kernels/cute_copy.cu}
buffers:
  x: {type: f32, shape: [m, n], formula: i}
  y: {type: f32, shape: [n, m]}
launches:
  - kernel: copy_tiles
    grid: [m // 16, n // 16]
    block: 64
    args:
      x: x
      from: {cpp: "make_layout(make_shape({{ m }}, {{ n }}), LayoutRight{})"}
      y: y
      to: {cpp: "make_layout(make_shape({{ m }}, {{ n }}), LayoutLeft{})"}
      tile: {cpp: "Shape<_16, _16>{}"}
      threads: {cpp: "Layout<Shape<_8, _8>>{}"}
expect:
  y: {formula: transpose(x)}
