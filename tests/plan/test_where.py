"""A `where` that random draws rarely satisfy still works, and one that none can is an error."""

import pytest

from planning import bindings, load, plan
from tspec.plan.errors import PlanError

INPUTS = "inputs: {x: {shape: [2]}}\n"


@pytest.mark.parametrize(
    ("dims", "where", "different"),
    [
        ("N: 1..4096", "N % 1009 == 7", 4),
        ("N: 1..200000", "N % 65537 == 12345", 3),
        ("N: 1..1000000000", "N == 777777777", 1),
        ("N: 1..1000000000", "N > 999999990", 2),
        ("M: 2..4096, N: 2..4096", "M * N == 71 * 83", 1),
        ("M: 1..100000, N: 1..100000", "N == 3 * M + 1", 8),
        ("A: 1..999, B: 1..999, C: 1..999", "A + B + C == 1000 and A < B < C", 8),
        ("A: 1..4096, B: 1..4096, C: 1..4096", "A == B == C", 8),
        ("A: 1..512, B: 1..512, C: 1..512", "A % 64 == 0 and B % A == 0 and C % 37 == 0 and C > B", 5),
        ("H: 1..64, D: 1..128, E: 500..1024", "H * D == E and D % 8 == 0", 5),
        ("C: 0..64, G: 0..8", "C % G == 0", 8),
        ("S: {rank: 1..4, size: 1..8}", "prod(S) == 24", 4),
        ("S: {rank: 0..4, size: 1..32}", "S[-1] == S[-2]", 8),
    ],
)
def test_a_rare_rule_holds_in_every_case(dims, where, different):
    text = f"{INPUTS}dims: {{{dims}}}\nwhere: {where}\ncases: 24"
    (rule,), planned = load(text).variants[0].where, plan(text)
    assert len(planned) == 24
    assert all(rule.evaluate(case.dims) for case in planned)
    assert len({tuple(case.dims.values()) for case in planned}) >= different


def test_a_rule_may_rule_out_listed_combinations_and_dtypes():
    planned = plan("""
        dims: {H: [1, 2, 3, 4, 6], G: [1, 2, 3, 4], N: 1..4096}
        inputs: {x: {shape: [H, G, N]}, k: {one_of: [1, 5]}}
        dtype: [float32, float16]
        where: [H % G == 0, N >= k, k == 1 or H > 1, dtype != fp16 or G == 1]
    """)
    assert {(case.dims["H"], case.dims["G"]) for case in planned} == {
        (h, g) for h in (1, 2, 3, 4, 6) for g in (1, 2, 3, 4) if h % g == 0
    }
    assert {case.dims["G"] for case in planned if case.dtype == "float16"} == {1}
    assert {case.picks["k?"] for case in planned if case.dims["H"] == 1} == {0}


def test_a_rule_holds_for_computed_arguments_and_for_the_dims_of_broadcast_tensors():
    found = bindings("""
        dims: {N: 1..500}
        inputs: {x: {shape: [N, 2, 3], broadcast: true}, a: {dim_of: x}, b: {dim_of: x}, half: {expr: N // 2}}
        where: [a != b, half % 50 == 0]
        cases: 100
    """)
    assert all(each["a"] != each["b"] and each["half"] % 50 == 0 for each in found)


@pytest.mark.parametrize(
    "keys",
    [
        "dims: {N: 1..7}\nwhere: N % 8 == 0",
        "dims: {N: [1, 2], M: 1..4096}\nwhere: N > 2",
        "dims: {N: 1..9, M: 1..9}\nwhere: [N > M, M > N]",
        "dims: {S: {rank: 0..2, size: 1..3}}\nwhere: len(S) == 3",
    ],
)
def test_a_rule_that_cannot_hold_is_an_error(keys):
    with pytest.raises(PlanError, match="no dims that satisfy `where`"):
        plan(INPUTS + keys)
