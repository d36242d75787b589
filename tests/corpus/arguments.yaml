# What a kernel of the corpus receives, by the name of its parameter.
params: {n: 1000, rows: 24, cols: 40}
types:
  Particle: {id: i32, position: "f32[3]", mass: f32}
buffers:
  x: {type: f32, shape: n, random: {min: -1, max: 1}}
  w: {type: f32, shape: n, random: {min: 1, max: 2}}
  y: {type: f32, shape: n}
  keys: {type: i32, shape: n, random: {min: -100, max: 100}}
  out: {type: i32, shape: n}
  a: {type: i32, shape: 256, random: {min: 1, max: 100}}
  b: {type: i32, shape: 256}
  data: {type: i32, shape: 256, random: {min: 1, max: 100}}
  m: {type: f32, shape: [rows, cols], random: {min: -1, max: 1}}
  mo: {type: f32, shape: [rows, cols]}
  mt: {type: f32, shape: [cols, rows]}
  square: {type: f32, shape: [rows, rows]}
  per_row: {type: f32, shape: rows}
  result: {type: i32, shape: 1}
  answer: {type: f32, shape: 1}
  total: {type: i32, shape: 1, fill: 0}
  counter: {type: u32, shape: 1, fill: 0}
  sum: {type: f32, shape: 1, fill: 0}
  bins: {type: i32, shape: 16, fill: 0}
  bytes: {type: u8, shape: n, random: {min: 0, max: 255}}
  pixels: {type: u8, shape: n}
  wide: {type: i64, shape: 256}
  h: {type: f16, shape: n, random: {min: 0, max: 1}}
  ho: {type: f16, shape: n}
  ha: {type: f16, shape: [16, 32], random: {min: -1, max: 1}}
  c: {type: f32, shape: [16, 16]}
  particles:
    type: Particle
    shape: 256
    fields: {id: {formula: i}, position: {random: {min: -1, max: 1}}, mass: {random: {min: 1, max: 2}}}
