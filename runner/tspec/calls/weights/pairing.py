"""Finds which of the op's tensors stands for each of the reference's weights.

The rules are tried from the surest to the least sure. Each pairs what those before it have left, in the order in which
the constructors made the tensors. Both modules were made from one seed, so equal values are evidence too.
"""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import NamedTuple

from tspec.calls.pieces import is_unchanged
from tspec.calls.weights.arrangement import Arrangement, arrangements
from tspec.calls.weights.survey import Held


class Pair(NamedTuple):
    """One of the op's tensors, and the reference's that it stands for. Several on a side are joined along dim 0."""

    op: tuple[Held, ...]
    reference: tuple[Held, ...]
    arrangement: Arrangement
    is_guess: bool = False  # Whether neither a name nor a discarded layer says so.


def _has_name(op: Held, reference: Held) -> bool:
    return op.name is not None and op.name == reference.name and op.values.shape == reference.values.shape


def _has_values(op: Held, reference: Held) -> bool:
    is_alike = op.values.dtype == reference.values.dtype
    is_alike &= op.is_parameter == reference.is_parameter or reference.constant is None
    return is_alike and (op.checksum == reference.checksum or reference.checksum in op.earlier_checksums)


def _has_name_and_values(op: Held, reference: Held) -> bool:
    return _has_name(op, reference) and _has_values(op, reference)


def _was_discarded(op: Held, reference: Held) -> bool:
    """The op's constructor made the same layer, took what it needed, and dropped it."""
    return op.name is None and op.is_used and _has_values(op, reference)


def _ends_alike(op: Held, reference: Held) -> bool:
    """One module wraps what the other has itself. A bare `weight` or `bias` says too little for that."""
    shorter, longer = sorted((op.name or "", reference.name or ""), key=len)
    return "." in shorter and longer.endswith(f".{shorter}") and op.values.shape == reference.values.shape


def _has_random_values(op: Held, reference: Held) -> bool:
    return reference.constant is None and _has_values(op, reference)


def _starts_alike(op: Held, reference: Held) -> bool:
    """Both are ones, both are zeros, or both are neither."""
    return op.is_parameter == reference.is_parameter and op.constant == reference.constant


def _starts_alike_under_one_word(op: Held, reference: Held) -> bool:
    return _starts_alike(op, reference) and _has_last_word(op, reference)


def _has_last_word(op: Held, reference: Held) -> bool:
    """As `conv.bias` and `conv_bias` have."""
    words = (each.label.replace(".", "_").rpartition("_")[2] for each in (op, reference))
    return op.is_parameter == reference.is_parameter and len(set(words)) == 1


def _is_parameter_too(op: Held, reference: Held) -> bool:
    return op.is_parameter and reference.is_parameter


def _is_any(op: Held, reference: Held) -> bool:
    """An op for inference may keep its weights in buffers. A statistic is only ever paired with one like it."""
    is_matrix = reference.values.dim() > 1 and reference.constant is None
    return reference.constant == op.constant is not None or (reference.is_parameter and (is_matrix or op.constant == 0))


Rule = Callable[[Held, Held], bool]
_SURE: tuple[Rule, ...] = (_has_name_and_values, _was_discarded, _has_name, _ends_alike)
_GUESSES: tuple[Rule, ...] = (
    _has_random_values,
    _starts_alike_under_one_word,
    _starts_alike,
    _has_last_word,
    _is_parameter_too,
    _is_any,
)


def paired(candidates: Sequence[Held], weights: Sequence[Held]) -> list[Pair]:
    """`candidates` are the op's tensors, and `weights` the reference's."""
    left, wanted = list(candidates), list(weights)
    pairs = _take_pairs(_SURE, left, wanted)
    in_use = [each for each in left if not each.is_derived and (each.name or each.is_used)]
    pairs += _take_pairs(_GUESSES, in_use, wanted)
    pairs += _take_packed(in_use, wanted)
    # A layer that seems to have been dropped unused may have gone to code that cannot be followed.
    return pairs + _take_pairs([_has_values], [each for each in left if not (each.name or each.is_used)], wanted)


def _take_pairs(rules: Sequence[Rule], candidates: list[Held], weights: list[Held]) -> list[Pair]:
    """The pairs that the rules make. Their tensors are removed from both lists."""
    pairs = []
    for rule in rules:
        for weight in list(weights):
            pair = _first_pair(rule, candidates, weight)
            if pair:
                pairs.append(pair)
                candidates.remove(pair.op[0])
                weights.remove(weight)
    return pairs


def _first_pair(rule: Rule, candidates: list[Held], weight: Held) -> Pair | None:
    """Among those that the rule accepts, one of the very same shape is preferred."""
    fitting = [each for each in candidates if each.values.numel() == weight.values.numel()]
    for held in sorted(fitting, key=lambda each: each.values.shape != weight.values.shape):
        # What the op derives is under test. It is a weight only where the reference derives the very same.
        if held.is_derived and not (weight.is_derived and rule is _has_name_and_values and not held.is_used):
            continue
        if held.is_float != weight.is_float or not rule(held, weight):
            continue
        ways = arrangements(weight.values.shape, held.values.shape)
        if ways:
            same = (way for way in ways if is_unchanged(way.for_op(weight.values), held.values))
            arrangement = ways[0] if rule in (_has_name_and_values, _has_name) else next(same, ways[0])
            return Pair((held,), (weight,), arrangement, is_guess=rule in _GUESSES)
    return None


def _take_packed(candidates: list[Held], weights: list[Held]) -> list[Pair]:
    """Where one side has in one parameter what the other has in several, as queries, keys and values often are."""
    pairs = []
    sides = [[each for each in side if each.is_parameter and each.values.dim()] for side in (candidates, weights)]
    for wholes, parts in (sides, sides[::-1]):
        for whole in list(wholes):
            run = _run_that_fills(whole, parts)
            if run:
                wholes.remove(whole)
                weights[:] = [each for each in weights if each is not whole and each not in run]
                parts[:] = [each for each in parts if each not in run]
                arrangement = arrangements(whole.values.shape, whole.values.shape)[0]
                op, reference = ((whole,), run) if wholes is sides[0] else (run, (whole,))
                pairs.append(Pair(op, reference, arrangement, is_guess=True))
    return pairs


def _run_that_fills(whole: Held, parts: list[Held]) -> tuple[Held, ...]:
    alike = [each for each in parts if each.values.shape[1:] == whole.values.shape[1:] and each.is_float]
    for start in range(len(alike)):
        rows = list(accumulate(len(each.values) for each in alike[start:]))
        if len(whole.values) in rows[1:] and whole.is_float:
            return tuple(alike[start : start + rows.index(len(whole.values)) + 1])
    return ()
