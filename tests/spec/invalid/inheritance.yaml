name: a missing base
extends: nowhere.yaml
#        ^ there is no file `nowhere.yaml`
---
name: a missing library spec
extends: tspec:fused/rms_nrom
#        ^ did you mean `rms_norm.yaml`?
---
name: a base with several specs
extends: dims.yaml
#        ^ holds 4 specs
---
name: a misspelt name in the base
extends: inheritance.yaml#a loup
#        ^ holds no spec named `a loup`; did you mean `a loop`?
---
name: itself
extends: "#itself"
#        ^ `extends` makes a loop
---
name: a loop
extends: _loop.yaml
---
name: a mistake in the base
extends: _misspelt.yaml
---
name: rows
inputs:
  x: {shape: [N]}
#             ^ define it under `dims` (in variant `2`)
variants:
  - {name: a, op: torch.abs, dims: {N: 1}}
  - {op: torch.neg}
  - {name: a, op: torch.neg, dims: {N: 1}}
#          ^ duplicate variant name `a`
  - {dims: {N: 1}}
#   ^ `op` is missing
  - {extends: _loop.yaml}
#    ^ a variant cannot have `extends`
