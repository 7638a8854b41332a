"""Runs a reference with no overflow or underflow, to see which of its NaNs and infinities are only float64's limits."""

from typing import Any

import torch

from tspec.verdict.rounding.float64 import Float64, Origin
from tspec.verdict.rounding.operators import Traits, kind_of
from tspec.verdict.rounding.step import Step, tensors_in

_LARGEST, _SMALLEST = 1e300, 1e-300
_ASIDE = 1e-6


class Saturating(Float64):
    def take(self, step: Step, traits: Traits, origin: Origin) -> tuple[Any, Origin]:
        if not step.operands or not kind_of(step, traits).rounds:
            return step.run(), origin
        # A pole or a true zero goes away a little to the side. An overflow or an underflow stays.
        aside = step.rerun([operand * (1 - _ASIDE) + _ASIDE / 3 for operand in step.operands])
        is_finite = all(bool(operand.isfinite().all()) for operand in step.operands)
        result = step.run()
        for output, moved in zip(tensors_in(result), aside, strict=True):
            if is_finite and output.dtype == torch.float64 and output.shape == moved.shape:
                output.copy_(torch.where(moved.isinf(), output.clamp(-_LARGEST, _LARGEST), output))
                output.masked_fill_((output == 0) & (moved == 0), _SMALLEST)
        return result, origin
