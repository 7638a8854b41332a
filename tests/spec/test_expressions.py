import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tspec.spec.expressions import Expression, ExpressionError

SCOPE = {
    "N": 12,
    "S": (2, 3, 4),
    "dim": -2,
    "sizes": [1, 2],
    "mode": "mean",
    "dtype": "float16",
    "device": "cuda:1",
    "backend": "/abs/lower.py:fn",
    "values": {"special", "normal"},
    "layout": frozenset({"padded"}),
}
SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=300)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-N // 5 + 2 ** 3 % 5 * 1.5", 1.5),
        ("1 < N <= 12 and not N % 8 == 0", True),
        ("min(N, 4) + max(S) + abs(dim) + ceil(N / 5) + floor(sqrt(N))", 16),
        ("[len(S), sum(S), prod(S), S[dim]] + S[:1]", (3, 9, 24, 3, 2)),
        ("N in (4, 12) and sizes == [1, 2] and mode != 'sum'", True),
        ("null if N > 8 else 1 // 0", None),
        ("true or missing", True),
        ("-inf", -math.inf),
        ('dtype == "fp16" and dtype == half and torch.float16 == dtype and "float" in dtype', True),
        ('dtype in [bf16, "Float"] or dtype != "FP16"', False),
        ('device == cuda and device == "cuda:1" and device not in [cpu, "cuda:0"]', True),
        ('backend == "lower.py:fn" and backend != eager', True),
        ('special in values and "strided" not in layout', True),
    ],
)
def test_values(text, value):
    assert repr(Expression(text).evaluate(SCOPE)) == repr(value)


def test_names_are_what_it_looks_up():
    assert Expression("max(N, M) > 1 and dtype == fp16 and true").names == {"N", "M", "dtype"}


@pytest.mark.parametrize(
    "text",
    ["N // 0", "S[7]", "S * 9", "mode % N", "N ** N ** N", "2.0 ** (N * 999)", "missing", "N.real", "(lambda: 1)()"],
)
def test_refusals(text):
    with pytest.raises(ExpressionError):
        Expression(text).evaluate(SCOPE)


def combined(inner):
    operators = st.sampled_from(["+", "-", "*", "/", "//", "%", "<", "==", ">=", "and", "or"])
    return st.builds("({} {} {})".format, inner, operators, inner) | st.builds("max({}, -{})".format, inner, inner)


@SEEDED
@given(st.recursive(st.sampled_from(["N", "dim", "0", "3", "2.5"]), combined, max_leaves=10))
def test_arithmetic_agrees_with_python(text):
    try:
        expected = eval(text, dict(SCOPE))
    except ZeroDivisionError:
        with pytest.raises(ExpressionError, match="zero"):
            Expression(text).evaluate(SCOPE)
    else:
        assert Expression(text).evaluate(SCOPE) == expected


TOKENS = [
    *SCOPE,
    *"()[],:.+-*/%<\"'\\\0",
    "**",
    "==",
    "in",
    "not",
    "if",
    "else",
    "9",
    "1e308",
    "1j",
    "'a'",
    "prod",
    "min",
]


@SEEDED
@given(st.lists(st.sampled_from(TOKENS), max_size=7).map(" ".join) | st.text())
def test_any_text_gives_a_value_or_a_message(text):
    try:
        assert len(repr(Expression(text).evaluate(SCOPE))) < 10_000
    except ExpressionError as error:
        assert str(error).isprintable()
