name: second_block
extends: _blocks.yaml
params: {n: 100}
vary: {n: {min: 1, max: 5000}}
buffers:
  x: {type: i32, shape: n, random: {min: 1, max: 99}}
  y: {like: x}
launches: [{kernel: second_block, threads: n, block: 256, args: [x, y, n, bug]}]
expect:
  y: {formula: "x - x[i - 1] if i > 0 else x"}
x-kind: [mismatch]
x-smallest: {n: 257}
---
name: halving
extends: _blocks.yaml
params: {n: 64}
vary: {n: {min: 1, max: 256}}
buffers:
  x: {type: i32, shape: n, random: {min: 1, max: 99}}
  total: {type: i32, shape: 1}
launches: [{kernel: halving, grid: 1, block: 256, args: [x, total, n, bug]}]
expect:
  total: {formula: sum(x)}
x-kind: [mismatch]
x-smallest: {n: 3}
---
name: padded_minimum
extends: _blocks.yaml
params: {n: 100}
vary: {n: {min: 1, max: 3000}, x: {min: -100, max: 100}}
buffers:
  x: {type: f32, shape: n, random: {min: -1, max: 1}}
  least: {type: f32, shape: 1}
launches: [{kernel: padded_minimum, grid: 1, block: 32, args: [x, least, n, bug]}]
expect:
  least: {formula: min(x)}
x-kind: [mismatch]
x-smallest: {n: 1}
---
name: warp_argmax
extends: _blocks.yaml
params: {n: 1000}
vary: {n: {min: 1, max: 3000}, x: {min: -100, max: 100}}
buffers:
  x: {type: f32, shape: n, random: {min: -1, max: 1}}
  place: {type: i32, shape: 1}
launches: [{kernel: warp_argmax, grid: 1, block: 32, args: [x, place, n, bug]}]
expect:
  place: {formula: argmax(x)}
x-kind: [mismatch]
x-smallest: {n: 3}
---
name: atomic_maximum
extends: _blocks.yaml
params: {n: 100}
vary: {n: {min: 1, max: 1000}, x: {min: -100, max: 100}}
buffers:
  x: {type: f32, shape: n, random: {min: -1, max: 1}}
  best: {type: f32, shape: 1, fill: -inf}
launches: [{kernel: atomic_maximum, threads: n, args: [x, best, n, bug]}]
expect:
  best: {formula: max(x)}
x-kind: [mismatch]
x-smallest: {n: 1}
---
name: narrow_counts
extends: _blocks.yaml
params: {n: 500}
vary: {n: {min: 0, max: 2000}, x: {min: 0, max: 15}}
buffers:
  x: {type: i32, shape: n, random: {min: 0, max: 15}}
  counts: {type: i32, shape: 16}
launches: [{kernel: narrow_counts, grid: 1, block: 16, args: [x, counts, n, bug]}]
expect:
  counts: {formula: "bincount(x, minlength=16)"}
x-kind: [mismatch]
x-smallest: {n: 256}
---
name: missing_barrier
extends: _blocks.yaml
params: {n: 64}
vary: {n: {min: 1, max: 2000}}
buffers:
  x: {type: i32, shape: n, random: {min: 1, max: 99}}
  y: {like: x}
launches: [{kernel: missing_barrier, grid: 1, block: 64, args: [x, y, n, bug]}]
expect:
  y: {formula: "x + x[minimum(i // 64 * 64 + 63, n - 1)]"}
x-kind: [race]
x-smallest: {n: 128}
---
name: scatter
extends: _blocks.yaml
vary: {at: {min: 0, max: 999}}
buffers:
  at: {type: i32, shape: 32, formula: 3 * i}
  counts: {type: i32, shape: 1000, fill: 0}
launches: [{kernel: scatter, grid: 1, block: 32, args: [at, counts, bug]}]
expect:
  counts: {formula: "bincount(at, minlength=1000)"}
