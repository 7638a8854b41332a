"""Tells whether an op and its reference draw from one distribution. Saved scripts hold a copy of all but the imports.

Each test reduces a call to one number, such as the share of its elements that lie above their usual value. Calls are
independent, so the op's numbers and the reference's can be compared by Smirnov's one-sided test. Its chance of a false
alarm is known exactly, whatever the distribution and however the elements of one call depend on each other. Whatever a
test first has to find out, such as an element's usual values or the suspect elements, it takes from other calls than
those that it judges.

An op may round otherwise than its reference. So a value counts against the op only if it is a margin past where the
same value would count for the reference.
"""

import math
from collections.abc import Callable, Iterator, Mapping

import torch
from torch import Tensor

# A case makes under 100 tests of an output, so a run of 100,000 outputs has a false alarm less than once in a million.
_SIGNIFICANT = 1e-13
_SUSPECT = 2e-3  # a smaller chance is tested again, with more calls
_CALLS = (96, 384, 1536)
_PILOT = 32  # further calls, which show each element's usual values
_LEVELS = (1, 8, 16, 26)  # so many of the pilot's values
_MOST_WATCHED = 1 << 14  # elements of one output
_MOST_HELD = 1 << 21  # elements of all the calls of one round
_MOST_FOR_TWINS = 256  # elements
# Smaller differences pass. Kernels draw with as few as 8 bits, which moves a probability by up to 0.4%.
_LEAST_SHARE, _LEAST_CORRELATION = 0.01, 0.05
_FAR_OUT = 1e150


