"""The lines with which a saved script compares one output with its expected values."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from tspec.nesting import map_leaves
from tspec.saving.script_helpers import wide
from tspec.saving.script_text import ScriptText
from tspec.spec.model import EXACT, Stated
from tspec.verdict.rounding.allowance import Interval
from tspec.verdict.rounding.precision import is_inexact
from tspec.verdict.stated import METRICS

_ROUNDED_UP = 1.006  # so that three digits of an allowance are not less than it
_MOST_ROUNDED = 256  # elements of an allowance; a larger one is stored, and nobody reads it


class Comparisons:
    """Most take one plain line. The helpers are for NaN, overflow, other devices and dtypes with little arithmetic."""

    def __init__(self, text: ScriptText, *, on_cpu: bool) -> None:
        self.text, self.on_cpu = text, on_cpu

    def stated(self, label: str, got: str, values: Tensor, stated: Stated) -> Iterator[str]:
        yield f"expected = {self.text.tensor(label, values.cpu())}"
        is_plain = self._is_plain(values.dtype, wide(values).abs())
        if is_plain and stated == EXACT and values.dtype != torch.float64:
            yield _asserting("{} == expected", got)
        elif is_plain and values.dtype == torch.float32 and stated == Stated(stated.rtol, stated.atol):
            yield f"allowed = {stated.atol!r} + {stated.rtol!r} * abs(expected)"
            yield _asserting("abs({} - expected) <= allowed", got)
        else:
            yield from under_tolerance(got, stated)

    def within(self, label: str, got: str, own: Tensor, interval: Interval) -> Iterator[str]:
        """`own` is the reference's result, to agree with which is never a fault."""
        centre, radius, _ = interval
        if not is_inexact(own):
            yield from self._integers(label, got, own, interval)
            return
        radius = radius.masked_fill(~centre.isfinite() & wide(own).isfinite(), math.inf)
        narrow = centre.to(torch.complex64 if centre.is_complex() else torch.float32)
        if ((shift := (narrow - centre).abs().nan_to_num(0, math.inf)) <= radius / 10).all():
            centre, radius = narrow, radius + shift
        yield f"expected = {self.text.tensor(label, centre)}"
        yield f"allowed = {self._allowance(label, radius * _ROUNDED_UP)}"
        if self._is_plain(own.dtype, centre.abs() + radius):
            yield _asserting("abs({} - expected) <= allowed", got)
        else:
            yield f"assert_near({got}, expected, allowed)"

    def _integers(self, label: str, got: str, own: Tensor, interval: Interval) -> Iterator[str]:
        centre, radius, distinct = interval
        agrees = centre == wide(own).double()
        if agrees.all() and not radius.any():
            yield from self.stated(label, got, own, EXACT)
            return
        yield f"got = wide({got})"
        if distinct:
            yield "assert got.sort().values.diff().all(), 'an index is repeated'"
        yield f"expected = {self.text.tensor(label, torch.where(agrees, wide(own), centre.long()))}"
        if not agrees.all():
            yield f"also_right = {self.text.tensor(f'{label} of the reference', wide(own))}"
            yield "got = torch.where(got == also_right, expected, got)"
        yield f"allowed = {self._allowance(label, radius * _ROUNDED_UP)}"
        yield "assert_near(got, expected, allowed)"

    def _allowance(self, label: str, radius: Tensor) -> str:
        if radius.max() <= 1.05 * radius.min():
            return f"{float(radius.max()):.3g}"
        if radius.numel() <= _MOST_ROUNDED:
            radius = radius.new_tensor(map_leaves(lambda size: float(f"{size:.3g}"), radius.tolist()))
        fits = radius.min() >= torch.finfo(torch.float32).tiny and radius.max() <= torch.finfo(torch.float32).max
        return self.text.tensor(f"{label} allowed", radius.float() if fits else radius)

    def _is_plain(self, dtype: torch.dtype, sizes: Tensor) -> bool:
        if not (dtype.is_floating_point or dtype.is_complex):
            return self.on_cpu
        has_arithmetic = dtype.itemsize > 1 and dtype != torch.complex32
        return self.on_cpu and has_arithmetic and bool((sizes < torch.finfo(dtype).max).all())


def _asserting(condition: str, got: str) -> str:
    """Of the variable `got`, if the output's own expression is long."""
    name = got if got.isidentifier() else "got"
    line = f"assert ({condition.format(name)}).all(), ('wrong values', {name}, expected)"
    return line if name == got else f"got = {got}\n{line}"


def under_tolerance(got: str, stated: Stated) -> Iterator[str]:
    """For an `expected` that is known only as the script runs."""
    if stated.rtol is not None:
        relative = f" + {stated.rtol!r} * size_of(expected)" if stated.rtol else ""
        yield f"assert_near({got}, expected, allowed={stated.atol!r}{relative})"
    if stated.ulps is not None:
        yield f"assert_near({got}, expected, allowed={stated.ulps!r} * ulp(expected, like={got}))"
    for name, limit in stated.metrics:
        yield f"assert {METRICS[name].script.format(got=got, limit=limit)}, 'wrong values by {name}'"