x-kind: [race]
---
name: sorted_shortcut
extends: _blocks.yaml
params: {n: 100}
vary: {n: {min: 1, max: 500}, x: {min: -100000, max: 100000}}
buffers:
  x: {type: i32, shape: n, random: {min: 1, max: 99}}
  top: {type: i32, shape: 1}
launches: [{kernel: sorted_shortcut, grid: 1, block: 1, args: [x, top, n, bug]}]
expect:
  top: {formula: max(x)}
x-kind: [mismatch]
x-smallest: {n: 41}
---
name: deep_stack
extends: _blocks.yaml
params: {n: 100}
vary: {n: {min: 1, max: 500}, x: {min: -100, max: 100}}
buffers:
  x: {type: f32, shape: n, random: {min: -1, max: 1}}
  depth: {type: i32, shape: 1}
launches: [{kernel: deep_stack, grid: 1, block: 1, args: [x, depth, n, bug]}]
expect:
  depth: {formula: "1 + argmin(concatenate([x[1:] < x[:-1], [false]]))"}
x-kind: [mismatch]
x-smallest: {n: 65}
---
name: mean_of_nonzeros
extends: _blocks.yaml
params: {rows: 4, columns: 100}
vary: {rows: {min: 1, max: 8}, columns: {min: 1, max: 300}, x: {min: -100, max: 100}}
buffers:
  x: {type: f32, shape: [rows, columns], random: {min: -1, max: 1}}
  y: {type: f32, shape: rows}
launches: [{kernel: mean_of_nonzeros, grid: rows, block: 32, args: [x, y, columns, bug]}]
expect:
  y: {formula: "sum(x, axis=1) / maximum(sum(x != 0, axis=1), 1)"}
x-kind: [mismatch]
x-smallest: {rows: 1, columns: 1}
---
name: second_largest
extends: _blocks.yaml
params: {n: 100}
vary: {n: {min: 2, max: 1000}, x: {min: -100, max: 100}}
buffers:
  x: {type: f32, shape: n, random: {min: -1, max: 1}}
  y: {type: f32, shape: 1}
launches: [{kernel: second_largest, grid: 1, block: 1, args: [x, y, n, bug]}]
expect:
  y: {formula: "sort(x)[-2]"}
x-kind: [mismatch]
x-smallest: {n: 2}
---
name: layer_norm
extends: _blocks.yaml
params: {columns: 256}
vary: {x: {min: -1000, max: 1000}}
buffers:
  x: {type: f32, shape: [2, columns], random: {min: -1, max: 1}}
  y: {like: x}
launches: [{kernel: layer_norm, grid: 2, block: 32, args: [x, y, columns, bug]}]
expect:
  y: {formula: "(x - mean(x, axis=1, keepdims=true)) / sqrt(var(x, axis=1, keepdims=true) + 1e-5)"}
x-kind: [mismatch]
---
name: long_variance
extends: _blocks.yaml
params: {n: 1024}
vary: {x: {min: -1000, max: 1000}}
buffers:
  x: {type: f32, shape: n, random: {min: -1, max: 1}}
  result: {type: f32, shape: 1}
launches: [{kernel: long_variance, grid: 1, block: 1, args: [x, result, n, bug]}]
expect:
  result: {formula: var(x)}
x-kind: [mismatch]
---
name: deviation
extends: _blocks.yaml
params: {n: 100}
vary: {n: {min: 1, max: 2000}, x: {min: -1e6, max: 1e6}}
buffers:
  x: {type: f64, shape: n, random: {min: -1, max: 1}}
  result: {type: f64, shape: 1}
launches: [{kernel: deviation, grid: 1, block: 1, args: [x, result, n, bug]}]
expect:
  result: {formula: std(x)}
x-kind: [mismatch]
---
name: distance
extends: _blocks.yaml
params: {n: 64}
vary: {a: {min: -100, max: 100}, b: {min: -100, max: 100}}
buffers:
  a: {type: f32, shape: n, random: {min: -1, max: 1}}
  b: {type: f32, shape: n, random: {min: -1, max: 1}}
  result: {type: f32, shape: 1}
