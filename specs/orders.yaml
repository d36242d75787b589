description: Order totals from a spreadsheet, with a row of units, categories, two tax rates and a total.
params:
  tax: {file: data/orders.csv, column: Tax (%), scale: 0.01}
vary:
  zone: [0, 1, 2]
  price: {min: -1e6, max: 1e6}
modules:
  main: {file: kernels/orders.cu}
buffers:
  zone: {type: i32, file: data/orders.csv, column: Zone, codes: {Pickup: 0, Local: 1, Abroad: 2}}
  price: {type: f64, file: data/orders.csv, column: Price}
  total: {like: price}
launches:
  - {kernel: order_total, threads: len(price), args: [zone, price, total, tax, len(price)]}
expect:
  total: {file: data/orders.csv, column: Expected total, label: Item, decimals: 2}
