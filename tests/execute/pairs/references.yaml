plain_reference:
  wrong: values
  code: |
    def op(x): return x * (2.01 if WRONG else 2)
    def ref(x): return x + x
dotted_reference:
  wrong: values
  spec: {reference: torch.nn.functional.relu}
  code: |
    def op(x): return x.abs() if WRONG else x.clamp(min=0)
aten_reference:
  wrong: values
  spec: {reference: torch.ops.aten.neg.default, dtype: int32}
  code: |
    def op(x): return (-x.float()).int() if WRONG else -x
self_in_float64:
  wrong: values
  says: op itself, in float64
  spec: {reference: self}
  code: |
    def op(x): return x.exp() - 1 if WRONG else x.expm1()
long_form:
  wrong: values
  spec:
    inputs: {x: {shape: [B, N]}, block: 4}
    kwargs: {scale: 0.5}
    dtype: float16
    reference: {op: "$:ref", device: same, dtype: float64, takes: [x, scale]}
  code: |
    def op(x, block, scale): return x * (1 if WRONG else scale)
    def ref(x, scale): return x * scale
reference_dtype_is_not_expected:
  wrong: dtype
  says: expected Half but was Double
  spec: {dtype: float16, reference: {op: "$:ref", dtype: float64}}
  code: |
    def op(x): return x.double().sin() if WRONG else x.sin()
    def ref(x): return x.sin()
reference_takes_a_let:
  wrong: values
  spec: {let: {scale: 3}, reference: {op: "$:ref", takes: [x, scale, N]}}
  code: |
    def op(x): return x * 3 + (0 if WRONG else x.shape[1])
    def ref(x, scale, N): return x * scale + N
numpy_reference:
  wrong: values
  code: |
    import numpy
    def op(x): return x[:, 1:].sum(1) if WRONG else x.sum(1)
    def ref(x): return numpy.asarray(x, dtype=float).sum(1)
numpy_reference_fixes_its_dtype:
  wrong: dtype
  code: |
    def op(x): return -x.double() if WRONG else -x
    def ref(x): return -x.numpy()
scalar_reference:
  wrong: values
  code: |
    def op(x): return x.max() if WRONG else x.min()
    def ref(x): return min(x.flatten().tolist())
scalar_result:
  wrong: values
  code: |
    def op(x): return int((x >= 0).sum() if WRONG else (x > 0).sum()), x.numel() > 3
    def ref(x): return (x > 0).sum(), x.numel() > 3
float32_stands_in:
  wrong: values
  spec: {dtype: bfloat16}
  code: |
    def op(x): return torch.fft.fft(x.float(), norm="ortho" if WRONG else None).real.bfloat16()
    def ref(x): return torch.fft.fft(x).real
stand_in_fixes_the_dtype:
  wrong: dtype
  spec: {dtype: bfloat16}
  code: |
    def op(x): return torch.fft.fft(x.float()).real.to(torch.float32 if WRONG else x.dtype)
    def ref(x): return torch.fft.fft(x).real
integers_without_a_kernel:
  wrong: values
  spec: {dtype: uint16, reference: torch.neg}
  code: |
    def op(x): return (-x.int() + WRONG).to(x.dtype)
shared_random_state:
  wrong: values
  spec: {inputs: {x: {shape: [B, N]}, p: 0.5}, layout: contiguous}
  code: |
    def op(x, p): return x * (torch.rand(x.shape) > p) / (1 if WRONG else 1 - p)
    def ref(x, p): return torch.where(torch.rand(x.shape) > p, x / (1 - p), 0)
zero_divisors_are_skipped:
  wrong: values
  spec: {inputs: {x: {shape: [N]}, y: {shape: [N]}}, dtype: int32, reference: torch.floor_divide}
  code: |
    import os
    def op(x, y):
        if not y.all():
            os.abort()
        return torch.div(x, y, rounding_mode="trunc" if WRONG else "floor")
only_nan_is_skipped:
  wrong: values
  spec: {reference: torch.sqrt}
  code: |
    def op(x): return torch.zeros_like(x) if (x < 0).all() else x ** (0.6 if WRONG else 0.5)
nan_of_literal_data_is_meant:
  wrong: values
  spec: {reference: torch.sqrt, inputs: {x: {data: [-1, -2]}}}
  code: |
    def op(x): return (x.abs() if WRONG else x).sqrt()
special_values:
  wrong: values
  spec: {reference: torch.relu, values: special, dtype: float16}
  code: |
    def op(x): return torch.where(x > 0, x, 0) if WRONG else x.clamp(min=0)
complex_values:
  wrong: values
  spec: {reference: torch.conj_physical, values: special, dtype: complex64}
  code: |
    def op(x): return x.clone() if WRONG else x.conj().clone()