launches: [{kernel: distance, grid: 1, block: 32, args: [a, b, result, n, bug]}]
expect:
  result: {formula: sum((a - b) ** 2)}
x-kind: [mismatch]
---
name: small_logarithm
extends: _blocks.yaml
vary: {x: {min: 0, max: 100}}
buffers:
  x: {type: f32, shape: 32, random: {min: 1, max: 9}}
  y: {like: x}
launches: [{kernel: small_logarithm, grid: 1, block: 32, args: [x, y, bug]}]
expect:
  y: {formula: log1p(x)}
x-kind: [mismatch]
---
name: softplus
extends: _blocks.yaml
vary: {x: {min: -100, max: 100}}
buffers:
  x: {type: f32, shape: 32, random: {min: -1, max: 1}}
  y: {like: x}
launches: [{kernel: softplus, grid: 1, block: 32, args: [x, y, bug]}]
expect:
  y: {formula: log1p(exp(x))}
x-kind: [mismatch]
---
name: hyperbolic
extends: _blocks.yaml
vary: {x: {min: -50, max: 50}}
buffers:
  x: {type: f32, shape: 32, random: {min: -1, max: 1}}
  y: {like: x}
launches: [{kernel: hyperbolic, grid: 1, block: 32, args: [x, y, bug]}]
expect:
  y: {formula: tanh(x)}
x-kind: [mismatch]
---
name: online_softmax
extends: _blocks.yaml
params: {n: 100}
vary: {n: {min: 1, max: 1000}, x: {min: -1e5, max: 1e5}}
buffers:
  x: {type: f32, shape: n, random: {min: -1, max: 1}}
  y: {like: x}
launches: [{kernel: online_softmax, grid: 1, block: 1, args: [x, y, n, bug]}]
expect:
  y: {formula: softmax(x)}
x-kind: [mismatch]
x-smallest: {n: 1}
---
name: accumulate
extends: _blocks.yaml
params: {T: f32, n: 100}
vary: {T: [f32, f16], n: {min: 1, max: 3000}, x: {min: -100, max: 100}}
buffers:
  x: {type: T, shape: n, random: {min: -1, max: 1}}
  result: {type: f32, shape: 1}
launches: [{kernel: "accumulate<{{ 'float' if T == 'f32' else '__half' }}>", grid: 1, block: 1, args: [x, result, n, bug]}]
expect:
  result: {formula: sum(x)}
x-kind: [mismatch]
x-smallest: {T: f16}
---
name: wide_total
extends: _blocks.yaml
params: {n: 100}
vary: {n: {min: 0, max: 5000}, x: {min: 0, max: 1000000}}
buffers:
  x: {type: i32, shape: n, random: {min: 1, max: 99}}
  total: {type: i64, shape: 1}
launches: [{kernel: wide_total, grid: 1, block: 1, args: [x, total, n, bug]}]
expect:
  total: {formula: sum(x)}
x-kind: [mismatch]
x-smallest: {n: 2148}
---
name: magnitude
extends: _blocks.yaml
vary: {x: {min: -2 ** 31, max: 2 ** 31 - 1}}
buffers:
  x: {type: i32, shape: 32, random: {min: 1, max: 99}}
  y: {type: i64, shape: 32}
launches: [{kernel: magnitude, grid: 1, block: 32, args: [x, y, bug]}]
expect:
  y: {formula: abs(x)}
x-kind: [mismatch]
---
name: sentinel
extends: _blocks.yaml
params: {n: 100}
vary: {n: {min: 1, max: 1000}, x: {min: -1e4, max: 1e4}}
buffers:
  x: {type: f32, shape: n, random: {min: -1, max: 1}}
  y: {like: x}
launches: [{kernel: sentinel, threads: n, args: [x, y, n, bug]}]
expect:
  y: {formula: x + 1}
