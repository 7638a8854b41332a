dropped_bias:
  wrong: values
  spec: {op: "$:Op", reference: torch.nn.LayerNorm, init: {normalized_shape: N}, dtype: bfloat16}
  code: |
    class Op(torch.nn.LayerNorm):
        def forward(self, x): return super().forward(x) - self.bias if WRONG else super().forward(x)
factory_with_own_init:
  wrong: values
  spec: {op: "$:make", init: {size: N}, reference: {op: torch.nn.Linear, init: {in_features: N, out_features: 3}}}
  code: |
    class Op(torch.nn.Linear):
        def forward(self, x): return x @ self.weight.T + self.bias * (1 + WRONG)
    def make(size): return Op(size, 3)
made_init:
  wrong: values
  spec: {op: "$:Op", reference: "$:Plain", init: {settings: {make: "$:Settings"}}}
  code: |
    class Settings:
        def __init__(self, N): self.size = N
    class Plain(torch.nn.Linear):
        def __init__(self, settings): super().__init__(settings.size, 2)
    class Op(Plain):
        def forward(self, x): return super().forward(x) + WRONG
kept_parameters:
  wrong: values
  spec: {op: "$:model", module: {parameters: keep}, reference: {op: "$:ref", takes: [x]}}
  code: |
    model = torch.nn.PReLU(init=0.25 if WRONG else 0.5)
    def ref(x): return torch.where(x > 0, x, x / 2)
gradient_of_a_parameter:
  wrong: values
  says: Gradient of weight
  spec: {op: "$:Op", init: {size: N}, grad: [weight], reference: "$:Plain"}
  code: |
    class Plain(torch.nn.Module):
        def __init__(self, size):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.ones(size))
        def forward(self, x): return x * self.weight
    class Op(Plain):
        def forward(self, x): return x * self.weight + (self.weight - self.weight.detach()) * WRONG
running_statistics:
  wrong: values
  says: Buffer running_
  spec: {op: "$:make", reference: torch.nn.BatchNorm1d, init: {num_features: N}, module: {mode: train}, dims: {B: 2..5, N: 1..6}}
  code: |
    def make(num_features): return torch.nn.BatchNorm1d(num_features, momentum=0.9 if WRONG else 0.1)
replaced_buffer:
  wrong: values
  spec: {op: "$:Op", reference: "$:Plain", module: {mode: train}}
  code: |
    class Plain(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("top", torch.zeros(()))
        def forward(self, x):
            self.top = torch.maximum(self.top, x.max())
            return -x
    class Op(Plain):
        def forward(self, x):
            self.top.clamp_(min=x.min() if WRONG else x.max())
            return -x
changes_a_parameter:
  wrong: changed_input
  spec: {op: "$:Op", reference: torch.nn.PReLU}
  code: |
    class Op(torch.nn.PReLU):
        def forward(self, x):
            result = super().forward(x)
            self.weight.data.mul_(1 + WRONG)
            return result
changes_what_the_reference_does:
  wrong: values
  spec:
    op: $:Op
    reference: torch.nn.Embedding
    init: {num_embeddings: 5, embedding_dim: N, max_norm: 0.5}
    inputs: {x: {shape: [B], dtype: int64, range: [0, 4]}}
  code: |
    class Op(torch.nn.Embedding):
        def forward(self, x): return super().forward(x) + WRONG
each_run_of_the_reference_gets_the_first_weights:
  wrong: values
  spec: {op: "$:Op", reference: "$:Reference", values: normal}
  code: |
    class Reference(torch.nn.PReLU):
        def forward(self, x):
            self.weight.data.mul_(2)
            return x * self.weight

    class Op(Reference):
        def forward(self, x): return super().forward(x) * (1 + WRONG / 100)
function_without_the_parameters:
  error: its reference is not a module
  spec: {op: torch.nn.PReLU, reference: torch.relu}
misspelt_parameter:
  error: "`grad` names wieght"
  spec: {op: torch.nn.PReLU, module: {mode: eval}, grad: [x, wieght]}
init_of_a_function:
  error: must make an nn.Module
  spec: {init: {size: 3}, reference: self}
  code: |
    def op(size): return size
state_from_before:
  wrong: values
  says: got 1, expected 11
  spec: {op: "$:Op", reference: "$:Plain", module: {parameters: keep}, dims: {}, layout: contiguous,
         before: [{inputs: {x: {data: [10.0]}}}], inputs: {x: {data: [1.0]}}}
  code: &total |
    class Plain(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.zeros(()))
        def forward(self, x): return self.total.add_(x.sum()).clone()
    class Op(Plain):
        def forward(self, x): return self.total + x.sum() if WRONG else super().forward(x)
state_from_before_and_known_data:
  wrong: values
  spec: {op: "$:Op", reference: none, module: {parameters: keep}, dims: {}, layout: contiguous, outputs: [{data: 11.0}],
         before: [{inputs: {x: {data: [10.0]}}}], inputs: {x: {data: [1.0]}}}
  code: *total
keeps_no_state:
  wrong: state
  again: values
  says: The reference updates its buffer total
  spec: {op: "$:Op", reference: "$:Plain"}
  code: *total
lazy_module:
  wrong: values
  spec: {op: "$:make", init: {out_features: 3}, reference: torch.nn.LazyLinear}
  code: |
    class Twice(torch.nn.LazyLinear):
        cls_to_become = None
        def forward(self, x): return super().forward(x) * (1 + WRONG)
    def make(out_features): return Twice(out_features)
complex128_parameters:
  wrong: values
  spec: {op: "$:Op", init: {in_features: N, out_features: 2}, reference: torch.nn.Linear, dtype: complex128}
  code: |
    import warnings
    warnings.simplefilter("ignore")
    class Op(torch.nn.Linear):
        def forward(self, x): return super().forward(x.conj() if WRONG else x)
function_that_takes_the_parameters:
  wrong: values
  spec: {op: "$:Layer", init: {in_features: N, out_features: 3}, reference: {op: "$:linear", takes: [x, weight, bias]}}
  code: |
    class Layer(torch.nn.Linear):
        def forward(self, x): return x @ self.weight.T + self.bias * (not WRONG)
    def linear(x, weight, bias): return torch.nn.functional.linear(x, weight, bias)
own_weights_and_a_cache:
  wrong: values
  says: Buffer total
  spec: {op: "$:Op", reference: "$:Reference", module: {parameters: own}, steps: 3, dims: {B: [2], N: [3]}, cases: 4}
  code: |
    class Reference(torch.nn.PReLU):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.zeros(3))
        def forward(self, x):
            earlier = self.total.clone()
            self.total += x[0]
            return super().forward(x) + earlier

    class Op(Reference):
        def forward(self, x):
            result = super().forward(x)
            self.total += WRONG
            return result
cache_that_starts_as_none:
  error: changes its buffer cache
  spec: {op: "$:Op", reference: "$:Reference", steps: 2}
  code: |
    class Reference(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("cache", None)
        def forward(self, x):
            self.cache = x if self.cache is None else torch.cat([self.cache, x])
            return self.cache.sum(0)

    class Op(Reference): ...
