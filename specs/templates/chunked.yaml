description: Which thread of a scope takes which element, and that no element has two.
params: {chunk: 3, tile: 8, n: 64 * 3 * 5}
matrix:
  layout: [blocked, strided]
cases:
  - {name: grid, params: {scope: grid, threads: n // chunk}}
  - {name: block, params: {scope: block, threads: 64}}
  - {name: warp, params: {scope: warp, threads: tile}}
modules:
  main:
    template: chunked
    with: {to: taken_by, formula: thread, scope: "{{ scope }}", layout: "{{ layout }}", tile: tile, chunk: chunk, block: 64}
buffers:
  taken_by: {type: i32, shape: n, owner: thread}
expect:
  taken_by:
    formula: i // chunk % threads if layout == "blocked" else i % threads
