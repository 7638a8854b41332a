name: files
op: kernel.py:f
#   ^ there is no file `kernel.py`; did you mean `kernels.py`?
reference: kernels.py
#          ^ does not name a function
check: softmax
#      ^ does not name a function
import: [not a module, gone.py]
#        ^ is not a module's name
#                      ^ relative to the file
inputs:
  x: {file: acts.safetensors}
#           ^ there is no file
  y: {file: kernels.py}
#           ^ must be a .safetensors, .npy, .pt or .pth file
---
name: no reference
op: kernels.py:f
#   ^ nothing says what this op should give
---
name: no reference for the eager cases
op: kernels.py:f
#   ^ add a `reference`
backend: [eager, compile]
outputs: [{max_rank: 1}]
---
name: no reference on purpose
op: torch.abs
reference: none
#          ^ nothing would be checked
---
name: a reference without an op
op: kernels.py:f
reference: {dtype: float64}
#          ^ needs an `op`
---
name: exceptions
op: kernels.py:f
raises: {type: ValueEror, match: "expected (a"}
#              ^ did you mean `ValueError`?
#                                ^ not a regular expression
outputs: [{ties: any}, ignored]
#          ^ `ties` goes with `index_of`
#                      ^ must be `ignore` or a mapping
