name: row_maximum
extends: _values.yaml
params: {columns: 40}
vary: {x: {min: -100, max: 100}}
buffers:
  x: {type: f32, shape: [8, columns], random: {min: -1, max: 1}}
  y: {type: f32, shape: 8}
launches: [{kernel: row_maximum, threads: 8, block: 8, args: [x, y, columns, bug]}]
expect:
  y: {formula: "max(x, axis=1)"}
x-kind: [mismatch]
---
name: nearest
extends: _values.yaml
params: {n: 50}
vary: {n: {min: 1, max: 200}, x: {min: -50, max: 50}}
buffers:
  x: {type: f32, shape: n, random: {min: -1, max: 1}}
  place: {type: i32, shape: 1}
launches: [{kernel: nearest, grid: 1, block: 1, args: [x, 0.25, place, n, bug]}]
expect:
  place: {formula: argmin((x - 0.25) ** 2)}
x-kind: [mismatch]
x-smallest: {n: 2}
---
name: rank_sort
extends: _values.yaml
params: {n: 32}
vary: {n: {min: 1, max: 64}, x: {min: -1e9, max: 1e9}}
buffers:
  x: {type: i32, shape: n, random: permutation}
  y: {like: x}
launches: [{kernel: rank_sort, grid: 1, block: n, args: [x, y, n, bug]}]
expect:
  y: {formula: sort(x)}
x-kind: [unwritten, race]
x-smallest: {n: 2}
---
name: threshold
extends: _values.yaml
vary: {x: {min: -100, max: 100}}
buffers:
  x: {type: f32, shape: 32, random: {min: -9, max: 9}}
  y: {like: x}
launches: [{kernel: threshold, threads: 32, block: 32, args: [x, y, bug]}]
expect:
  y: {formula: "where(x > 6.5, 0.3 * x, x > 0.1)"}
x-kind: [mismatch]
---
name: nested_conditions
extends: _values.yaml
params: {n: 5}
vary: {n: {min: 0, max: 100000}, x: {min: 0, max: 1000000}}
buffers:
  x: {type: i32, shape: 32, random: {min: 0, max: 9}}
  y: {like: x}
launches: [{kernel: nested_conditions, threads: 32, block: 32, args: [x, y, n, bug]}]
expect:
  y: {formula: x + n}
x-kind: [mismatch]
x-smallest: {n: 777}
---
name: bins
extends: _values.yaml
vary: {x: {min: 0, max: 1}}
buffers:
  x: {type: f32, shape: 32, random: {min: 0, max: 1}}
  counts: {type: i32, shape: 10, fill: 0}
launches: [{kernel: bins, threads: 32, block: 32, args: [x, counts, bug]}]
expect:
  counts: {formula: "bincount(i32(minimum(floor(x * 10), 9)), minlength=10)"}
x-kind: [out_of_bounds]
---
name: half_to_even
extends: _values.yaml
vary: {x: {min: -1000, max: 1000}}
buffers:
  x: {type: f32, shape: 32, random: {min: -9, max: 9}}
  y: {type: i32, shape: 32}
launches: [{kernel: half_to_even, threads: 32, block: 32, args: [x, y, bug]}]
expect:
  y: {formula: round(x)}
x-kind: [mismatch]
---
name: keep_nan
extends: _values.yaml
vary: {x: {min: -9, max: 9, nan: true}}
buffers:
  x: {type: f32, shape: 32, random: {min: -9, max: 9}}
  y: {like: x}
launches: [{kernel: keep_nan, threads: 32, block: 32, args: [x, y, bug]}]
expect:
  y: {formula: "2 * maximum(x, 0)"}
x-kind: [mismatch]
---
name: mask_by_product
extends: _values.yaml
vary: {x: {min: -9, max: 9, inf: true}}
buffers:
  x: {type: f32, shape: 32, random: {min: -9, max: 9}}
  y: {like: x}
