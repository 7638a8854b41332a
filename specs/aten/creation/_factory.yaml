# An op that takes no tensor. `like` stands for the case's dtype and device.
extends: ../_base.yaml
layout: contiguous
values: normal
cases: 12
let:
  like: {shape: []}
kwargs:
  dtype: {dtype_of: like}
  device: {device_of: like}
