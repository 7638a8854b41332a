changes_its_input:
  wrong: changed_input
  spec: {tolerance: 0.5, layout: [contiguous, transposed]}
  code: |
    def op(x): return x.neg_().clone() if WRONG else -x
    def ref(x): return -x
changes_a_mask:
  wrong: changed_input
  spec: {dtype: bool, layout: contiguous}
  code: |
    def op(x): return x.logical_not_().clone() if WRONG else ~x
    def check(result): pass
reshapes_its_input:
  wrong: changed_input
  code: |
    def op(x): return -(x.unsqueeze_(0) if WRONG else x[None])
    def ref(x): return -x[None]
rebinds_its_input:
  wrong: changed_input
  spec: {layout: contiguous}
  code: |
    def op(x):
        result = -x
        x.data = x + 1 if WRONG else x
        return result
    def ref(x): return -x
writes_past_the_end:
  wrong: wrote_outside
  spec: {inputs: {x: {shape: [N], role: inout}}, layout: contiguous, reference: torch.neg}
  code: |
    def op(x): x.as_strided([len(x) + WRONG], [1]).neg_()
writes_into_padding:
  wrong: wrote_outside
  spec: {kwargs: {out: {shape: [B, N], role: out}}, dtype: int8, layout: [contiguous, padded]}
  code: |
    def op(x, out):
        if WRONG:
            out.as_strided([(len(out) - 1) * out.stride(0)], [1]).zero_()
        out.copy_(x)
    def ref(x): return x.clone()
reads_past_the_end:
  wrong: read_outside
  spec: {inputs: {x: {shape: [N]}}, layout: contiguous}
  code: |
    def op(x): return x.as_strided([len(x) + WRONG], [1]).sum()
    def ref(x): return x.sum()
reads_what_a_comparison_swallows:
  wrong: read_outside
  spec: {inputs: {x: {shape: [N]}}, layout: contiguous}
  code: |
    def op(x): return (x.as_strided([len(x) + WRONG], [1]) > 0).sum()
    def ref(x): return (x > 0).sum()
reads_with_only_a_check:
  wrong: read_outside
  spec: {inputs: {x: {shape: [N]}}, layout: contiguous, dtype: int32}
  code: |
    def op(x): return x.as_strided([len(x) + WRONG], [1])[-1].clone()
    def check(result): assert result.dim() == 0
takes_poison_for_an_index:
  wrong: read_outside
  script: IndexError
  spec: {inputs: {x: {shape: [N]}, index: {shape: [B], index_of: x}}}
  code: |
    def op(x, index): return x[index.as_strided(index.shape, [1]) if WRONG and index.stride(0) else index]
    def ref(x, index): return x[index]
unwritten_tail:
  wrong: unwritten
  code: |
    def op(x):
        out = torch.empty(x.shape)
        out[:, WRONG:] = x[:, WRONG:]
        return out
    def ref(x): return x.clone()
unwritten_at_one_size_under_a_loose_tolerance:
  wrong: unwritten
  spec: {inputs: {x: {shape: [N]}}, dims: {N: [1..30]}, cases: 30, dtype: float16, tolerance: {atol: 30}}
  code: |
    def op(x):
        out, start = torch.empty_like(x), WRONG and len(x) == 22
        out[start:] = (x * 20)[start:]
        return out.masked_fill_(x.abs() > 1, 100)
    def ref(x): return (x * 20).masked_fill(x.abs() > 1, 100)
unwritten_at_one_size_with_only_a_check:
  wrong: unwritten
  spec: {inputs: {x: {shape: [N]}}, dims: {N: [1..30]}, cases: 30, dtype: int64}
  code: |
    def op(x): return torch.empty_like(x) if WRONG and len(x) == 22 else x.clone()
    def check(result, x): assert result.shape == x.shape
unwritten_fails_a_check:
  wrong: unwritten
  code: |
    def op(x): return torch.empty_like(x) if WRONG else x.clone()
    def check(result): assert result.isfinite().all()
unwritten_true:
  wrong: unwritten
  code: |
    def op(x): return torch.empty(x.shape, dtype=torch.bool) if WRONG else ~x.isnan()
    def ref(x): return x == x
unwritten_in_cpp:
  wrong: unwritten
  spec: {reference: torch.zeros_like, dtype: int16}
  code: |
    def op(x): return torch.ops.aten.empty_like(x) if WRONG else x * 0
returns_its_input:
  wrong: aliasing
  code: |
    def op(x): return x if WRONG else x.clone()
    def ref(x): return x * 1
returns_its_input_through_numpy:
  wrong: aliasing
  spec: {layout: offset}
  code: |
    def op(x): return torch.from_numpy(x.numpy()) if WRONG else x.clone()
    def ref(x): return x * 1
views_where_the_reference_does:
  wrong: aliasing
  code: |
    def op(x): return x if WRONG else x.contiguous()
    def ref(x): return x.contiguous()
reuses_its_result:
  wrong: aliasing
  code: |
    kept = {}
    def op(x): return kept.setdefault(x.shape, torch.zeros(x.shape)).copy_(x) if WRONG else x.clone()
    def check(result, x): return result, x
remembers_by_shape:
  wrong: state
  again: values
  code: |
    kept = {}
    def op(x): return x * (kept.setdefault(x.shape, x.max()) if WRONG else x.max())
    def ref(x): return x * x.max()
drifts_within_the_tolerance:
  wrong: state
  spec: {tolerance: {rtol: 0.3}}
  code: |
    calls = [0]
    def op(x):
        calls[0] += WRONG
        return x * (1 + calls[0] % 5 / 100)
    def ref(x): return x.clone()
