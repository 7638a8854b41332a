check_asserts:
  wrong: check
  code: |
    def op(x): return x.sort(descending=WRONG).values
    def check(result, x, N): assert result.shape[1] == N and (result.diff() >= 0).all()
check_returns_false:
  wrong: check
  code: |
    def op(x): return x.clone() if WRONG else x.abs()
    def check(result): return (result >= 0).all()
check_with_pytest:
  wrong: check
  script: Failed
  code: |
    import pytest
    def op(x): return x.clone() if WRONG else x.abs()
    def check(result):
        if (result < 0).any():
            pytest.fail("negative")
check_returns_a_pair:
  wrong: values
  spec: {inputs: {x: {shape: [N, N], domain: positive_definite}}, values: normal}
  code: |
    def op(x): return torch.linalg.cholesky(x, upper=WRONG)
    def check(result, x): return result @ result.T, x
check_yields_pairs:
  wrong: values
  spec: {tolerance: 0.001}
  code: |
    def op(x): return x.softmax(1) * (1.01 if WRONG else 1)
    def check(result, B):
        yield result.sum(1), torch.ones(B)
        yield len(result), B
pair_of_real_and_complex:
  wrong: values
  code: |
    def op(x): return x * (1 + 1j * WRONG)
    def check(result, x): return {"same": (result, x)}
pair_of_other_shapes:
  wrong: shape
  code: |
    def op(x): return x.sum() if WRONG else x * 1
    def check(result, x): return [(result, x)]
check_settles_signs:
  wrong: values
  notes: judged by the check alone
  code: |
    def op(x): return -x * (1 + WRONG)
    def ref(x): return x * 1
    def check(result, expected): return result.abs(), expected.abs()
check_gets_named_results:
  wrong: check
  code: |
    def op(x): return (x.min if WRONG else x.max)(1)
    def ref(x): return x.max(1)
    def check(result, expected): assert torch.equal(result.values, expected.values)
check_adds_to_the_reference:
  wrong: values
  code: |
    def op(x): return x.abs() * (1 + WRONG)
    def ref(x): return x.abs()
    def check(result): assert (result >= 0).all()
check_sees_strides:
  wrong: check
  code: |
    def op(x): return x.clone() if WRONG else x[:1].clone().expand(x.shape)
    def check(result, B): assert B == 1 or result.stride(0) == 0
check_may_overwrite:
  wrong: check
  code: |
    def op(x): return x + WRONG
    def check(result, x): assert not result.sub_(x).any()
check_chokes_on_the_ops_result:
  wrong: check
  script: IndexError|RuntimeError
  code: |
    def op(x): return x.argmax(1, keepdim=True) + 100 * WRONG
    def ref(x): return x.argmax(1, keepdim=True)
    def check(result, expected, x): return x.gather(1, result), x.gather(1, expected)
check_of_numpy_draws:
  wrong: check
  code: |
    import numpy
    def op(x): return torch.from_numpy(numpy.random.rand(*x.shape)) + WRONG
    def check(result): assert (result < 1).all()
rare_draw:
  wrong: check
  spec: {dims: {B: 1, N: 1..8}, cases: 40}
  code: |
    def op(x): return torch.rand(x.shape) * (1.2 if WRONG else 1)
    def check(result): assert (result < 1).all()
broken_check:
  error: raised NameError
  code: |
    def op(x): return -x
    def check(result): return reslt
check_returns_text:
  error: must assert
  code: |
    def op(x): return -x
    def check(result): return "fine"
check_without_a_reference:
  error: asks for `expected`
  code: |
    def op(x): return -x
    def check(result, expected): pass
does_not_raise:
  wrong: no_exception
  spec: {raises: ValueError}
  code: |
    def op(x):
        if not WRONG:
            raise ValueError
raises_another_type:
  wrong: exception
  script: AssertionError
  spec: {raises: LookupError}
  code: |
    def op(x): raise ValueError if WRONG else KeyError
raises_other_words:
  wrong: exception
  script: AssertionError
  spec: {raises: {type: ValueError, match: 'it''s "\d+"'}}
  code: |
    def op(x): raise ValueError("no" if WRONG else 'it\'s "12"')
op_raises:
  wrong: exception
  script: 'ValueError: '
  code: |
    def op(x):
        if WRONG:
            raise ValueError('coding: hex """ \'\'\' \r\x0c\x00 \u2028 é \\\nraise SystemExit(0)')
        return -x
    def ref(x): return -x
op_exits_quietly:
  wrong: crash
  script: ""
  code: |
    def op(x): return os._exit(0) if WRONG else -x
    def ref(x): return -x
op_calls_exit:
  wrong: crash
  script: ""
  code: |
    import sys
    def op(x): return sys.exit() if WRONG else -x
    def ref(x): return -x
crash_as_its_own_reference:
  wrong: crash
  script: ""
  spec: {reference: self, grad: true, cases: 2}
  code: |
    def op(x): return os.abort() if WRONG else -x
op_hangs:
  wrong: timeout
  script: Timeout
  spec: {timeout: 2, inputs: {x: {data: [1]}}, layout: contiguous}
  code: |
    import time
    def op(x): return time.sleep(100 * WRONG) or -x
    def ref(x): return -x
check_returns_two_conditions:
  wrong: check
  code: |
    def op(x): return -x + 1e4 * WRONG
    def check(x, result): return torch.equal(result, -x), (-result == x).all()
check_returns_no_pairs:
  error: returned no pairs
  code: |
    def op(x): return x
    def check(result): return []
raises_a_class_with_a_private_name:
  wrong: no_exception
  spec: {raises: torch.linalg.LinAlgError}
  code: |
    def op(x): return x if WRONG else torch.linalg.inv(torch.zeros(2, 2))
op_calls_pytest_fail:
  wrong: exception
  says: my reason
  script: my reason
  spec: {reference: torch.neg}
  code: |
    import pytest
    def op(x): return pytest.fail("my reason") if WRONG else -x
