description: A 1D convolution whose taps lie in constant memory.
params: {n: 777}
vary:
  n: {min: 7, max: 2000}
  taps: {min: -1, max: 1}
  signal: {min: -1000, max: 1000}
modules:
  main: {file: kernels/convolution.cu}
buffers:
  taps: {type: f32, values: [0.05, 0.1, 0.2, 0.3, 0.15, 0.12, 0.08], symbol: taps}
  signal: {type: f32, shape: n, random: {min: -1, max: 1}}
  smoothed: {like: signal, owner: thread}
launches:
  - {kernel: convolve, threads: n, args: [signal, smoothed, n]}
expect:
  smoothed:
    formula: convolve(signal, taps, mode="same")
