description: A kernel in hand-written PTX, which counts the bits of each word.
params: {n: 100}
vary:
  n: {min: 1, max: 1024}
  words: {min: 0, max: 2 ** 32 - 1}
modules:
  main:
    ptx: |
      .version 7.0
      .target sm_75
      .address_size 64

      .visible .entry count_bits(.param .u64 words, .param .u64 counts) {
        .reg .b32 %i, %word, %count;
        .reg .b64 %from, %to;
        ld.param.u64 %from, [words];
        ld.param.u64 %to, [counts];
        mov.u32 %i, %tid.x;
        mad.wide.u32 %from, %i, 4, %from;
        mad.wide.u32 %to, %i, 1, %to;
        ld.u32 %word, [%from];
        popc.b32 %count, %word;
        st.u8 [%to], %count;
        ret;
      }
buffers:
  words: {type: u32, shape: n, random: {min: 0, max: 2 ** 32 - 1}, access: read}
  counts: {type: u8, shape: n}
launches:
  - {kernel: count_bits, grid: 1, block: n, args: [words, counts]}
expect:
  counts: {formula: popcount(words)}