float8_values:
  wrong: values
  spec: {dtype: float8_e4m3fn}
  code: |
    def op(x): return (x.float() * (0.5 if WRONG else -1)).to(x.dtype)
    def ref(x): return (-x.float()).to(x.dtype)
large_tensors_are_stored:
  wrong: values
  spec: {dims: {B: 3, N: 300}, layout: transposed}
  code: |
    def op(x): return x.cumsum(1) + WRONG
    def ref(x): return x.cumsum(1)
made_objects:
  wrong: values
  spec: {inputs: {"x, y": {make: "$:two"}, settings: {make: "$:Settings", with: {scale: 3}}}}
  code: |
    class Settings:
        def __init__(self, scale): self.scale = scale
    def two(N, generator): return torch.randn(N, generator=generator), torch.arange(N)
    def op(x, y, settings): return x * (1 if WRONG else settings.scale) + y
    def ref(x, y, settings): return y + x * settings.scale
lists_and_repeats:
  wrong: values
  spec: {inputs: {xs: [{shape: [N]}, {shape: [B]}], x: {shape: [N]}, y: {same_as: x}}}
  code: |
    def op(xs, x, y):
        assert x is y
        return torch.cat([*xs[:: -1 if WRONG else 1], x])
    def ref(xs, x, y): return torch.cat([*xs, y])
ulps:
  wrong: values
  spec: {tolerance: {ulps: 2}}
  code: |
    def op(x): return x * (1 + (1e-6 if WRONG else 1e-7))
    def ref(x): return x.clone()
whole_tensor_metrics:
  wrong: values
  spec: {tolerance: {l1: 0.5, mse: 0.001, snr_db: 40}}
  code: |
    def op(x): return x * (1.02 if WRONG else 1.0001)
    def ref(x): return x.clone()
shrunk_to_what_zeros_would_pass:
  wrong: values
  spec: {tolerance: {atol: 0.1}}
  code: |
    def op(x): return torch.where((x.abs() < 0.05) & WRONG, torch.nan, x)
    def ref(x): return x.clone()
reference_always_raises:
  error: The reference raised ZeroDivisionError
  code: |
    def op(x): return x
    def ref(x): return 1 / 0
always_nan:
  error: every case lies outside
  code: |
    def op(x): return x * torch.nan
    def ref(x): return (x * torch.nan).numpy()
nothing_to_compare:
  error: Nothing was tested
  code: |
    def op(x): pass
    def ref(x): pass
only_opaque_objects:
  error: Nothing was tested
  code: |
    def op(x): return object()
    def ref(x): return object()
tolerance_passes_zeros:
  error: all zeros
  spec: {tolerance: {atol: 1000}}
  code: |
    def op(x): return x.sin()
    def ref(x): return x.sin()
no_such_function:
  error: Did you mean `op`
  spec: {op: "$:opp", reference: self}
  code: |
    def op(x): return x
file_exits_on_import:
  error: does not import
  code: |
    def ref(x): return x
    raise SystemExit(0)
draws_in_the_order_of_memory:
  wrong: values
  notes: draws random numbers
  spec: {dims: {B: 2..4, N: 2..9}, layout: [contiguous, transposed], cases: 24}
  code: |
    def op(x): return torch.nn.functional.dropout(x, 0.5) * (1 + WRONG)
    def ref(x): return torch.nn.functional.dropout(x, 0.5)
made_objects_that_hold_random_data:
  wrong: values
  spec: {inputs: {x: {shape: [N]}, layer: {make: "$:Layer"}}}
  code: |
    class Layer:
        def __init__(self, N, generator): self.scale, self.bias = torch.randn(N, generator=generator), torch.randn(N)
    def op(x, layer): return x * layer.scale + layer.bias * (1 + WRONG * (layer.bias > 1))
    def ref(x, layer): return layer.bias + x * layer.scale
convolution_of_one_tap_by_fft:
  wrong: values
  spec: {dims: {N: 64..512}, inputs: {x: {shape: [1, 1, N]}, tap: {shape: [1, 1, 1]}}, reference: torch.conv1d}
  code: |
    def op(x, tap): return torch.fft.irfft(torch.fft.rfft(x) * tap, x.shape[-1]) * (1 + 1e-3 * WRONG)
float8_at_a_jump_behind_numpy:
  wrong: values
  spec: {inputs: {x: {data: [-1.4499598]}, scale: {data: 0.3999889}}, dims: {}, layout: contiguous}
  code: |
    import numpy
    def op(x, scale): return (x / scale + WRONG).to(torch.float8_e4m3fn)
    def ref(x, scale):
        quotient = x.numpy().astype("float64") / scale.numpy().astype("float64")
        return torch.from_numpy(numpy.rint(quotient * 4) / 4).to(torch.float8_e4m3fn)
