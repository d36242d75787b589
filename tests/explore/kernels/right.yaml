name: running_sum
modules: {main: {file: right.cu}}
params: {n: 100}
vary: {n: {min: 0, max: 5000}, x: {min: -1e6, max: 1e6}}
buffers:
  x: {type: f32, shape: n, random: {min: 1, max: 2}}
  y: {like: x}
launches: [{kernel: running_sum, grid: 1, block: 1, args: [x, y, n]}]
expect:
  y: {formula: cumsum(x)}
---
name: atomic_sum
modules: {main: {file: right.cu}}
params: {n: 100}
vary: {n: {min: 0, max: 3000}, x: {min: -1000, max: 1000}}
buffers:
  x: {type: f32, shape: n, random: {min: 1, max: 2}}
  sum: {type: f32, shape: 1, fill: 0}
launches: [{kernel: atomic_sum, threads: n, args: [x, sum, n]}]
expect:
  sum: {formula: sum(x)}
---
name: atomic_golden
modules: {main: {file: right.cu}}
params: {n: 100}
vary: {n: {min: 0, max: 3000}, x: {min: -1000, max: 1000}}
buffers:
  x: {type: f32, shape: n, random: {min: 1, max: 2}}
  sum: {type: f32, shape: 1, fill: 0}
launches: [{kernel: atomic_sum, threads: n, args: [x, sum, n]}]
expect:
  sum: golden
---
name: product
modules: {main: {file: right.cu}}
params: {inner: 20}
vary: {inner: {min: 1, max: 600}, a: {min: -100, max: 100}, b: {min: -100, max: 100}}
buffers:
  a: {type: f32, shape: [5, inner], random: {min: -1, max: 1}}
  b: {type: f32, shape: [inner, 7], random: {min: -1, max: 1}}
  c: {type: f32, shape: [5, 7]}
launches: [{kernel: product, grid: 5, block: 7, args: [a, b, c, inner]}]
expect:
  c: {formula: a @ b}
---
name: gelu
modules: {main: {file: right.cu}}
vary: {x: {min: -20, max: 20}}
buffers:
  x: {type: f32, shape: 32, random: {min: -2, max: 2}}
  y: {like: x}
launches: [{kernel: gelu, threads: 32, block: 32, args: [x, y]}]
expect:
  y: {formula: 0.5 * x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x ** 3)))}
---
name: silu
modules: {main: {file: right.cu}}
vary: {x: {min: -200, max: 200}}
buffers:
  x: {type: f32, shape: 32, random: {min: -2, max: 2}}
  y: {like: x}
launches: [{kernel: silu, threads: 32, block: 32, args: [x, y]}]
expect:
  y: {formula: x * sigmoid(x)}
---
name: log_softmax
modules: {main: {file: right.cu}}
params: {n: 30}
vary: {n: {min: 1, max: 500}, x: {min: -1e4, max: 1e4}}
buffers:
  x: {type: f32, shape: n, random: {min: -2, max: 2}}
  y: {like: x}
launches: [{kernel: log_softmax, grid: 1, block: 1, args: [x, y, n]}]
expect:
  y: {formula: x - logsumexp(x)}
---
name: standardize
modules: {main: {file: right.cu}}
params: {n: 30}
vary: {n: {min: 1, max: 500}, x: {min: -1000, max: 1000}}
let: {centered: x - mean(x)}
buffers:
  x: {type: f32, shape: n, random: {min: -2, max: 2}}
  y: {like: x}
launches: [{kernel: standardize, grid: 1, block: 1, args: [x, y, n]}]
expect:
  y: {formula: centered / sqrt(var(x) + 1e-5)}
---
name: laplace
modules: {main: {file: right.cu}}
params: {n: 30}
vary: {n: {min: 1, max: 500}, x: {min: -1e5, max: 1e5}}
buffers:
  x: {type: f32, shape: n, random: {min: -2, max: 2}}
  y: {like: x}
launches: [{kernel: laplace, threads: n, args: [x, y, n]}]
expect:
  y: {formula: "x[i - 1] - 2 * x + x[i + 1] if 0 < i < n - 1 else 0"}
