inference_kernel_drops_a_term:
  wrong: no_grad
  says: (?s)its no_grad path.*Output 0
  spec: {grad: true}
  code: |
    def op(x): return ref(x) if torch.is_grad_enabled() else x.square() + (0 if WRONG else x)
    def ref(x): return x * (x + 1)
inference_kernel_is_wrong_at_one_size:
  wrong: no_grad
  spec: {grad: true, inputs: {x: {shape: [N]}}, dims: {N: [1..30]}, cases: 30, values: normal}
  code: |
    def op(x): return x * (3 if WRONG and len(x) == 22 and not x.requires_grad else 2)
    def ref(x): return x * 2
inference_kernel_raises:
  wrong: no_grad
  script: NameError
  spec: {grad: true}
  code: |
    def op(x): return missing(x) if WRONG and not x.requires_grad else -x
    def ref(x): return -x
inference_kernel_works_in_place:
  wrong: no_grad
  says: changed .* of its input x
  spec: {grad: true, layout: contiguous}
  code: |
    def op(x): return x.neg_().clone() if WRONG and not x.requires_grad else -x
    def ref(x): return -x
frozen_module_forgets_its_bias:
  wrong: no_grad
  spec: {grad: true, op: "$:Op", reference: "$:Ref", init: {width: N}}
  code: |
    class Ref(torch.nn.Module):
        def __init__(self, width):
            super().__init__()
            self.bias = torch.nn.Parameter(torch.ones(width))
        def forward(self, x): return x + self.bias
    class Op(Ref):
        def forward(self, x): return x + 0 if WRONG and not self.bias.requires_grad else x + self.bias
inference_kernel_refuses_layouts:
  wrong: no_grad
  notes: no_grad path was not checked on the layouts that it refuses
  spec: {grad: true}
  code: |
    def op(x):
        assert x.requires_grad or x.is_contiguous()
        return x * (3 if WRONG and not x.requires_grad else 2)
    def ref(x): return x * 2
reference_differs_under_no_grad_at_some_sizes:
  wrong: no_grad
  notes: no_grad path was not checked where the reference itself gives another result
  spec: {grad: true}
  code: |
    def op(x): return x * (2 if x.requires_grad or (len(x) < 3 and not WRONG) else 5)
    def ref(x): return x * (2 if x.requires_grad or len(x) < 3 else 3)
reference_raises_under_no_grad:
  wrong: values
  notes: no_grad path was not checked where the reference
  spec: {grad: true}
  code: |
    def op(x): return ref(x) + WRONG
    def ref(x): return torch.autograd.grad(x.sin().sum(), x, create_graph=True)[0]
draws_otherwise_under_no_grad:
  wrong: values
  notes: no_grad path was not checked for a random op
  spec: {grad: true, layout: contiguous}
  code: |
    def op(x): return ref(x) + WRONG if x.requires_grad else x * (1 - torch.rand(x.shape))
    def ref(x): return x * torch.rand(x.shape)
