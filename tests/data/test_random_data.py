"""The getters have the parameters, shapes and dtypes of torcheval's."""

import inspect
import itertools

import pytest
import torch
from torcheval.utils import random_data as theirs

from tspec import random_data as ours

GETTERS = [f"get_rand_data_{kind}" for kind in ("binary", "multiclass", "multilabel", "binned_binary")]


def sizes_for(name, *sizes):
    return (*sizes, 6) if "binned" in name else sizes


@pytest.mark.parametrize("name", GETTERS)
def test_a_getter_is_like_torchevals(name):
    own, other = getattr(ours, name), getattr(theirs, name)
    assert list(inspect.signature(own).parameters) == [*inspect.signature(other).parameters, "generator"]
    torch.manual_seed(0)
    for sizes, device in itertools.product(itertools.product((1, 2), (1, 3), (0, 1, 5)), (None, torch.device("meta"))):
        got, wanted = (getter(*sizes_for(name, *sizes), device=device) for getter in (own, other))
        assert [(t.shape, t.dtype, t.device) for t in got] == [(t.shape, t.dtype, t.device) for t in wanted]


@pytest.mark.parametrize("name", GETTERS)
def test_a_generator_settles_the_values(name):
    first, again, other = (
        getattr(ours, name)(*sizes_for(name, 2, 3, 50), generator=torch.Generator().manual_seed(seed))
        for seed in (1, 1, 2)
    )
    assert all(map(torch.equal, first, again)) and not any(map(torch.equal, first, other))
    assert 0 <= first[0].min() < first[0].max() < 1
    assert first[1].unique().tolist() == ([0, 1, 2] if "multiclass" in name else [0, 1])


@pytest.mark.parametrize("bins", [2, 3, 5000])
def test_thresholds_rise_from_0_to_1(bins):
    thresholds = ours.get_rand_data_binned_binary(1, 1, 4, bins)[2]
    assert (len(thresholds), thresholds[0], thresholds[-1]) == (bins, 0, 1)
    assert (thresholds.diff() > 0).all()