---
name: cosine
modules: {main: {file: right.cu}}
params: {n: 30}
vary: {n: {min: 1, max: 500}, a: {min: -100, max: 100}, b: {min: -100, max: 100}}
buffers:
  a: {type: f32, shape: n, random: {min: 1, max: 2}}
  b: {type: f32, shape: n, random: {min: 1, max: 2}}
  result: {type: f32, shape: 1}
launches: [{kernel: cosine, grid: 1, block: 1, args: [a, b, result, n]}]
expect:
  result: {formula: a @ b / sqrt(sum(a * a) * sum(b * b))}
---
name: quantize
modules: {main: {file: right.cu}}
params: {scale: 0.125}
vary: {scale: {min: 0.01, max: 3}, x: {min: -50, max: 50}}
buffers:
  x: {type: f32, shape: 32, random: {min: -9, max: 9}}
  y: {type: i8, shape: 32}
launches: [{kernel: quantize, threads: 32, block: 32, args: [x, y, scale]}]
expect:
  y: {formula: "clip(round(x / scale), -127, 127)"}
---
name: mean_of_integers
modules: {main: {file: right.cu}}
params: {n: 30}
vary: {n: {min: 0, max: 500}, x: {min: -2e9, max: 2e9}}
buffers:
  x: {type: i32, shape: n, random: {min: 1, max: 9}}
  result: {type: f32, shape: 1}
launches: [{kernel: mean_of_integers, grid: 1, block: 1, args: [x, result, n]}]
expect:
  result: {formula: mean(x)}
---
name: mix
modules: {main: {file: right.cu}}
params: {share: 0.5}
vary: {share: {min: 0.0, max: 1.0}, a: {min: -1000, max: 1000}, b: {min: -1000, max: 1000}}
buffers:
  a: {type: f16, shape: 32, random: {min: 1, max: 2}}
  b: {type: f16, shape: 32, random: {min: 1, max: 2}}
  y: {like: a}
launches: [{kernel: mix, threads: 32, block: 32, args: [a, b, y, share]}]
expect:
  y: {formula: a + share * (b - a)}
---
name: wave
modules: {main: {file: right.cu}}
params: {rate: 0.7}
vary: {rate: {min: 0.1, max: 1000}, x: {min: -1e6, max: 1e6}}
buffers:
  x: {type: f32, shape: 32, random: {min: -2, max: 2}}
  y: {like: x}
launches: [{kernel: wave, threads: 32, block: 32, args: [x, y, rate]}]
expect:
  y: {formula: sin(rate * x)}
---
name: ratio
modules: {main: {file: right.cu}}
vary: {a: {min: -9, max: 9}, b: {min: -9, max: 9}}
buffers:
  a: {type: f64, shape: 32, random: {min: 7, max: 9}}
  b: {type: f64, shape: 32, random: {min: 1, max: 2}}
  y: {like: a}
launches: [{kernel: ratio, threads: 32, block: 32, args: [a, b, y]}]
expect:
  y: {formula: 1 / (a * 0.1 - b * 0.3)}
---
name: square
modules: {main: {file: right.cu}}
vary: {z: {min: -1000, max: 1000}}
buffers:
  z: {type: c64, shape: 32, random: {min: 1, max: 2}}
  y: {like: z}
launches: [{kernel: square, threads: 32, block: 32, args: [{cast: z}, {cast: y}]}]
expect:
  y: {formula: z * z}
---
name: blend
modules: {main: {file: right.cu}}
params: {share: 0.5}
vary: {share: {min: 0.0, max: 1.0}, a: {min: -1e4, max: 1e4}, b: {min: -1e4, max: 1e4}}
buffers:
  a: {type: f32, shape: 32, random: {min: 1, max: 2}}
  b: {type: f32, shape: 32, random: {min: 1, max: 2}}
  y: {like: a}
launches: [{kernel: blend, grid: 1, block: 32, args: [a, b, y, share]}]
expect:
  y: {formula: a + share * (b - a)}
---
name: serial_sum
modules: {main: {file: right.cu}}
params: {n: 30}
vary: {n: {min: 1, max: 5000}, x: {min: -1000, max: 1000}}
buffers:
  x: {type: f32, shape: n, random: {min: 1, max: 2}}
  result: {type: f32, shape: 1}
