"""The chance that the test of distributions reports is no smaller than the true one."""

import itertools
import math

import pytest
import torch

from tspec.checks._statistics import Watched, _chance_of_excess, _test_of_extremes, strongest_difference, watched_part

X = torch.linspace(-3, 3, 48).reshape(4, 12)
# Two ways to draw from one distribution, which round differently.
ALIKE = {
    "dropout": (lambda: X.bfloat16() * (torch.rand(4, 12) < 0.9) / 0.9, lambda: torch.dropout(X, 0.1, True)),
    "whole_rows": (lambda: X * (torch.rand(4, 1) < 0.5) * 2, lambda: torch.feature_dropout(X[None], 0.5, True)),
    "coarse_noise": (lambda: (X + 99).bfloat16() + torch.randn(4, 12).bfloat16(), lambda: torch.normal(X + 99, 1)),
    "tokens": (lambda: (X - torch.empty(4, 12).exponential_().log()).argmax(1), lambda: X.softmax(1).multinomial(1)),
}


def test_the_chance_of_a_lead_is_the_share_of_the_orders_that_have_it():
    values = torch.arange(10.0)
    splits = [(list(own), sorted(set(range(10)) - set(own))) for own in itertools.combinations(range(10), 5)]
    chances = [_chance_of_excess(values[own], values[others]) for own, others in splits]
    for chance in set(chances):
        assert chance == pytest.approx(sum(other <= chance for other in chances) / math.comb(10, 5))


def test_the_chance_of_extremes_is_the_share_of_the_orders_that_have_them():
    chances = []
    for own in itertools.combinations(range(10), 5):
        is_past = torch.tensor(own)[:, None] > max(set(range(10)) - set(own))
        chances.append(_test_of_extremes("", is_past).chance)
    assert len(set(chances)) == 6
    for chance in set(chances):
        assert chance == pytest.approx(sum(other <= chance for other in chances) / math.comb(10, 5))


@pytest.mark.parametrize("name", ALIKE)
def test_draws_of_one_distribution_stay_far_from_failing(name):
    torch.manual_seed(0)
    draws = [lambda draw=draw: [watched_part(draw())] for draw in ALIKE[name]]
    output = Watched(0, source="x", choices=X) if name == "tokens" else Watched(2**-6)
    assert max(strongest_difference(*draws, {"Output 0": output}).weight for _ in range(10)) < 0.4


def test_the_picks_from_an_input_too_large_to_hold_are_judged():
    torch.manual_seed(0)
    logits = torch.randn(40, 2**16)
    likeliest = logits.topk(51).indices

    def among_the_top(count):
        return lambda: [watched_part(likeliest.gather(1, torch.randint(count, (40, 2))))]

    outputs = {"Output 0": Watched(0, source="logits", choices=logits)}
    assert strongest_difference(among_the_top(50), among_the_top(50), outputs).weight < 0.4
    found = strongest_difference(among_the_top(51), among_the_top(50), outputs)
    assert found.weight > 1
    assert "among the 50 largest entries of logits" in found.words
