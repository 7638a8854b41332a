---
name: torch defaults to self
op: torch.nn.functional:relu
---
name: a backend defaults to self
op: kernels.py:fast
backend: compile
---
name: self by name
op: kernels.py:fast
reference: self
---
name: none by name
op: torch.empty
reference: none
outputs: [{shape: [2]}]
---
name: only a check
op: kernels.py:fast
check: kernels.py:holds
---
name: only raises
op: torch.abs
raises: {match: 'a \( b'}
---
name: only data
op: kernels.py:fast
outputs: [{data: 0}]
---