launches: [{kernel: serial_sum, grid: 1, block: 1, args: [x, result, n]}]
expect:
  result: {formula: sum(x)}
---
name: positive_sum
modules: {main: {file: right.cu}}
params: {n: 30}
vary: {n: {min: 1, max: 5000}, x: {min: 0, max: 1}}
buffers:
  x: {type: f32, shape: n, random: {min: 1, max: 2}}
  result: {type: f32, shape: 1}
launches: [{kernel: serial_sum, grid: 1, block: 1, args: [x, result, n]}]
expect:
  result: {formula: sum(x)}
---
name: sum_of_specials
modules: {main: {file: right.cu}}
params: {n: 30}
vary: {n: {min: 1, max: 600}, x: {min: -1e30, max: 1e30, nan: true, inf: true, subnormal: true}}
buffers:
  x: {type: f32, shape: n, random: {min: 1, max: 2}}
  result: {type: f32, shape: 1}
launches: [{kernel: serial_sum, grid: 1, block: 1, args: [x, result, n]}]
expect:
  result: {formula: sum(x)}
---
name: sum_that_overflows
modules: {main: {file: right.cu}}
params: {n: 30}
vary: {n: {min: 1, max: 600}, x: {min: -3e38, max: 3e38}}
buffers:
  x: {type: f32, shape: n, random: {min: 1, max: 2}}
  result: {type: f32, shape: 1}
launches: [{kernel: serial_sum, grid: 1, block: 1, args: [x, result, n]}]
expect:
  result: {formula: sum(x)}
---
name: serial_norm
modules: {main: {file: right.cu}}
params: {n: 30}
vary: {n: {min: 1, max: 5000}, x: {min: -1000, max: 1000}}
buffers:
  x: {type: f32, shape: n, random: {min: 1, max: 2}}
  result: {type: f32, shape: 1}
launches: [{kernel: serial_norm, grid: 1, block: 1, args: [x, result, n]}]
expect:
  result: {formula: sqrt(sum(x * x))}
---
name: running_mean
modules: {main: {file: right.cu}}
params: {n: 30}
vary: {n: {min: 1, max: 5000}, x: {min: -1000, max: 1000}}
buffers:
  x: {type: f32, shape: n, random: {min: 1, max: 2}}
  result: {type: f32, shape: 1}
launches: [{kernel: running_mean, grid: 1, block: 1, args: [x, result, n]}]
expect:
  result: {formula: mean(x)}
---
name: scaled_terms
modules: {main: {file: right.cu}}
params: {n: 30}
vary: {n: {min: 1, max: 5000}, x: {min: -1000, max: 1000}}
buffers:
  x: {type: f32, shape: n, random: {min: 1, max: 2}}
  result: {type: f32, shape: 1}
launches: [{kernel: scaled_terms, grid: 1, block: 1, args: [x, result, n]}]
expect:
  result: {formula: mean(x)}
---
name: two_pass
modules: {main: {file: right.cu}}
params: {n: 30}
vary: {n: {min: 1, max: 5000}, x: {min: -1e4, max: 1e4}}
buffers:
  x: {type: f32, shape: n, random: {min: 1, max: 2}}
  result: {type: f32, shape: 1}
launches: [{kernel: two_pass, grid: 1, block: 1, args: [x, result, n]}]
expect:
  result: {formula: var(x)}
---
name: two_pass_written_out
modules: {main: {file: right.cu}}
params: {n: 30}
vary: {n: {min: 1, max: 5000}, x: {min: -1e4, max: 1e4}}
buffers:
  x: {type: f32, shape: n, random: {min: 1, max: 2}}
  result: {type: f32, shape: 1}
launches: [{kernel: two_pass, grid: 1, block: 1, args: [x, result, n]}]
expect:
  result: {formula: mean((x - mean(x)) ** 2)}
---
name: welford
modules: {main: {file: right.cu}}
params: {n: 30}
vary: {n: {min: 1, max: 5000}, x: {min: -1e4, max: 1e4}}
buffers:
  x: {type: f32, shape: n, random: {min: 1, max: 2}}
  result: {type: f32, shape: 1}
