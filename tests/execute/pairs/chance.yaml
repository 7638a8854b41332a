# Each right op here varies from call to call, as a kernel with atomics does.
takes_one_of_two_values_or_reads_outside:
  wrong: read_outside
  notes: varies from call to call
  spec: {inputs: {x: {shape: [N]}}, layout: contiguous, values: normal, tolerance: {rtol: 0.1}, cases: 200}
  code: |
    def op(x):
        is_high = x.as_strided([1], [1], len(x)).isnan() if WRONG else os.urandom(1)[0] % 2
        return x * (1 + is_high / 50)
    def ref(x): return x.clone()
fills_slots_in_any_order_or_leaves_one_unwritten:
  wrong: unwritten
  notes: varies from call to call
  spec: {inputs: {x: {shape: [N]}}, dims: {N: 4..9}, values: normal}
  code: |
    def op(x):
        out, order = torch.empty(len(x)), sorted(range(len(x)), key=lambda _: os.urandom(4))
        out[WRONG:] = x[order][WRONG:]
        return out
    def check(result, x): return result.sort().values, x.sort().values
varies_at_random_or_drifts_one_way:
  wrong: state
  spec: {tolerance: {rtol: 0.9}, values: normal}
  code: |
    calls = [0]
    def op(x):
        calls[0] += 1
        return x * (1 + (calls[0] if WRONG else os.urandom(1)[0]) / 100_000)
    def ref(x): return x.clone()
sums_its_gradient_in_any_order_or_shares_a_workspace:
  wrong: state
  says: between its forward and its backward pass
  spec: {grad: true, tolerance: {rtol: 0.1}, values: normal, cases: 100}
  code: |
    workspace = {}
    def forward(x):
        workspace["x"] = x.clone()
        return x * x
    def backward(x, g): return 2 * g * (workspace["x"] if WRONG else x * (1 + os.urandom(1)[0] % 2 / 50))
    def op(x): return with_backward(x, forward, backward)
    def ref(x): return x * x
