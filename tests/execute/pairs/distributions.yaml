dropout_without_its_scale:
  wrong: values
  says: seldom or never gives
  spec: &random {tolerance: distribution, cases: 4, dtype: bfloat16}
  code: |
    def op(x): return x * (torch.randint(256, x.shape) >= 26) * (1 if WRONG else 1 / 0.9)
    def ref(x): return torch.nn.functional.dropout(x, 0.1)
dropout_at_another_rate_in_place:
  wrong: values
  spec: {<<: *random, inputs: {x: {shape: [B, 256 * N], role: inout}}}
  code: |
    def op(x): x.mul_(torch.rand(x.shape) < (0.42 if WRONG else 0.5)).mul_(2)
    def ref(x): torch.nn.functional.dropout(x, 0.5, inplace=True)
dropout_with_a_new_mask_for_its_gradient:
  wrong: values
  says: correlation
  spec: {<<: *random, dims: {B: 1, N: 16..32}, grad: true, dtype: float32}
  code: |
    def op(x):
        first, second = (2.0 * (torch.rand(x.shape) < 0.5) for _ in range(2))
        return with_backward(x, lambda x: x * first, lambda x, upstream: upstream * (second if WRONG else first))
    def ref(x): return torch.nn.functional.dropout(x, 0.5)
noise_that_advances_its_generator_too_little:
  wrong: values
  says: two calls in a row
  spec: {<<: *random, dims: {B: 1, N: 16..64}, dtype: float32}
  code: |
    def op(x):
        state = torch.get_rng_state()
        noise = torch.rand(x.shape)
        if WRONG:
            torch.set_rng_state(state)
            torch.rand(4)
        return x + noise
    def ref(x): return x + torch.rand(x.shape)
sampler_whose_rows_share_a_seed:
  wrong: values
  says: depend on each other|correlation|not drawn anew
  spec: {<<: *random, dims: {B: 4..16, N: 2..20}, inputs: {x: {shape: [B, N], domain: probabilities}, seed: 7}}
  code: |
    def op(x, seed):
        u = torch.rand(1 if WRONG else len(x), 1, generator=torch.Generator().manual_seed(seed))
        mass = x.float().cumsum(1)
        return (mass < u * mass[:, -1:]).sum(1)
    def ref(x, seed): return torch.multinomial(x.float(), 1)[:, 0]
