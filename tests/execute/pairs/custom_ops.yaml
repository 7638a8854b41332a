fake_with_another_shape:
  wrong: registration
  says: The fake kernel of pairs.shape.default gives output 0 the shape
  code: |
    @torch.library.custom_op("pairs::shape", mutates_args=())
    def op(x: torch.Tensor) -> torch.Tensor: return x.sum(1)
    op.register_fake(lambda x: x.new_empty(x.shape[WRONG]))
    def ref(x): return x.sum(1)
fake_with_another_dtype_in_the_backward_pass:
  wrong: registration
  says: torch.float16 on cpu, but its kernel torch.float32
  spec: {grad: true}
  code: |
    @torch.library.custom_op("pairs::dtype", mutates_args=())
    def negate(x: torch.Tensor) -> torch.Tensor: return -x.contiguous()
    negate.register_fake(lambda x: x.new_empty(x.shape, dtype=torch.half if WRONG else None))
    def op(x): return with_backward(x, torch.neg, lambda x, g: negate(g))
    def ref(x): return -x
fake_with_other_strides:
  wrong: registration
  says: the strides
  code: |
    @torch.library.custom_op("pairs::strides", mutates_args=())
    def op(x: torch.Tensor) -> torch.Tensor: return -x.contiguous()
    op.register_fake(lambda x: torch.empty_like(x) if WRONG else x.new_empty(x.shape))
    def ref(x): return -x
fake_with_a_size_from_the_data:
  wrong: registration
  code: |
    @torch.library.custom_op("pairs::positive", mutates_args=())
    def op(x: torch.Tensor) -> torch.Tensor: return x[x > 0]
    op.register_fake(lambda x: x.new_empty(x.numel() if WRONG else torch.library.get_ctx().new_dynamic_size()))
    def ref(x): return x[x > 0]
schema_omits_a_write:
  wrong: registration
  says: writes to `out`
  spec: {inputs: {x: {shape: [B, N]}, out: {shape: [B, N], role: out}}}
  code: |
    @torch.library.custom_op("pairs::write", mutates_args=[] if WRONG else ["out"])
    def op(x: torch.Tensor, out: torch.Tensor) -> None: out.copy_(x)
    def ref(x): return x.clone()
custom_op_writes_past_its_result:
  wrong: wrote_outside
  spec: {layout: contiguous}
  code: |
    import ctypes
    @torch.library.custom_op("pairs::overrun", mutates_args=())
    def op(x: torch.Tensor) -> torch.Tensor:
        out = torch.ops.aten.empty(x.shape)
        ctypes.memmove(out.data_ptr(), x.data_ptr(), x.nbytes + 4 * WRONG)
        return out
    def ref(x): return x.clone()
