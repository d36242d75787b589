description: Twenty steps of diffusion in one cooperative launch, held to their recorded output.
params: {n: 500}
vary:
  n: {min: 1, max: 600}
  heat: {min: 0, max: 100}
modules:
  main: {file: kernels/heat.cu}
buffers:
  heat: {type: f32, shape: n, random: {min: 0, max: 100}}
  change: {like: heat}
launches:
  - {kernel: diffuse, threads: n, block: 128, cooperative: true, args: [heat, change, n, 0.2, 20]}
expect:
  heat: golden
assert:
  - min(heat) >= min(before(heat)) and max(heat) <= max(before(heat))