def watched_part(output: object) -> Tensor:
    """As a float64 vector. Of a large output, the first and the last columns of its first and last rows."""
    values = torch.as_tensor(output).detach()
    rows = values.reshape(-1, values.shape[-1] if values.dim() and values.numel() else 1)
    height = min(len(rows), max(4, _MOST_WATCHED // rows.shape[1]))
    for dim, kept in enumerate((height, _MOST_WATCHED // max(height, 1))):
        if rows.shape[dim] > kept:
            rows = torch.cat([rows.narrow(dim, 0, kept // 2), rows.narrow(dim, -(kept // 2), kept // 2)], dim)
    rows = rows.cpu()
    numbers = torch.view_as_real(rows.to(torch.complex128)) if rows.is_complex() else rows.to(torch.float64, copy=True)
    return numbers.flatten().nan_to_num(2 * _FAR_OUT, _FAR_OUT, -_FAR_OUT)


def rounds_of_calls(elements: int) -> list[int]:
    return [_PILOT + calls for calls in _CALLS if calls == _CALLS[0] or calls * elements <= _MOST_HELD]


def strongest_difference(
    draw_op: Callable[[], list[Tensor]], draw_reference: Callable[[], list[Tensor]], slacks: Mapping[str, float]
) -> tuple[float, str]:
    """The weight of the evidence, which is above 1 for a sure difference, and that difference in words.

    A draw gives the watched part of each output. `slacks` has the relative error that rounding explains, by its label.
    """
    chance, words, rounds = 1.0, "", rounds_of_calls(0)
    while rounds:
        calls = rounds.pop(0)
        own, theirs = (
            [torch.stack(output) for output in zip(*(draw() for _ in range(calls)), strict=True)]
            for draw in (draw_op, draw_reference)
        )
        found = list(_tests(own, theirs, slacks))
        chance, words = next((test for test in found if test[0] < _SIGNIFICANT), min(found))
        rounds = [more for more in rounds_of_calls(sum(each.shape[1] for each in own)) if more > calls]
        if not _SIGNIFICANT**1.5 < chance < _SUSPECT:
            break
    return math.log(chance) / math.log(_SIGNIFICANT), words


def _tests(own: list[Tensor], theirs: list[Tensor], slacks: Mapping[str, float]) -> Iterator[tuple[float, str]]:
    """Each test's chance under one distribution, and what it found. Each tensor has a row for each call."""
    margins, ranks = [], []
    for (label, slack), got, wanted in zip(slacks.items(), own, theirs, strict=True):
        # Turned so that most values are positive, a wrong scale moves all elements the same way.
        signs = torch.where(wanted[:_PILOT].sum(0) < 0, -1, 1)
        got *= signs
        wanted *= signs
        sizes = wanted[:_PILOT].abs().where(wanted[:_PILOT].abs() < _FAR_OUT, 0)
        margins.append(slack * (sizes.amax(0) + sizes.square().mean().sqrt()))
        places = [_places(each[_PILOT:], wanted[:_PILOT], margins[-1]) for each in (got, wanted)]
        for words, in_own, in_theirs in _events(*places):
            yield from _tests_of_event(label, words, in_own, in_theirs)
        ranks.append([below - above for _, (below, above, _) in places])
    subject = " or ".join(slacks)
    yield from _tests_of_dependence(subject, *(torch.cat(side, 1).float() for side in zip(*ranks, strict=True)))
    yield _test_of_twins(subject, torch.cat(own, 1), torch.cat(theirs, 1), torch.cat(margins))


def _places(draws: Tensor, pilot: Tensor, margins: Tensor) -> list[tuple[Tensor, Tensor, Tensor]]:
    """How many of an element's pilot values lie below each draw, above it and at it: by one margin, and by two."""
    usual, values, places = pilot.T.sort().values.contiguous(), draws.T.contiguous(), []
    for margin in (margins[:, None], 2 * margins[:, None]):
        below = torch.searchsorted(usual, values - margin).T.to(torch.int8)
        above = _PILOT - torch.searchsorted(usual, values + margin, right=True).T.to(torch.int8)
        places.append((below, above, _PILOT - below - above))
    return places


def _events(
    own: list[tuple[Tensor, Tensor, Tensor]], theirs: list[tuple[Tensor, Tensor, Tensor]]
) -> Iterator[tuple[str, Tensor, Tensor]]:
    """Things that can be true of an element. None is true more often of the op's, if it only rounds otherwise."""
    (_, _, own_at), (own_below, own_above, own_around) = own
    (their_below, their_above, their_at), (_, _, their_around) = theirs
    yield "has a value that the reference seldom or never gives", own_around == 0, their_at == 0
    for level in _LEVELS:
        yield "is large for what the reference gives", own_below >= level, their_below >= level
        yield "is small for what the reference gives", own_above >= level, their_above >= level
    # Tokens have no order, but a sampler can favour the likely ones too much or too little.
    for level in (3, 8, 16):
        yield "has one of the reference's commonest values", own_at >= level, their_around >= level
        yield "has one of the reference's rarer values", own_around < level, their_at < level


def _tests_of_event(label: str, words: str, own: Tensor, theirs: Tensor) -> Iterator[tuple[float, str]]:
    """Over all elements, and over those that the first half of the calls makes suspect."""
    half = len(own) // 2
    excess = own[:half].sum(0) - theirs[:half].sum(0)
    suspects = excess >= excess.max() / 2
    for where, *sides in (("", own, theirs), (" in some places", own[half:, suspects], theirs[half:, suspects])):
        if sides[0].numel():
            got, wanted = (side.sum(1) / side.shape[1] for side in sides)
            chance = _chance_of_excess(got - _LEAST_SHARE, wanted)
            if got.mean() - wanted.mean() > 4 * ((got.var() + wanted.var()) / len(got)).sqrt():
                yield chance, f"{label} {words} in {got.mean():.1%} of draws{where}, not {wanted.mean():.1%}"
            else:  # as common on average, but far more so in some calls than in others
                yield chance, f"{label}: the elements of one call depend on each other otherwise than the reference's"


def _tests_of_dependence(subject: str, own: Tensor, theirs: Tensor) -> Iterator[tuple[float, str]]:
    """Correlations at every distance: within one call, and from one call to the next."""
    both = torch.cat([own, theirs])
    both = (both - both.mean(0)) / (both.std(0) + 1)
    energy = both.square().sum(1).mean() + 1
    spectra = torch.fft.rfft(both)
    within = torch.fft.irfft(spectra * spectra.conj(), both.shape[1])[:, 1:] / energy
    across = torch.fft.irfft(spectra[0::2] * spectra[1::2].conj(), both.shape[1]) / energy
    for correlations, first, words in ((within, 1, "one call"), (across, 0, "two calls in a row")):
        if correlations.numel():
            own_early, got, their_early, wanted = correlations.chunk(4)
            excess = own_early.mean(0) - their_early.mean(0)
            at = int(excess.abs().argmax())
            got, wanted, sign = got[:, at], wanted[:, at], excess[at].sign()
            distance = min(at + first, both.shape[1] - at - first)
            yield (
                _chance_of_excess(sign * got - _LEAST_CORRELATION, sign * wanted),
                f"{subject}: in {words}, elements {distance} apart have a correlation of {got.mean():.2f}, and the"
                f" reference's {wanted.mean():.2f}",
            )


def _test_of_twins(subject: str, own: Tensor, theirs: Tensor, margins: Tensor) -> tuple[float, str]:
    """Rows that share one random number make few distinct results, so a call often has a near twin among others."""
    step = -(-own.shape[1] // _MOST_FOR_TWINS)
    got, wanted = (
        ((side[_PILOT:, None, ::step] - own[:_PILOT, ::step]).abs() <= room * margins[::step]).float().mean(2).amax(1)
        for side, room in ((own, 1), (theirs, 2))
    )
    return (
        _chance_of_excess(got - _LEAST_SHARE, wanted),
        f"{subject} is not drawn anew for each row and call: a call agrees with the nearest of {_PILOT} others in"
        f" {got.mean():.0%} of its elements, and a call of the reference in {wanted.mean():.0%}",
    )


def _chance_of_excess(got: Tensor, wanted: Tensor) -> float:
    """That so many more of one sample than of the other lie above some threshold, if both have one distribution."""
    count, thresholds = len(got), wanted.sort().values
    fewer_up_to = torch.searchsorted(thresholds, thresholds, right=True)
    fewer_up_to -= torch.searchsorted(got.sort().values, thresholds, right=True)
    lead = max(int(fewer_up_to.max()), 0)
    logarithm = 2 * math.lgamma(count + 1) - math.lgamma(count - lead + 1) - math.lgamma(count + lead + 1)
    return min(max(math.exp(logarithm), 1e-300), 1.0)
