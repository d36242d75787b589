description: A bitonic sort as nested loops of launches, checked after each merge.
params: {levels: 9, n: 2 ** levels}
vary:
  levels: {min: 7, max: 10}
  keys: {min: -2 ** 31, max: 2 ** 31 - 1}
modules:
  main: {file: kernels/bitonic_sort.cu}
buffers:
  keys: {type: i32, shape: n, random: {min: -1000, max: 1000}}
launches:
  - for: {level: "range(1, levels + 1)"}
    launches:
      - for: {step: range(level)}
        kernel: bitonic_pass
        threads: n
        block: 128
        args: [keys, 2 ** level, 2 ** (level - 1 - step)]
    assert:
      - all(keys[:2 ** level - 1] <= keys[1:2 ** level])
expect:
  keys: {formula: sort(keys)}
