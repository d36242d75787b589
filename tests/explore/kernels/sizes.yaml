name: vector_tail
extends: _sizes.yaml
params: {n: 64}
vary: {n: {min: 0, max: 2000}}
buffers:
  x: {type: f32, shape: n, random: {min: -1, max: 1}}
  y: {like: x}
launches: [{kernel: vector_tail, threads: "cdiv(n, 2)", args: [x, y, n, bug]}]
expect:
  y: {formula: -x}
x-kind: [unwritten]
x-smallest: {n: 1}
---
name: empty_input
extends: _sizes.yaml
params: {n: 10}
vary: {n: {min: 0, max: 500}}
buffers:
  x: {type: i32, shape: n, random: {min: 1, max: 9}}
  total: {type: i32, shape: 1}
launches: [{kernel: empty_input, grid: 1, block: 1, args: [x, total, n, bug]}]
expect:
  total: {formula: sum(x)}
x-kind: [out_of_bounds]
x-smallest: {n: 0}
---
name: full_last_block
extends: _sizes.yaml
params: {n: 100}
vary: {n: {min: 1, max: 3000}}
buffers:
  x: {type: i32, shape: n, random: {min: 1, max: 9}}
  y: {like: x}
launches: [{kernel: full_last_block, threads: n, block: 96, args: [x, y, n, bug]}]
expect:
  y: {formula: x + 1}
x-kind: [unwritten]
x-smallest: {n: 96}
---
name: shared_capacity
extends: _sizes.yaml
params: {n: 100}
vary: {n: {min: 1, max: 5000}}
buffers:
  x: {type: i32, shape: n, random: {min: 1, max: 99}}
  y: {like: x}
launches: [{kernel: shared_capacity, grid: 1, block: 32, args: [x, y, n, bug]}]
expect:
  y: {formula: flip(x)}
x-kind: [out_of_bounds]
x-smallest: {n: 701}
---
name: odd_period
extends: _sizes.yaml
params: {n: 100}
vary: {n: {min: 1, max: 5000}}
buffers:
  x: {type: i32, shape: n, random: {min: 1, max: 99}}
  y: {like: x}
launches: [{kernel: odd_period, threads: n, args: [x, y, n, bug]}]
expect:
  y: {formula: x}
x-kind: [mismatch]
x-smallest: {n: 1043}
---
name: one_pass_only
extends: _sizes.yaml
params: {n: 100}
vary: {n: {min: 1, max: 5000}}
buffers:
  x: {type: f32, shape: n, random: {min: -1, max: 1}}
  sum: {type: f32, shape: 1, fill: 0}
launches: [{kernel: one_pass_only, grid: 3, block: 64, args: [x, sum, n, bug]}]
expect:
  sum: {formula: sum(x)}
x-kind: [mismatch]
x-smallest: {n: 193}
---
name: square_only
extends: _sizes.yaml
params: {rows: 8, columns: 8}
vary: {rows: {min: 1, max: 32}, columns: {min: 1, max: 32}}
buffers:
  x: {type: i32, shape: [rows, columns], random: {min: 1, max: 999}}
  y: {type: i32, shape: [columns, rows]}
launches: [{kernel: square_only, grid: rows, block: 32, args: [x, y, rows, columns, bug]}]
expect:
  y: {formula: x.T}
x-kind: [out_of_bounds]
x-smallest: {rows: 1, columns: 2}
---
name: row_stride
extends: _sizes.yaml
params: {rows: 3, columns: 8, stride: 8}
vary: {rows: {min: 1, max: 9}, columns: {min: 1, max: 70}, stride: {min: columns, max: columns + 9}}
buffers:
  x: {type: f32, shape: [rows, columns], strides: [stride, 1], random: {min: 1, max: 2}}
  y: {type: f32, shape: [rows, columns]}
launches: [{kernel: row_stride, grid: rows, block: 32, args: [x, y, columns, stride, bug]}]
expect:
  y: {formula: 3 * x}
x-kind: [out_of_bounds, uninitialized, mismatch]
x-smallest: {rows: 2, columns: 1, stride: 2}
---
name: offset_loads
extends: _sizes.yaml
params: {start: 0}
vary: {start: {min: 0, max: 64}}
buffers:
  x: {type: f32, shape: 128, offset: start, formula: i}
  y: {type: f32, shape: 128}
launches: [{kernel: offset_loads, threads: 32, block: 32, args: [x, y, bug]}]
expect:
  y: {formula: x}
x-kind: [misaligned]
x-smallest: {start: 1}
---
name: copy_bytes
extends: _sizes.yaml
params: {T: float, n: 5}
vary: {T: [float, int, double], n: {min: 1, max: 99}}
buffers:
  x: {type: T, shape: n, random: {min: 1, max: 9}}
  y: {like: x}
launches: [{kernel: "copy_bytes<{{ T }}>", threads: 32, block: 32, args: [x, y, n, bug]}]
expect:
  y: {formula: x}
x-kind: [unwritten, mismatch]
x-smallest: {T: double, n: 1}
---
name: zero_scale
extends: _sizes.yaml
params: {scale: 2.0}
vary: {scale: {min: -4.0, max: 4.0}}
buffers:
  y: {type: f32, shape: 32, random: {min: 1, max: 2}}
launches: [{kernel: zero_scale, threads: 32, block: 32, args: [y, scale, bug]}]
expect:
  y: {formula: scale * y}
x-kind: [mismatch]
x-smallest: {scale: 0.0}
---
name: never_ends
extends: _sizes.yaml
params: {n: 4}
vary: {n: {min: 0, max: 100}}
buffers:
  steps: {type: i32, shape: 1}
launches: [{kernel: never_ends, grid: 1, block: 1, timeout: 0.2, args: [steps, n, bug]}]
expect:
  steps: {formula: "cdiv(n, 2)"}
x-kind: [timeout]
x-smallest: {n: 1}
---
name: unguarded
extends: _sizes.yaml
params: {n: 64}
vary: {n: {min: 1, max: 900}}
buffers:
  x: {type: f32, shape: n, random: {min: -1, max: 1}}
  y: {like: x}
launches: [{kernel: unguarded, threads: n, args: [x, y, n, bug]}]
expect:
  y: golden
x-kind: [out_of_bounds]
x-smallest: {n: 31}
---
name: skips_negatives
extends: _sizes.yaml
vary: {x: {min: -5, max: 5}}
buffers:
  x: {type: f32, file: prices.csv, column: x}
  y: {like: x}
launches: [{kernel: skips_negatives, threads: len(x), block: 1, args: [x, y, bug]}]
expect:
  y: {file: prices.csv, column: y, decimals: 2}
x-kind: [unwritten]
---
name: any_winner
extends: _sizes.yaml
vary: {x: {min: 0, max: 99}}
buffers:
  x: {type: i32, shape: 64, formula: i}
  place: {type: i32, values: [-1]}
launches: [{kernel: any_winner, threads: 64, block: 32, args: [x, 7, place, bug]}]
expect:
  place: [7]
x-kind: [nondeterministic]
---
name: add_one
extends: _sizes.yaml
params: {n: 100}
vary: {n: {min: 1, max: 2000}}
buffers:
  y: {type: f32, shape: n, fill: 1}
launches: [{kernel: add_one, threads: n, args: [y, n, bug]}]
expect:
  y: {fill: 2}
x-kind: [mismatch]
x-smallest: {n: 257}