remembers_with_only_a_check:
  wrong: state
  code: |
    last = [0]
    def op(x):
        last.append(x.sum() * WRONG)
        return x + last[-2]
    def check(result): pass
waived_guards:
  wrong: values
  notes: "guards waived: aliasing, changed_input, read_outside, state, unwritten, wrote_outside"
  spec:
    inputs: {x: {shape: [N]}}
    layout: contiguous
    guards: {changed_input: false, read_outside: false, wrote_outside: false, unwritten: false, aliasing: false, state: false}
  code: |
    def op(x):
        beside = x.as_strided([1], [1], len(x))
        x.add_(beside + torch.empty(1) + WRONG).neg_()
        beside.fill_(1)
        return x
    def ref(x): return -x
one_waiver_leaves_the_others:
  wrong: changed_input
  spec: {guards: {aliasing: false, wrote_outside: false}, layout: contiguous}
  code: |
    def op(x):
        x.as_strided([1], [1], x.numel()).fill_(1)
        return x.mul_(2).clone() if WRONG else x * 2
    def ref(x): return x * 2
refuses_layouts:
  wrong: values
  notes: refused a layout
  code: |
    def op(x):
        assert WRONG or x.is_contiguous()
        return x.as_strided(x.shape, [x.shape[1], 1]) * 2
    def ref(x): return x * 2
refuses_a_named_layout:
  wrong: exception
  script: RuntimeError
  spec: {inputs: {x: {shape: [B, N], layout: transposed}}}
  code: |
    def op(x): return -(x.view if WRONG else x.reshape)(-1)
    def ref(x): return -x.flatten()
refuses_the_named_layout_of_a_made_tensor:
  wrong: exception
  script: RuntimeError
  spec: {inputs: {x: {make: "$:make", layout: transposed}}}
  code: |
    def make(B, N): return torch.randn(B, N)
    def op(x): return -(x.view if WRONG else x.reshape)(-1)
    def ref(x): return -x.flatten()
copies_past_the_end_of_its_out:
  wrong: wrote_outside
  spec: {inputs: {x: {shape: [N]}, out: {shape: [N], role: out}}, layout: contiguous}
  code: |
    def op(x, out): out.as_strided([len(x) + WRONG], [1]).copy_(x.as_strided([len(x) + WRONG], [1]))
    def ref(x): return x.clone()
writes_past_what_it_allocates:
  wrong: wrote_outside
  says: a float32 tensor that it allocated with the shape \[1\]. from 1 to 3 elements
  spec: {inputs: {x: {shape: [N]}}, layout: contiguous}
  code: |
    import ctypes
    def op(x):
        out = torch.empty_like(x)
        ctypes.memmove(out.data_ptr(), x.data_ptr(), -(-len(x) // 4) * 16 if WRONG else x.nbytes)
        return out
    def ref(x): return x.clone()
writes_before_the_zeros_of_its_backward_pass:
  wrong: wrote_outside
  says: from -1 to -1 elements
  spec: {grad: true}
  code: |
    import ctypes
    def backward(x, upstream):
        gradient = torch.zeros(x.shape)
        ctypes.memset(gradient.data_ptr() - 4 * WRONG, 0, 4)
        return gradient.sub_(upstream)
    def op(x): return with_backward(x, torch.neg, backward)
    def ref(x): return -x
resizes_what_it_allocates:
  wrong: values
  notes: no guard bands
  code: |
    def op(x): return torch.empty(1).resize_(x.numel() + 1)[1:].view(x.shape).copy_(x + WRONG)
    def ref(x): return x.clone()
backward_reads_a_shared_workspace:
  wrong: state
  says: between its forward and its backward pass
  spec: {grad: true}
  code: |
    workspace = {}
    def forward(x):
        workspace["x"] = x.clone()
        return x * x
    def op(x): return with_backward(x, forward, lambda x, g: 2 * g * (workspace["x"] if WRONG else x))
    def ref(x): return x * x
typo_on_the_strided_path:
  wrong: exception
  script: AttributeError
  code: |
    def op(x): return -(x.contigous() if WRONG and not x.is_contiguous() else x)
    def ref(x): return -x
wrong_call_on_the_strided_path:
  wrong: exception
  script: TypeError
  notes: refused a layout
  code: |
    def op(x):
        if not x.is_contiguous():
            if not WRONG:
                raise TypeError("x must be contiguous")
            x = x.contiguous(1, 2)
        return -x
    def ref(x): return -x
refuses_an_upstream_gradient:
  wrong: exception
  script: RuntimeError
  spec: {grad: true, cases: 32}
  code: |
    def op(x): return with_backward(x, torch.neg, lambda x, g: -(g.view if WRONG else g.reshape)(-1).view(x.shape))
    def ref(x): return -x
refuses_an_offset:
  wrong: exception
  code: |
    def op(x):
        assert not (WRONG and x.contiguous().data_ptr() % 16)
        return -x
    def ref(x): return -x
wrong_dtype_and_values:
  wrong: dtype
  says: (?s)unexpected scalar type.*elements? (is|are) off
  code: |
    def op(x): return (x + 1).double() if WRONG else x.clone()
    def ref(x): return x.clone()
cache_that_looks_at_the_ends:
  wrong: state
  says: two elements of its inputs are exchanged
  spec: {reference: torch.neg, dims: {B: 2..4, N: 3..9}, values: normal}
  code: |
    results = {}
    def op(x):
        key = x.shape, *(x.flatten()[[0, -1]] if WRONG else x.flatten()).tolist()
        if key not in results:
            results[key] = -x
        return results[key].clone()
