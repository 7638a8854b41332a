"""The value patterns. Each draws values on the whole number line; `bounds` then folds them into a range."""

import math
from collections.abc import Callable, Iterable

import torch
from torch import Tensor

from tspec.data.draw import Draw

Pattern = Callable[[Draw], Tensor]

# Not one of a spec's patterns: values so harmless that a reference which raises on them is itself at fault.
PLAIN = "plain"

# (mean, spread). No mean is round, since sums of round numbers are exact and would hide a short accumulator.
_SHIFTS = {
    torch.float64: ((1013.7, 1), (1.0003e6, 1), (1.0003e8, 1)),
    torch.float32: ((107.3, 1), (1013.7, 1), (5003.3, 1), (10007.3, 1)),
    torch.float16: ((5.3, 0.04), (107.3, 1)),
    torch.bfloat16: ((5.3, 0.1), (107.3, 2)),
}


def _rows_by_kind(rows: Tensor, draw: Draw, kinds: int, wanted: Iterable[int]) -> list[Tensor]:
    """The indices of the rows of each wanted kind. With fewer rows than kinds, the case's mood picks which come up."""
    order = draw.permutation(rows.shape[0])
    first = 0 if draw.sole or draw.mood % 3 == 0 else draw.mood // 3
    return [order[(kind - first) % kinds :: kinds] for kind in wanted]


def _with_even_rows(values: Tensor, draw: Draw) -> Tensor:
    """Makes some rows all zeros, and some all one other value."""
    if values.dim():
        rows = values.view(-1, values.shape[-1])
        zero, constant = _rows_by_kind(rows, draw, 5, (1, 3))
        rows.index_fill_(0, zero, 0).index_fill_(0, constant, 1)
    return values


def _large(draw: Draw) -> Tensor:
    # Spread over the binades, since a threshold at 10 or 20 is as likely to be wrong as an overflow at 89.
    top = min(1000.0, torch.finfo(draw.dtype).max)
    exponent = draw.uniform()
    if draw.sole or draw.mood % 2:
        exponent.view(-1)[draw.mood % exponent.numel()] = 1
    return (exponent * math.log(top / 4)).exp_() * draw.signs() * 4


def _tiny(draw: Draw) -> Tensor:
    scales = [scale for scale in (1e-3, 2e-4, 1e-5, 1e-7) if scale > torch.finfo(draw.dtype).tiny]
    return draw.normal() * (scales[draw.mood % len(scales)] if scales else torch.finfo(draw.dtype).tiny)


def _shifted(draw: Draw) -> Tensor:
    shifts = _SHIFTS.get(draw.dtype, ((26.0, 2),))
    mean, spread = shifts[draw.mood % len(shifts)]
    return draw.normal() * spread + mean


def _special(draw: Draw) -> Tensor:
    """Rows differ in what they hold, or one NaN would decide every reduction."""
    values = draw.normal()
    rows = values.view(-1, values.shape[-1] if values.dim() else 1)
    width = rows.shape[1]
    specials = rows.new_tensor([math.nan, math.inf, -math.inf, -0.0])
    mixed, masked, with_nan, masked_start, with_inf = _rows_by_kind(rows, draw, 6, range(5))
    sprinkled = torch.where(draw.uniform(rows.shape) < 0.2, specials[draw.integers(0, 3, rows.shape)], rows)
    sprinkled[:, draw.permutation(width)[:4]] = specials[draw.permutation(4)[:width]]
    rows[mixed] = sprinkled[mixed]
    rows[masked] = -math.inf
    rows[masked_start, : (width + 1) // 2] = -math.inf
    for chosen, value in ((with_nan, math.nan), (with_inf, math.inf)):
        rows[chosen, draw.integers(0, width - 1, chosen.shape)] = value
    return values


def _large_integers(draw: Draw) -> Tensor:
    limits = torch.iinfo(draw.dtype)
    top = min(limits.max, 2**63 - 1)
    bits = top.bit_length()
    magnitudes = draw.integers(top // 2, top) >> (draw.integers(0, bits * 2 // 3) * draw.integers(0, 1))
    values = magnitudes * draw.signs() if limits.min else magnitudes
    # The least int32 or int64 over -1 traps in hardware, and would take a correct reference down.
    bottom = limits.min + (bits > 15) if limits.min else top
    roll = draw.uniform()
    return values.masked_fill_(roll < 0.05, top).masked_fill_(roll > 0.95, bottom)


def _small_integers(draw: Draw) -> Tensor:
    """Zeros are left to `ties`, so that a divisor has some pattern that it can take."""
    return draw.integers(1, 9) * draw.signs() if draw.dtype.is_signed else draw.integers(1, 19)


FLOAT_PATTERNS: dict[str, Pattern] = {
    "normal": Draw.normal,
    "negative": lambda draw: -0.02 - draw.normal().abs(),
    "ties": lambda draw: _with_even_rows((draw.integers(-5, 5) * 0.5).to(draw.working_dtype), draw),
    "large": _large,
    "tiny": _tiny,
    "shifted": _shifted,
    "special": _special,
    PLAIN: lambda draw: 0.1 + 0.8 * draw.uniform(),
}

INTEGER_PATTERNS: dict[str, Pattern] = {
    "normal": _small_integers,
    "negative": lambda draw: draw.integers(-19, -1),
    "ties": lambda draw: _with_even_rows(draw.integers(-2 * draw.dtype.is_signed, 2), draw),
    "large": _large_integers,
    "shifted": lambda draw: draw.integers(-3, 3) + (100 if draw.dtype.itemsize == 1 else 10007),
    PLAIN: lambda draw: draw.integers(1, 3),
}

BOOL_PATTERNS: dict[str, Pattern] = {
    "normal": lambda draw: draw.integers(0, 1),
    "ties": lambda draw: _with_even_rows((draw.uniform() < (0.1, 0.5, 0.9)[draw.mood % 3]).long(), draw),
    PLAIN: lambda draw: draw.integers(1, 1),
}


def draw_pattern(name: str, draw: Draw) -> Tensor:
    """The shape is not empty. Floats come as float32 or float64, and all else as int64."""
    if draw.dtype.is_floating_point:
        return FLOAT_PATTERNS[name](draw)
    return (BOOL_PATTERNS if draw.dtype == torch.bool else INTEGER_PATTERNS)[name](draw)
