# `x-smallest` has the params of the smallest failing input, and `x-kind` the kinds that its finding may have.
matrix: {bug: [true, false]}
modules:
  main: {file: sizes.cu}
