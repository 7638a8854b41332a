import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tspec.engine.keywords import Keywords, literally

IDS = ["add[float16-cpu-N:3]", "add[float32-cpu-N:33]", "sum (old)[float16-cpu]", "xor[int8-cpu]", "a or b[int8-cpu]"]


@pytest.mark.parametrize(
    ("text", "chosen"),
    [
        ("float16", [0, 2]),
        ("add[float16-cpu-N:3]", [0]),
        ("not float16", [1, 3, 4]),
        ("add and not N:33", [0]),
        ("xor or add and float32", [1, 3]),
        ("(xor or add) and not(float32)", [0, 3]),
        ("not not xor", [3]),
        ("sum (old)", [2]),
        ('"a or b" and int8', [4]),
        ("or", [3, 4]),
    ],
)
def test_an_expression_selects(text, chosen):
    assert [place for place, case_id in enumerate(IDS) if Keywords(text).matches(case_id)] == chosen


@pytest.mark.parametrize("text", ["add and", "(add", "add) or sum", "not", "(" * 2000])
def test_a_broken_expression_says_so(text):
    assert "is not an expression" in Keywords(text).mistake


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(["a", " ", "or", "not", "and", "(", ")", '"', "[x]"]), min_size=1).map("".join))
def test_a_printed_id_selects_only_itself(name):
    keywords = Keywords(literally(f"{name}[cpu]"))
    assert keywords.matches(f"{name}[cpu]") and not keywords.matches("a[cuda]")
