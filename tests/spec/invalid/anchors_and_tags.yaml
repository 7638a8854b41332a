name: anchors and tags
op: !!python/name:os.system ""
#   ^ the tag `!!python/name:os.system` has no meaning here
inputs:
  a: &tensor {shape: [4]}
  b: *tensr
#    ^ did you mean `tensor`?
  c: &self [*self]
#           ^ no anchor `self` ends before this alias
  d: {<<: 3, shape: [1]}
#         ^ `<<` merges mappings
  [e, f]: {make: kernels.py:f}
# ^ a key must be a name