launches: [{kernel: mask_by_product, threads: 32, block: 32, args: [x, y, bug]}]
expect:
  y: {formula: "where(i % 2 == 1, x, 0)"}
x-kind: [mismatch]
---
name: flush
extends: _values.yaml
vary: {x: {min: -9, max: 9, subnormal: true}}
buffers:
  x: {type: f32, shape: 32, random: {min: -9, max: 9}}
  y: {like: x}
launches: [{kernel: flush, threads: 32, block: 32, args: [x, y, bug]}]
expect:
  y: {formula: 2 * x}
x-kind: [mismatch]
---
name: variance
extends: _values.yaml
params: {n: 100}
vary: {n: {min: 2, max: 1000}, x: {min: -1000, max: 1000}}
buffers:
  x: {type: f32, shape: n, random: {min: -1, max: 1}}
  result: {type: f32, shape: 1}
launches: [{kernel: variance, grid: 1, block: 1, args: [x, result, n, bug]}]
expect:
  result: {formula: var(x), rtol: 1e-3}
x-kind: [mismatch]
x-smallest: {n: 2}
---
name: softmax
extends: _values.yaml
params: {n: 30}
vary: {n: {min: 1, max: 300}, x: {min: -1000, max: 1000}}
buffers:
  x: {type: f32, shape: n, random: {min: -1, max: 1}}
  y: {like: x}
launches: [{kernel: softmax, grid: 1, block: 1, args: [x, y, n, bug]}]
expect:
  y: {formula: softmax(x)}
x-kind: [mismatch]
x-smallest: {n: 1}
---
name: small_exponent
extends: _values.yaml
vary: {x: {min: -5, max: 5}}
buffers:
  x: {type: f32, shape: 32, random: {min: -5, max: 5}}
  y: {like: x}
launches: [{kernel: small_exponent, threads: 32, block: 32, args: [x, y, bug]}]
expect:
  y: {formula: expm1(x)}
x-kind: [mismatch]
---
name: length
extends: _values.yaml
vary: {a: {min: -1e30, max: 1e30}, b: {min: -1e30, max: 1e30}}
buffers:
  a: {type: f32, shape: 32, random: {min: -1, max: 1}}
  b: {type: f32, shape: 32, random: {min: -1, max: 1}}
  y: {like: a}
launches: [{kernel: length, threads: 32, block: 32, args: [a, b, y, bug]}]
expect:
  y: {formula: "hypot(a, b)"}
x-kind: [mismatch]
---
name: rescale
extends: _values.yaml
vary: {x: {min: 10, max: 20}}
buffers:
  x: {type: f32, shape: 32, random: {min: 10, max: 20}}
  y: {like: x}
launches: [{kernel: rescale, threads: 32, block: 32, args: [x, y, 32, bug]}]
expect:
  y: {formula: (x - min(x)) / (max(x) - min(x)) if max(x) > min(x) else 0 * x}
x-kind: [mismatch]
---
name: midpoint
extends: _values.yaml
vary: {a: {min: 0, max: 2 ** 31 - 1}, b: {min: 0, max: 2 ** 31 - 1}}
buffers:
  a: {type: i32, shape: 32, random: {min: 0, max: 999}}
  b: {type: i32, shape: 32, random: {min: 0, max: 999}}
  y: {like: a}
