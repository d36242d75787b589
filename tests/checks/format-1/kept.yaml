description: Its goldens show that format 1 still opens and is still fresh. Never record them again.
types:
  Pair: {id: u8, weight: f32}
modules:
  main:
    source: |
      #include <cuda_bf16.h>
      struct Pair { unsigned char id; float weight; };
      __global__ void weigh(const float* x, const int* counts, Pair* pairs, __nv_bfloat16* rough, float gain) {
        int t = threadIdx.x;
        pairs[t].id = counts[t];
        pairs[t].weight = gain * x[t];
        rough[t] = __float2bfloat16(gain * x[t]);
      }
buffers:
  x: {type: f32, shape: [2, 3], random: {min: -1, max: 1}}
  counts: {type: i32, values: [3, 1, 4, 1, 5, 9]}
  pairs: {type: Pair, shape: 6}
  rough: {type: bf16, shape: [2, 3]}
launches:
  - {kernel: weigh, grid: 1, block: 6, args: [x, counts, pairs, rough, 1.5], expect: {"rough[1]": golden}}
expect:
  pairs: golden
  rough: golden
