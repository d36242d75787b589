# Every key and short form of the format. It loads, but is not meant to run.
version: 1
name: every
description: All of the format.
tags: [slow, 2024]
x-shared: &floats {type: f32, shape: [n, 2]}
params: {n: 4, twice: n * 2, T: float, weights: [1, 2, 1], fast: true}
matrix:
  block: [32, 64]
  step: range(2)
where: block > step
cases:
  - {name: plain, skip: not yet, expect_fault: trap}
  - name: other
    params: {n: 8}
    xfail: {reason: rounds wrongly, if: n > 4, device: cpu, kind: mismatch}
    expect_fault: {kind: race, buffer: x}
types:
  Particle: {id: u8, pos: "f32[3]"}
  Pair: {fields: {a: T, b: Particle}, align: 16}
let: {total: sum(x), taps: [1, n, 1]}
modules:
  main: {file: "k{{ n }}.cu", defines: {A: 1.0, B: NULL}, include: [inc], link: [other.cu], arch: sm_90, options: [-G]}
  inline:
    defines: [A, B=2]
    source: |
      __global__ void k() {}
  assembly: {ptx: .version 8.0}
  built_in: {template: stencil, with: {from: x, to: y, weights: [[1], [2]], edge: wrap}}
buffers:
  x: {<<: *floats, random: {min: -1, max: 1, seed: 3}, access: read}
  y: {like: x, strides: x.strides, offset: 1, owner: warp, allow: [race]}
  order: {type: u32, shape: n, random: permutation, seed: 2}
  noise: {type: T, shape: n, random: {mean: 0, std: 1}}
  named: {type: f32, values: weights, symbol: taps}
  sheet: {type: f32, file: a.xlsx, sheet: One, column: [A, B], scale: 1 / 255}
  zone: {type: i32, file: a.tsv, column: Zone, codes: {North: 0}, decimal: point}
  rate: {type: f32, file: a.xlsx, cell: Rate}
  grey: {type: u8, file: a.png, channels: 1}
  packed: {type: f32, file: a.npz, key: w}
  p: {type: Particle, shape: 2, fields: {id: i, pos: {fill: [0, 0, 1]}}}
  q: {type: Particle, values: [{id: 1, pos: [0, nan, 1e-3]}]}
  table: {type: ptr, pointers: [x, "y[1:]", null]}
arrays:
  img: {format: u8, channels: 4, shape: [2, 3, 4], layered: true, formula: i}
launches:
  - {module: built_in}
  - kernel: "k<{{ T }}, 2>"
    module: main
    grid: [2, 2]
    block: block
    cluster: 2
    cooperative: true
    shared: 1024
    stack: 16KiB
    timeout: 0.5
    args: [n, 2.5, true, null, {u64: 5}, {cast: x}, {slice: "x[1:]"}, {Particle: {id: 1}}, {surface: img}]
  - for: {round: [1, 2]}
    if: round > 1
    repeat: 2
    launches:
      - kernel: k
        threads: n
        args: {t: {texture: img, filter: linear, address: wrap, coords: normalized, read: normalized}}
        expect: {y: 0}
      - kernel: k
        threads: n
        args: [{tensor_map: x, box: [8, 8], swizzle: 32, element_strides: [2, 1], fill: nan}]
        assert: all(y == 0)
      - {kernel: k, threads: n, args: [{tensor_map: x, box: [8, 8], shape: [8, 8], strides: [16, 1]}]}
      - {kernel: k, threads: n, args: [{cpp: "make_shape({{ n }}, 2)"}]}
expect:
  x: unchanged
  "y[1]": {fill: 1, within: 1}
  y: {formula: x, rtol: 1e-3, atol: 0, order: any, allow_mismatch: 1%}
  "y[0]": [1, 2]
  p.id: golden
  noise: {same_as: x, ulp: 2}
  order: {python: "ref.py:order", exact: true}
  sheet: {file: a.csv, column: C, label: Name, decimals: 4}
assert:
  - all(y[: -1] <= y[1:])
expect_printed: [done, 1.0]
allow: [uninitialized, {kind: race, line: 40, file: kernels.cu}]
requires: {device: cuda, compute: 9.0, memory: 4GiB, allow_python: true}
