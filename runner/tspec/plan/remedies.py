"""Words the `tolerance` line that would accept errors a little beyond rounding."""

import math

from tspec.results import Widening
from tspec.spec.model import Auto, Stated, Variant

_ROOM = 2  # for the cases that another seed draws
_RELATIVE_ALONE, _MOST = 1e-4, 1e-2  # beyond the latter an error is no matter of tolerance


def tolerance_line(variant: Variant, widening: Widening) -> str:
    """It is empty where the error is large, or where the spec has tolerances that the line would replace."""
    rule = variant.tolerance.default
    if variant.tolerance.by_dtype or any(each.tolerance for each in variant.outputs):
        return ""
    if not (isinstance(rule, Auto) or (isinstance(rule, Stated) and rule == Stated(rule.rtol, rule.atol))):
        return ""
    is_relative = widening.relative <= _RELATIVE_ALONE
    rtol, atol = (widening.relative, 0) if is_relative else (widening.rtol, widening.atol)
    if not max(rtol, atol) <= _MOST / _ROOM:
        return ""
    limits = {"atol": max(rule.atol or 0, _ROOM * atol), "rtol": max(rule.rtol or 0, _ROOM * rtol)}
    written = [f"{name}: {_rounded_up(limit)}" for name, limit in limits.items() if limit]
    return f"tolerance: {{{', '.join(['auto: true', *written] if isinstance(rule, Auto) else written)}}}"


def _rounded_up(number: float) -> str:
    exponent = math.floor(math.log10(number))
    digit = math.ceil(number / 10.0**exponent - 1e-9)
    return f"1e{exponent + 1}" if digit == 10 else f"{digit}e{exponent}"
