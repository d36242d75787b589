description: Where each row of a sparse matrix starts, from the lengths of the rows.
matrix:
  rows: [0, 1, 4097, 50000]
vary:
  rows: {min: 0, max: 20000}
  lengths: {min: 0, max: 255}
modules:
  main:
    template: scan
    with: {from: lengths, to: starts, op: sum, exclusive: true}
buffers:
  lengths: {type: u8, shape: rows, random: {min: 0, max: 255}}
  starts: {type: u32, shape: rows}
expect:
  starts: {formula: cumsum(lengths) - lengths}