x-kind: [mismatch]
x-smallest: {n: 1}
---
name: narrow_band
extends: _blocks.yaml
params: {n: 100}
vary: {n: {min: 1, max: 1000}, x: {min: -1e4, max: 1e4}}
buffers:
  x: {type: f32, shape: n, random: {min: -1, max: 1}}
  y: {like: x}
launches: [{kernel: narrow_band, threads: n, args: [x, y, n, bug]}]
expect:
  y: {formula: 2 * x}
x-kind: [mismatch]
x-smallest: {n: 1}
---
name: switch_case
extends: _blocks.yaml
vary: {code: {min: 0, max: 1000000}}
buffers:
  code: {type: i32, shape: 32, random: {min: 1, max: 99}}
  y: {type: i32, shape: 32}
launches: [{kernel: switch_case, grid: 1, block: 32, args: [code, y, bug]}]
expect:
  y: {formula: code + 0}
x-kind: [mismatch]
---
name: two_keys
extends: _blocks.yaml
vary: {a: {min: -100000, max: 100000}, b: {min: -100000, max: 100000}}
buffers:
  a: {type: i32, shape: 32, random: {min: 1, max: 99}}
  b: {type: i32, shape: 32, random: {min: 1, max: 99}}
  y: {type: i32, shape: 32}
launches: [{kernel: two_keys, grid: 1, block: 32, args: [a, b, y, bug]}]
expect:
  y: {formula: a + b}
x-kind: [mismatch]
---
name: derived_size
extends: _blocks.yaml
params: {n: 100}
vary: {n: {min: 1, max: 20000}}
buffers:
  x: {type: i32, shape: n, random: {min: 1, max: 99}}
  y: {like: x}
launches: [{kernel: derived_size, threads: n, args: [x, y, n, bug]}]
expect:
  y: {formula: x}
x-kind: [mismatch]
x-smallest: {n: 1729}
---
name: lookup_size
extends: _blocks.yaml
params: {n: 100}
vary: {n: {min: 1, max: 6000}}
buffers:
  x: {type: i32, shape: n, random: {min: 1, max: 99}}
  y: {like: x}
launches: [{kernel: lookup_size, threads: n, args: [x, y, n, bug]}]
expect:
  y: {formula: x}
x-kind: [out_of_bounds]
x-smallest: {n: 4097}
---
name: tiled_product
extends: _blocks.yaml
params: {rows: 8, inner: 32, columns: 8}
vary: {rows: {min: 1, max: 20}, inner: {min: 1, max: 100}, columns: {min: 1, max: 20}, a: {min: -10, max: 10}, b: {min: -10, max: 10}}
buffers:
  a: {type: f32, shape: [rows, inner], random: {min: -1, max: 1}}
  b: {type: f32, shape: [inner, columns], random: {min: -1, max: 1}}
  c: {type: f32, shape: [rows, columns]}
launches: [{kernel: tiled_product, threads: [columns, rows], block: [8, 8], args: [a, b, c, rows, inner, columns, bug]}]
expect:
  c: {formula: a @ b}
x-kind: [mismatch]
x-smallest: {rows: 1, inner: 17, columns: 1}
---
name: window
extends: _blocks.yaml
params: {n: 100, width: 5}
vary: {n: {min: 10, max: 1000}, width: {min: 1, max: 1000}}
where: width <= n
buffers:
  x: {type: i32, shape: n, random: {min: 1, max: 99}}
  y: {type: i32, shape: n - width + 1}
launches: [{kernel: window, threads: n, args: [x, y, n, width, bug]}]
expect:
  y: {formula: "convolve(x, ones(width), mode='valid')"}
x-kind: [mismatch]
x-smallest: {n: 10, width: 10}
---
name: first_match
extends: _blocks.yaml
params: {n: 100}
vary: {n: {min: 1, max: 300}, x: {min: -9, max: 9}}
buffers:
  x: {type: i32, shape: n, formula: i % 9 - 9 * (i == 7)}
  place: {type: i32, shape: 1, fill: n}
