types:
  Pair: {a: f32, b: f32}
modules:
  main:
    source: |
      struct Pair { float a; int b; };
      __global__ void take(Pair p) { printf("%d", p.b); }
buffers:
  pairs: {type: Pair, shape: 1}
launches:
  - {kernel: take, threads: 1, args: [{Pair: {a: 1, b: 2}}]}
expect:
  pairs.a: 1
