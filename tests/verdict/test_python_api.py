"""The verdict's parts, as a test written by hand uses them."""

import math
import re
from collections import OrderedDict

import numpy
import pytest
import torch

import tspec

ONES = torch.ones(2)


@pytest.mark.parametrize(
    ("value", "wanted"),
    [
        (3, 3),
        (True, 1),
        (2**70, 2.0**70),
        (math.nan, math.nan),
        (numpy.float16(0.5), 0.5),
        (numpy.arange(3)[::-1], [2, 1, 0]),
        ([], []),
        ([[1, 2.5], (torch.tensor(3), numpy.int8(4))], [[1, 2.5], [3, 4]]),
        (torch.ones(2, dtype=torch.float64, requires_grad=True) * 2, [2, 2]),
        (torch.tensor([1.5, math.nan]).to(torch.float8_e4m3fn), [1.5, math.nan]),
        (torch.eye(2).to_sparse(), [[1, 0], [0, 1]]),
        (torch.tensor([1 + 2j]).conj(), [[1, -2]]),
    ],
)
def test_a_tensor_or_scalar_like_becomes_a_detached_float32_tensor(value, wanted):
    tensor = tspec.process_input_to_tensor(value)
    assert not tensor.requires_grad
    torch.testing.assert_close(tensor, torch.tensor(wanted, dtype=torch.float32), rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("value", ["3", None, {"a": 1}, [1, "a"], [[1], [2, 3]], numpy.array(["a"]), b"1", object()])
def test_anything_else_is_a_type_error(value):
    with pytest.raises(TypeError, match="tensor-or-scalar-like") as caught:
        tspec.process_input_to_tensor(value)
    assert "array" not in str(caught.value)


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        ((ONES, [None, {"a": 1, "b": 2.0}]), [ONES, (None, OrderedDict(b=2.0, a=1))]),
        (torch.ones(3, 2).T.requires_grad_(), torch.ones(2, 3)),
        (torch.tensor(0.1), 0.1),
        (0.1, torch.tensor(0.1, dtype=torch.bfloat16)),
        (torch.tensor(3, dtype=torch.uint16), 3),
        (torch.tensor(3.0).to(torch.float8_e5m2), 3),
        (ONES, numpy.ones(2)),
        (torch.ones(0, 2), torch.ones(0, 2)),
    ],
)
def test_results_that_agree(actual, expected):
    assert tspec.assert_close(actual, expected, "exact") is None


@pytest.mark.parametrize(
    ("actual", "expected", "message"),
    [
        ((ONES,), ONES, "expected tensor-or-scalar-like but was (tensor-or-scalar-like,)"),
        ((ONES, None), (ONES, ONES), "unexpected structure"),
        ({"a": ONES}, {"b": ONES}, "unexpected structure"),
        (ONES[None], ONES, "Output 0 has unexpected shape: expected [2] but was [1, 2]."),
        (torch.ones(0, 2), torch.ones(0, 3), "unexpected shape"),
        (ONES.byte(), ONES, "Output 0 has unexpected scalar type: expected Float but was Byte (float32, uint8)."),
        ((ONES * 2, ONES.half()), (ONES, ONES), "Output 1 has unexpected scalar type"),
        (ONES, ONES.to("meta"), "Output 0 is on an unexpected device: expected meta but was cpu."),
        ({"loss": [1, 2]}, {"loss": [1, 3]}, "Output 'loss'[1]: 1 of 1 elements is off"),
        (torch.tensor(2**24 + 1), numpy.float32(2**24), "is off"),
        (torch.tensor(44, dtype=torch.uint8), 300, "got 44, expected 300"),
        (torch.tensor([True]), torch.tensor([False]), "got True, expected False"),
    ],
)
def test_results_that_differ(actual, expected, message):
    with pytest.raises(AssertionError, match=re.escape(message)):
        tspec.assert_close(actual, expected, "exact")


@pytest.mark.parametrize(
    ("value", "tolerance", "error"),
    [
        (ONES, "auto", ValueError),
        (ONES, {"rtl": 1}, ValueError),
        (ONES, -1, ValueError),
        ((None, []), "exact", ValueError),
        ("text", "exact", TypeError),
    ],
)
def test_a_comparison_that_would_test_nothing_is_refused(value, tolerance, error):
    with pytest.raises(error):
        tspec.assert_close(value, value, tolerance)


def test_the_rank_and_index_checks():
    tensor = torch.ones(2, 3, 0)
    assert [tspec.tensor_has_rank_smaller_or_equal_to(tensor, rank) for rank in (2, 3, 4)] == [False, True, True]
    valid = {(dim, at) for dim in range(-5, 5) for at in range(-5, 5) if tspec.tensor_dim_has_index(tensor, dim, at)}
    assert valid == {(dim, at) for dim, size in [(0, 2), (-3, 2), (1, 3), (-2, 3)] for at in range(-size, size)}
    assert not any(tspec.tensor_dim_has_index(torch.tensor(1), dim, 0) for dim in (0, -1))


@pytest.mark.parametrize("scale", [1e-300, 1, 1e300])
def test_snr_is_the_same_at_any_scale(scale):
    expected = torch.ones(8, dtype=torch.float64) * scale
    tspec.assert_close(expected * 1.01, expected, {"snr_db": 39.9})
    with pytest.raises(AssertionError, match="snr_db is 40,"):
        tspec.assert_close(expected * 1.01, expected, {"snr_db": 40.1})


@pytest.mark.parametrize("number", [2**64, 2**70, -(2**80)])
def test_integers_too_large_for_any_dtype_are_not_rounded_together(number):
    tspec.assert_close(number, number, "exact")
    tspec.assert_close(number + 1, number, {"rtol": 1e-9})
    with pytest.raises(AssertionError):
        tspec.assert_close(number + 1, number, "exact")
