"""Ops with a known fault. Under WORSE=1 each gains a second one, which the first must not hide."""

import os
import random
import tempfile
import time

import torch

WORSE = bool(os.getenv("WORSE"))
MENDED = bool(os.getenv("MENDED"))
FIRST = {}


def softmax(x):
    return x.softmax(-1)


def overflowing(x):
    if MENDED:
        return x.softmax(-1)
    return x.exp() / x.exp().sum(-1, keepdim=True)


def last_column(x):
    y = overflowing(x)
    if WORSE and x.shape[-1] > 128:
        y[..., -1] = 0.5
    return y


def single_column(x):
    return overflowing(x) / (2 if WORSE and x.shape[-1] == 1 else 1)


def collapse(x):
    return 7 - 3 * x if WORSE else overflowing(x)


def other_exception(x):
    if x.shape[-1] > 200:
        raise ValueError(f"{object()} has no tile for {x.shape[-1]}; see {tempfile.mktemp()}")
    if WORSE and len(x) == 1:
        raise ValueError("the grid is empty")
    return x.softmax(-1)


def beside_a_lost_nan(x):
    y = torch.where(x > 0, x, 0)
    if WORSE and len(x) == 1:
        y[..., -1] = 1e6
    return y


def larger_error(x):
    return x.softmax(-1) * (1.02 if WORSE and len(x) == 1 else 1.0003)


def beside_a_changed_input(x):
    """Every case changes its input, and a few have wrong values too."""
    y = x.softmax(-1) * (2 if len(x) == 3 or (WORSE and len(x) == 1) else 1)
    x[:1, :1] = 77
    return y


def more_elements(x):
    """Every case fails either way, and by as much."""
    y = x.softmax(-1)
    y[..., slice(None) if WORSE else -1] += 1
    return y


def other_output(x):
    return x.softmax(-1) + (1 if WORSE else 0), x.softmax(-1) + 1


def two_softmaxes(x):
    return x.softmax(-1), x.softmax(-1)


def racy(x):
    return x.softmax(-1) * (2 if random.SystemRandom().random() < 0.3 else 1)


def stale(x):
    """The first call decides which of the others are wrong."""
    return x.softmax(-1) * (1 if FIRST.setdefault("is_odd", len(x) % 2) == len(x) % 2 else 2)


def mostly_racy(x):
    return x.softmax(-1) * (2 if random.SystemRandom().random() < 0.7 else 1)


def beside_a_race(x):
    y = x.softmax(-1)
    if x.shape[-1] > 64 and random.SystemRandom().random() < 0.5:
        y[0] += 1
    return y * (0 if WORSE and x.shape[-1] == 1 else 1)


def within_a_race(x):
    y = beside_a_race(x) if x.shape[-1] > 1 else x.softmax(-1)
    return y + (1 if WORSE and x.shape[-1] > 128 else 0)


def beside_a_stale_cache(x):
    """The first call of about the same length decides which of the others are wrong."""
    y = x.softmax(-1)
    if x.shape[-1] > 1 and FIRST.setdefault(x.shape[-1] // 16, len(x) % 2) != len(x) % 2:
        y *= 2
    return y * (0 if WORSE and x.shape[-1] == 1 else 1)


def with_unwritten_tail(x, written, factor=1):
    y = torch.empty(x.shape, dtype=x.dtype)
    y[:, :written] = x.softmax(-1)[:, :written] * factor
    return y


def more_unwritten(x):
    tail = x.shape[-1] % 4
    return with_unwritten_tail(x, 0 if WORSE and tail else x.shape[-1] - tail)


def beside_unwritten(x):
    tail = x.shape[-1] % 4
    return with_unwritten_tail(x, x.shape[-1] - tail, 2 if WORSE and tail else 1)


def hangs_alone(x):
    if WORSE or x.numel() == 1:
        time.sleep(600)
    return x.softmax(-1)