launches: [{kernel: first_match, threads: n, args: [x, place, n, bug]}]
expect:
  place: {formula: argmax(x < 0) if any(x < 0) else n}
x-kind: [nondeterministic]
x-smallest: {n: 2}
---
name: nan_minimum
extends: _blocks.yaml
params: {n: 100}
vary: {n: {min: 1, max: 1000}, x: {min: -9, max: 9, nan: true}}
buffers:
  x: {type: f32, shape: n, random: {min: -1, max: 1}}
  y: {type: f32, shape: 1}
launches: [{kernel: nan_minimum, grid: 1, block: 1, args: [x, y, n, bug]}]
expect:
  y: {formula: min(x)}
x-kind: [mismatch]
x-smallest: {n: 2}
---
name: masked_softmax
extends: _blocks.yaml
params: {n: 100}
vary: {n: {min: 1, max: 300}, x: {min: -50, max: 0, inf: true}}
buffers:
  x: {type: f32, shape: n, random: {min: -5, max: 0}}
  y: {like: x}
launches: [{kernel: masked_softmax, grid: 1, block: 1, args: [x, y, n, bug]}]
expect:
  y: {formula: softmax(x)}
x-kind: [mismatch]
x-smallest: {n: 2}
---
name: saturate
extends: _blocks.yaml
vary: {a: {min: 0, max: 255}, b: {min: 0, max: 255}}
buffers:
  a: {type: u8, shape: 4, random: {min: 1, max: 99}}
  b: {type: u8, shape: 4, random: {min: 1, max: 99}}
  y: {type: u8, shape: 4}
launches: [{kernel: saturate, grid: 1, block: 4, args: [a, b, y, bug]}]
expect:
  y: {formula: "minimum(a + b, 255)"}
x-kind: [mismatch]
---
name: whole_number
extends: _blocks.yaml
vary: {x: {min: 0, max: 2e9}}
buffers:
  x: {type: i32, shape: 32, random: {min: 1, max: 99}}
  y: {like: x}
launches: [{kernel: whole_number, grid: 1, block: 32, args: [x, y, bug]}]
expect:
  y: {formula: x // 2}
x-kind: [mismatch]
---
name: long_sum
extends: _blocks.yaml
params: {n: 100}
vary: {n: {min: 1, max: 6000}}
buffers:
  x: {type: f32, shape: n, random: {min: 0, max: 1}}
  result: {type: f32, shape: 1}
launches: [{kernel: long_sum, grid: 1, block: 32, args: [x, result, n, bug]}]
expect:
  result: {formula: sum(x)}
x-kind: [mismatch]
x-smallest: {n: 4097}
---
name: long_count
extends: _blocks.yaml
params: {n: 100}
vary: {n: {min: 1, max: 6000}}
buffers:
  x: {type: f32, shape: n, fill: 1}
  result: {type: f32, shape: 1}
launches: [{kernel: long_sum, grid: 1, block: 32, args: [x, result, n, bug]}]
expect:
  result: {formula: sum(x)}
x-kind: [mismatch]
x-smallest: {n: 4097}
---
name: versine
extends: _blocks.yaml
vary: {x: {min: -3, max: 3}}
buffers:
  x: {type: f32, shape: 32, random: {min: 1, max: 2}}
  y: {like: x}
launches: [{kernel: versine, grid: 1, block: 32, args: [x, y, bug]}]
expect:
  y: {formula: 2 * sin(x / 2) ** 2}
x-kind: [mismatch]
---
name: root_gap
extends: _blocks.yaml
vary: {x: {min: 0, max: 1e8}}
buffers:
  x: {type: f32, shape: 32, random: {min: 1, max: 2}}
  y: {like: x}
launches: [{kernel: root_gap, grid: 1, block: 32, args: [x, y, bug]}]
expect:
  y: {formula: sqrt(x + 1) - sqrt(x)}
x-kind: [mismatch]