launches: [{kernel: midpoint, threads: 32, block: 32, args: [a, b, y, bug]}]
expect:
  y: {formula: (a + b) // 2}
x-kind: [mismatch]
---
name: wrap_index
extends: _values.yaml
vary: {x: {min: -50, max: 50}}
buffers:
  x: {type: i32, shape: 32, random: {min: 0, max: 50}}
  y: {like: x}
launches: [{kernel: wrap_index, threads: 32, block: 32, args: [x, y, bug]}]
expect:
  y: {formula: x % 7}
x-kind: [mismatch]
---
name: signed_bytes
extends: _values.yaml
vary: {x: {min: 0, max: 255}}
buffers:
  x: {type: u8, shape: 32, random: {min: 0, max: 99}}
  y: {type: i32, shape: 32}
launches: [{kernel: signed_bytes, threads: 32, block: 32, args: [x, y, bug]}]
expect:
  y: {formula: x}
x-kind: [mismatch]
---
name: gather
extends: _values.yaml
params: {n: 100}
vary: {n: {min: 2, max: 500}, at: {min: 0, max: n - 1}}
buffers:
  table: {type: f32, shape: n, formula: i + 1}
  at: {type: i32, shape: 32, random: {min: 0, max: 50}}
  y: {type: f32, shape: 32}
launches: [{kernel: gather, threads: 32, block: 32, args: [table, at, y, n, bug]}]
expect:
  y: {formula: "table[at]"}
x-kind: [mismatch]
x-smallest: {n: 2}
---
name: half_squares
extends: _values.yaml
vary: {x: {min: -1000, max: 1000}}
buffers:
  x: {type: f16, shape: 32, random: {min: 1, max: 9}}
  y: {type: f32, shape: 32}
launches: [{kernel: half_squares, threads: 32, block: 32, args: [x, y, bug]}]
expect:
  y: {formula: x * x, rtol: 2e-3, atol: 1e-4}
x-kind: [mismatch]
---
name: coarse_sum
extends: _values.yaml
params: {n: 4}
vary: {n: {min: 1, max: 2000}, x: {min: -4, max: 4}}
buffers:
  x: {type: bf16, shape: n, random: {min: 1, max: 2}}
  result: {type: bf16, shape: 1}
launches: [{kernel: coarse_sum, grid: 1, block: 1, args: [x, result, n, bug]}]
expect:
  result: {formula: sum(x)}
x-kind: [mismatch]
---
name: accelerate
extends: _values.yaml
vary: {body.mass: {min: 0, max: 10}, body.force: {min: -9, max: 9}}
types: {Body: {charge: i32, mass: f32, force: f32x3}}
buffers:
  body: {type: Body, shape: 32, fields: {charge: i, mass: {fill: 2}, force: {random: {min: 1, max: 2}}}}
  y: {type: f32, shape: 32}
launches: [{kernel: accelerate, threads: 32, block: 32, args: [body, y, bug]}]
expect:
  y: {formula: "where(body.mass == 0, 0, body.force.y / body.mass)"}
x-kind: [mismatch]
---
name: keep_large
extends: _values.yaml
vary: {x: {min: -9, max: 9}}
buffers:
  x: {type: f32, shape: 64, random: {min: 0, max: 9}}
  kept: {like: x}
  count: {type: i32, values: [0]}
launches: [{kernel: keep_large, threads: 64, block: 32, args: [x, kept, count, bug]}]
expect:
  "kept[:count[0]]": {formula: "x[x * 0.3 > 1]", order: any}
x-kind: [mismatch]
---
name: two_sums
extends: _values.yaml
params: {n: 100}
vary: {n: {min: 0, max: 3000}, x: {min: -1000, max: 1000}}
buffers:
  x: {type: f32, shape: n, random: {min: 1, max: 2}}
  forward: {type: f32, shape: 1}
  backward: {like: forward}
launches: [{kernel: two_sums, grid: 1, block: 1, args: [x, forward, backward, n, bug]}]
expect:
  backward: {same_as: forward}
x-kind: [mismatch]
x-smallest: {n: 1}
---
name: shares
extends: _values.yaml
params: {n: 50}
vary: {n: {min: 1, max: 3000}, x: {min: 0.001, max: 10}}
buffers:
  x: {type: f32, shape: n, random: {min: 1, max: 2}}
  y: {like: x}
launches: [{kernel: shares, grid: 1, block: 1, args: [x, y, n, bug]}]
assert: ["abs(sum(y) - 1) < 1e-6", all(y <= 1)]
x-kind: [assertion]
x-smallest: {n: 1}
