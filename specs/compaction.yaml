description: Stream compaction, whose output has no fixed order and fills only part of its buffer.
params: {n: 3001, threshold: 10}
vary:
  n: {min: 0, max: 5000}
  threshold: {min: -50, max: 50}
  x: {min: -50, max: 50}
modules:
  main: {file: kernels/compaction.cu}
buffers:
  x: {type: i32, shape: n, random: {min: -50, max: 50}}
  kept: {like: x}
  count: {type: i32, values: [0]}
launches:
  - {kernel: keep_above, threads: n, args: [x, n, threshold, kept, count]}
expect:
  count: {formula: sum(x > threshold)}
  "kept[:count[0]]":
    formula: x[x > threshold]
    order: any
