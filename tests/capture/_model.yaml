reference: self
inputs:
  x: {shape: [4, 8]}
layout: contiguous
values: normal