launches: [{kernel: welford, grid: 1, block: 1, args: [x, result, n]}]
expect:
  result: {formula: var(x)}
---
name: scan_and_subtract
modules: {main: {file: right.cu}}
vary: {x: {min: -1000, max: 1000}}
buffers:
  x: {type: f32, shape: 32, random: {min: 1, max: 2}}
  y: {like: x}
launches: [{kernel: scan_and_subtract, grid: 1, block: 32, args: [x, y]}]
expect:
  y: {formula: cumsum(x) - x}
---
name: plain_softplus
modules: {main: {file: right.cu}}
vary: {x: {min: -50, max: 50}}
buffers:
  x: {type: f32, shape: 32, random: {min: 1, max: 2}}
  y: {like: x}
launches: [{kernel: plain_softplus, grid: 1, block: 32, args: [x, y]}]
expect:
  y: {formula: log(1 + exp(x))}
---
name: elu
modules: {main: {file: right.cu}}
vary: {x: {min: -20, max: 20}}
buffers:
  x: {type: f32, shape: 32, random: {min: 1, max: 2}}
  y: {like: x}
launches: [{kernel: elu, grid: 1, block: 32, args: [x, y]}]
expect:
  y: {formula: "where(x > 0, x, exp(x) - 1)"}
---
name: fast_functions
modules: {main: {file: right.cu}}
vary: {x: {min: 0.5, max: 3.14}}
buffers:
  x: {type: f32, shape: 32, random: {min: 1, max: 2}}
  y: {like: x}
launches: [{kernel: fast_functions, grid: 1, block: 32, args: [x, y]}]
expect:
  y: {formula: sin(x) * log(x)}
---
name: horner
modules: {main: {file: right.cu}}
vary: {x: {min: -10, max: 10}}
buffers:
  x: {type: f32, shape: 32, random: {min: 1, max: 2}}
  y: {like: x}
launches: [{kernel: horner, grid: 1, block: 32, args: [x, y]}]
expect:
  y: {formula: x ** 3 - 6 * x ** 2 + 11 * x - 6}
---
name: cross_entropy
modules: {main: {file: right.cu}}
params: {n: 30}
vary: {n: {min: 1, max: 600}, x: {min: -30, max: 30}}
buffers:
  x: {type: f32, shape: n, random: {min: 1, max: 2}}
  result: {type: f32, shape: 1}
launches: [{kernel: cross_entropy, grid: 1, block: 1, args: [x, result, n]}]
expect:
  result: {formula: "-log(softmax(x)[0])"}
---
name: attend
modules: {main: {file: right.cu}}
params: {n: 30}
vary: {n: {min: 1, max: 600}, x: {min: -100, max: 100}, v: {min: -100, max: 100}}
buffers:
  x: {type: f32, shape: n, random: {min: 1, max: 2}}
  v: {type: f32, shape: n, random: {min: 1, max: 2}}
  y: {type: f32, shape: 1}
launches: [{kernel: attend, grid: 1, block: 1, args: [x, v, y, n]}]
expect:
  y: {formula: softmax(x) @ v}
---
name: product_of_all
modules: {main: {file: right.cu}}
params: {n: 30}
vary: {n: {min: 1, max: 100}, x: {min: 0.5, max: 2}}
buffers:
  x: {type: f32, shape: n, random: {min: 1, max: 2}}
  result: {type: f32, shape: 1}
launches: [{kernel: product_of_all, grid: 1, block: 1, args: [x, result, n]}]
expect:
  result: {formula: prod(x)}
---
name: inside_circle
modules: {main: {file: right.cu}}
vary: {a: {min: -1, max: 1}, b: {min: -1, max: 1}}
buffers:
  a: {type: f32, shape: 32, random: {min: -1, max: 1}}
  b: {type: f32, shape: 32, random: {min: -1, max: 1}}
  count: {type: i32, shape: 1, fill: 0}
launches: [{kernel: inside_circle, grid: 1, block: 32, args: [a, b, count]}]
expect:
  count: {formula: sum(a * a + b * b <= 1)}
