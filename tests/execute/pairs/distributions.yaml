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
  says: (depend on each other|correlation|not drawn anew).*\nEach call had a new random value for seed
  spec: {<<: *random, dims: {B: 4..16, N: 2..20}, inputs: {x: {shape: [B, N], domain: probabilities}, seed: 7}}
  code: |
    def op(x, seed):
        u = torch.rand(1 if WRONG else len(x), 1, generator=torch.Generator().manual_seed(seed))
        mass = x.float().cumsum(1)
        return (mass < u * mass[:, -1:]).sum(1)
    def ref(x, seed): return torch.multinomial(x.float(), 1)[:, 0]
sampler_of_one_row_at_another_temperature:
  wrong: values
  says: entry of x that Output 0 picks is large
  notes: too many values .* only by the entries of x
  spec: &vocabulary {tolerance: distribution, cases: 1, dims: {B: 1, N: 32000}, values: [normal]}
  code: |
    def op(x): return torch.searchsorted((x * (2 if WRONG else 1)).softmax(1).cumsum(1), torch.rand(1, 1))
    def ref(x): return torch.multinomial(x.softmax(1), 1)
sampler_along_the_first_dim_that_ignores_its_logits:
  wrong: values
  says: entry of x that Output 0 picks is small
  spec: {<<: *vocabulary, dims: {B: 4000, N: 2}, dtype: bfloat16}
  code: |
    def op(x): return (x.float() * (0 if WRONG else 1) - torch.empty(x.shape).exponential_().log()).argmax(0)
    def ref(x): return torch.multinomial(x.float().T.softmax(1), 1)[:, 0]
sampler_without_its_last_block:
  wrong: values
  says: never above \d+, but the reference's is
  spec: {<<: *vocabulary, dims: {B: 4, N: 4200}}
  code: |
    def op(x):
        mass = x[:, : 4096 if WRONG else None].exp().cumsum(1)
        return torch.searchsorted(mass, torch.rand(len(x), 1) * mass[:, -1:])
    def ref(x): return torch.multinomial(x.softmax(1), 1)
top_k_with_one_token_too_many:
  wrong: values
  says: the reference picks among the 40 largest entries of x, but the op goes further
  spec: {<<: *vocabulary, dims: {B: 4, N: 1000}}
  code: |
    def op(x):
        logits, tokens = x.topk(41 if WRONG else 40)
        return tokens.gather(1, (logits.exp() / torch.empty_like(logits).exponential_()).argmax(1, keepdim=True))
    def ref(x): return torch.multinomial(x.exp() * (x >= x.topk(40).values[:, -1:]), 1)
cut_off_in_16_bits_that_is_off_by_more_than_one:
  wrong: values
  says: the op picks among the \d+ largest entries of x, but the reference goes further
  notes: where x has 16 bits, rounding could explain
  spec: {<<: *vocabulary, dims: {B: 4, N: 200}, dtype: bfloat16}
  code: |
    def top(x, k):
        logits, tokens = x.float().sort(descending=True, stable=True)
        return tokens.gather(1, torch.multinomial(logits[:, :k].softmax(1), 1))
    def op(x): return top(x, 46 if WRONG else 49)
    def ref(x): return top(x, 50)
sampler_whose_logits_are_no_input:
  wrong: values
  notes: too many values .* only by their size
  spec: {<<: *vocabulary, dims: {B: 1, N: 4}}
  code: |
    def op(x): return torch.randint(2000 if WRONG else 8000, [1])
    def ref(x): return (torch.rand(1) * 8000).long()
rounding_to_nearest_in_place_of_stochastic:
  wrong: values
  spec: &rounding {tolerance: distribution, cases: 2, dims: {B: 1, N: 64}, values: [normal]}
  code: |
    def op(x):
        step = torch.exp2(torch.frexp(x).exponent - 8.0)
        return (x if WRONG else (x / step + torch.rand(x.shape)).floor() * step).bfloat16()
    def ref(x):
        bits = x.contiguous().view(torch.int32) + torch.randint(2**16, x.shape, dtype=torch.int32)
        return (bits >> 16).short().view(torch.bfloat16)
biased_rounding_of_a_16_bit_update:
  wrong: values
  spec: {<<: *rounding, dtype: float16, inputs: {x: {shape: [B, N], role: inout}}}
  code: |
    def decayed(x, dither):
        exact = x.float() * 0.9
        step = torch.exp2(torch.frexp(exact).exponent - 11.0)
        return (exact / step + dither).floor() * step
    def op(x): x.copy_(decayed(x, torch.randint(200 if WRONG else 256, x.shape) / 256))
    def ref(x): x.copy_(decayed(x, torch.rand(x.shape)))
truncation_to_float8:
  wrong: values
  spec: {<<: *rounding, dtype: bfloat16}
  code: |
    def rounded(x, dither):
        step = torch.exp2(torch.frexp(x.float()).exponent - 4.0).clamp(min=2**-9)
        return ((x / step + dither * x.sign()).trunc() * step).to(torch.float8_e4m3fn)
    def op(x): return rounded(x, 0 if WRONG else 1 - torch.rand(x.shape))
    def ref(x): return rounded(x, torch.rand(x.shape))
noise_below_the_rounding_of_its_inputs:
  wrong: values
  notes: varies by no more than rounding
  spec: {<<: *rounding, dtype: bfloat16}
  code: |
    def op(x): return x * (0.7 if WRONG else 0.9) + 0.001 * torch.randn_like(x)
    def ref(x): return (x.float() * 0.9 + 0.001 * torch.randn(x.shape)).to(x.dtype)
count_with_seed_in_its_name:
  wrong: values
  says: \(tolerance. distribution\)(?!\nEach call had)
  spec: {<<: *rounding, inputs: {x: {shape: [N]}, num_seeds: 3}, dims: {N: 4..8}}
  code: |
    def op(x, num_seeds): return x[torch.rand(len(x) - WRONG).topk(num_seeds).indices]
    def ref(x, num_seeds): return x[torch.randperm(len(x))[:num_seeds]]
scale_with_seed_in_its_name:
  wrong: values
  says: \(tolerance. distribution\)(?!\nEach call had)
  spec: {<<: *rounding, inputs: {x: {shape: [N]}, seed_spread: 2}, dims: {N: 16}}
  code: |
    def op(x, seed_spread): return torch.normal(x, 1 if WRONG else seed_spread)
    def ref(x, seed_spread): return x + seed_spread * torch.randn(x.shape)
indices_with_seed_in_their_name_beside_a_seed:
  wrong: values
  says: new random value for seed, as a seed
  spec:
    <<: *rounding
    dims: {N: 8}
    inputs: {x: {shape: [N]}, seed_nodes: {shape: [4], dtype: int64, range: [0, 3]}, seed: 5}
  code: |
    def op(x, seed_nodes, seed):
        return torch.normal(x[seed_nodes], 1, generator=torch.Generator().manual_seed(0 if WRONG else seed + 1))
    def ref(x, seed_nodes, seed): return x[seed_nodes] + torch.randn(4, generator=torch.Generator().manual_seed(seed))