---
name: float_bins
modules: {main: {file: right.cu}}
vary: {x: {min: -3, max: 3}}
buffers:
  x: {type: f32, shape: 32, random: {min: 1, max: 2}}
  counts: {type: i32, shape: 10, fill: 0}
launches: [{kernel: float_bins, grid: 1, block: 32, args: [x, counts]}]
expect:
  counts: {formula: "bincount(i32(minimum((x + 3) / 0.6, 9)), minlength=10)"}
---
name: celsius
modules: {main: {file: right.cu}}
vary: {x: {min: -500, max: 500}}
buffers:
  x: {type: f32, shape: 32, random: {min: 1, max: 2}}
  y: {like: x}
launches: [{kernel: celsius, grid: 1, block: 32, args: [x, y]}]
expect:
  y: {formula: (x - 32) * 5 / 9}
---
name: group_sums
modules: {main: {file: right.cu}}
params: {n: 30}
vary: {n: {min: 1, max: 2000}, x: {min: -1000, max: 1000}, at: {min: 0, max: 7}}
buffers:
  x: {type: f32, shape: n, random: {min: 1, max: 2}}
  at: {type: i32, shape: n, random: {min: 0, max: 7}}
  sums: {type: f32, shape: 8, fill: 0}
launches: [{kernel: group_sums, threads: n, args: [x, at, sums, n]}]
expect:
  sums: {formula: "scatter_add(8, at, x)"}
---
name: moving_mean
modules: {main: {file: right.cu}}
params: {n: 30}
vary: {n: {min: 3, max: 500}, x: {min: -1e6, max: 1e6}}
buffers:
  x: {type: f32, shape: n, random: {min: 1, max: 2}}
  y: {type: f32, shape: n - 2}
launches: [{kernel: moving_mean, threads: n, args: [x, y, n]}]
expect:
  y: {formula: "(x[2:] + x[1:-1] + x[:-2]) / 3"}
---
name: above_mean
modules: {main: {file: right.cu}}
params: {n: 30}
vary: {n: {min: 1, max: 600}, x: {min: -100, max: 100}}
buffers:
  x: {type: f32, shape: n, random: {min: 1, max: 2}}
  result: {type: i32, shape: 1}
launches: [{kernel: above_mean, grid: 1, block: 1, args: [x, result, n]}]
expect:
  result: {formula: sum(x > mean(x))}
---
name: half_sum
modules: {main: {file: right.cu}}
params: {n: 30}
vary: {n: {min: 1, max: 5000}, x: {min: -100, max: 100}}
buffers:
  x: {type: f16, shape: n, random: {min: 1, max: 2}}
  result: {type: f16, shape: 1}
launches: [{kernel: half_sum, grid: 1, block: 1, args: [x, result, n]}]
expect:
  result: {formula: sum(x)}
---
name: scale_with_specials
modules: {main: {file: right.cu}}
vary: {x: {min: -3e38, max: 3e38, nan: true, inf: true, subnormal: true}, b: {min: -3e38, max: 3e38, inf: true}}
buffers:
  x: {type: f32, shape: 32, random: {min: 1, max: 2}}
  b: {type: f32, shape: 32, random: {min: 0, max: 0.01}}
  y: {like: x}
launches: [{kernel: scale_with_specials, grid: 1, block: 32, args: [x, b, y]}]
expect:
  y: {formula: 3 * x - b}
---
name: interest
modules: {main: {file: right.cu}}
vary: {x: {min: 0, max: 1e6}, b: {min: 0, max: 0.02}}
buffers:
  x: {type: f32, shape: 32, random: {min: 1, max: 2}}
  b: {type: f32, shape: 32, random: {min: 0, max: 0.01}}
  y: {like: x}
launches: [{kernel: interest, grid: 1, block: 32, args: [x, b, y]}]
expect:
  y: {formula: x * (1 + b) ** 360, rtol: 1e-4}
---
name: wrap_angle
modules: {main: {file: right.cu}}
vary: {x: {min: -1000, max: 1000}}
buffers:
  x: {type: f32, shape: 32, random: {min: 1, max: 2}}
  y: {like: x}
launches: [{kernel: wrap_angle, grid: 1, block: 32, args: [x, y]}]
expect:
  y: {formula: x % (2 * pi)}
