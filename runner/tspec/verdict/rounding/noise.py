"""Stochastic arithmetic: runs a reference in float64 with each rounding step disturbed as a real kernel might be."""

import math
from collections.abc import Sequence
from functools import cache
from random import Random
from typing import Any

import torch
from torch import Tensor
from torch._decomp import decomposition_table
from torch.utils.weak import WeakIdKeyDictionary

from tspec.nesting import leaves, map_leaves
from tspec.verdict.rounding.float64 import Float64, Input, Origin, Traits
from tspec.verdict.rounding.precision import FLOAT32_UNIT, SINGLE, is_inexact
from tspec.verdict.rounding.step import WIDE, Character, Step, tensors_in

_POOL = 1 << 18
_FLOAT32 = torch.finfo(torch.float32)
_LONGEST_BIASED_SUM = 4096


@cache
def _pool() -> Tensor:
    return torch.rand(2 * _POOL, dtype=torch.float64, generator=torch.Generator().manual_seed(0)) * 2 - 1


class Noise:
    """Disturbs one step at a time. Two with the same seed and opposite signs make opposite errors."""

    def __init__(self, seed: int, sign: int) -> None:
        self.rng, self.sign = Random(seed), sign
        # The error of each intermediate result. Each use of it errs that much anew, since a kernel may recompute it.
        self.errors: Any = WeakIdKeyDictionary()
        self.saw_jump = False

    def like(self, tensor: Tensor) -> Tensor:
        """Even in [-1, 1]."""
        count = tensor.numel() * (1 + tensor.is_complex())
        start = 2 * self.rng.randrange(_POOL // 2)
        values = _pool()[start : start + min(count, _POOL - 2)]
        if count > len(values):
            values = values.repeat(count // len(values) + 1)[:count]
        values = torch.view_as_complex(values.view(-1, 2)) if tensor.is_complex() else values
        return values.view(tensor.shape).to(tensor.device)

    def _error(self, tensor: Tensor, slack: float) -> Tensor:
        size = tensor.abs().mul_(slack) if tensor.dtype in WIDE else tensor.to(torch.float64).abs() * slack
        if (earlier := self.errors.get(tensor)) is not None and earlier.shape == size.shape:
            size = torch.maximum(size, earlier)
        return size.nan_to_num_(0, 0, 0) * self.like(tensor)

    def disturb(self, step: Step, character: Character, slack: float, *, one_sided: bool) -> Any:
        """Takes the step, then moves its outputs as errors in its operands and its own rounding would."""
        unit = FLOAT32_UNIT * min(1, slack / SINGLE)
        originals = [operand.clone() for operand in step.operands] if step.mutates else step.operands
        result = step.function(*step.args, **step.kwargs)
        outputs = tensors_in(result)
        terms = step.terms(outputs[0]) if character == Character.MIXING and outputs else 0
        # A float32 sum of n terms errs like sqrt(n) roundings in any order, and like n where its terms are alike.
        slack += 2 * math.sqrt(terms) * unit
        bias = min(terms, _LONGEST_BIASED_SUM) / 8 * unit
        errors = [self._error(operand, slack) for operand in step.operands]
        there = self._rerun(step, originals, errors, self.sign) or outputs
        back = there if one_sided else self._rerun(step, originals, errors, -self.sign) or outputs
        for output, forward, backward in zip(outputs, there, back, strict=False):
            if is_inexact(output) and output.itemsize > 1 and output.shape == forward.shape == backward.shape:
                shift = (forward - output).nan_to_num_(0, 0, 0)
                if not one_sided:
                    shift = self._smooth_side(shift, (output - backward).nan_to_num_(0, 0, 0))
                self._move(output, shift, slack + bias, overflows=slack >= SINGLE)
        return result

    @staticmethod
    def _rerun(step: Step, operands: Any, errors: list[Tensor], sign: int) -> list[Tensor]:
        moved = [
            torch.add(operand, error, alpha=sign).to(operand.dtype if is_inexact(operand) else torch.float64)
            for operand, error in zip(operands, errors, strict=True)
        ]
        try:
            return step.rerun(moved) if moved else []
        except Exception:  # the disturbed values left the step's domain
            return []

    def _smooth_side(self, forward: Tensor, backward: Tensor) -> Tensor:
        """An operand is exact as far as a jump or the edge of a domain goes, so the smaller response counts."""
        excess = forward.abs() - backward.abs()
        shift = torch.where(excess > 0, backward, forward)
        self.saw_jump = self.saw_jump or bool((excess.abs_() > 1e4 * shift.abs()).logical_and_(shift != 0).any())
        return shift

    def _move(self, output: Tensor, shift: Tensor, slack: float, *, overflows: bool) -> None:
        size = output.abs().nan_to_num_(0, 0, 0)
        if overflows and output.dtype in WIDE and size.numel():
            least, most = size.aminmax()
            if most > _FLOAT32.max:
                output.copy_(torch.where(size > _FLOAT32.max, output * math.inf, output))
            if least < _FLOAT32.tiny / slack:  # a float32 below the normal range may be flushed to zero
                size = torch.where(size > 0, size.clamp(min=_FLOAT32.tiny / slack), size)
        shift = shift + size * self.like(output) * (slack * self.sign)
        output.add_(shift)
        self.errors[output] = shift.abs()


class NoisyFloat64(Float64):
    def __init__(self, inputs: Sequence[Input], noise: Noise) -> None:
        super().__init__(inputs)
        self.noise = noise

    def take(self, step: Step, traits: Traits, origin: Origin) -> tuple[Any, Origin]:
        character = self.character(step, traits)
        rounds = character in (Character.ELEMENTWISE, Character.MIXING)
        if character != Character.SELECTING and (result := self._in_parts(step, traits)) is not None:
            return result, origin._replace(rounded=True)
        if not rounds:
            return self._exact_step(step, traits, character, origin), origin
        if traits.pointwise:  # it rounds large integers on their way in
            tensors = tensors_in((step.args, step.kwargs))
            step.operands = [tensor for tensor in tensors if tensor.dtype in (*WIDE, torch.int32, torch.int64)]
        result = self.noise.disturb(step, character, origin.slack, one_sided=character == Character.MIXING)
        return result, origin._replace(rounded=True)

    def _exact_step(self, step: Step, traits: Traits, character: Character, origin: Origin) -> Any:
        constants = [leaf for _, leaf in leaves(step.args) if type(leaf) is float]
        if origin.rounded and (character == Character.STEPPING or len(step.operands) + len(constants) > 1):
            self.noise.saw_jump = True
        args = step.args
        if traits.pointwise and constants and origin.from_inputs and self.dtypes:
            # A threshold such as 0.3 is itself rounded, to the dtype of what it is compared with or to float32.
            dtype = self.noise.rng.choice((max(self.dtypes, key=lambda dtype: -dtype.itemsize), torch.float32))
            args = map_leaves(lambda leaf: _rounded(leaf, dtype, origin.slack) if type(leaf) is float else leaf, args)
            self.noise.saw_jump = self.noise.saw_jump or any(_rounded(x, torch.bfloat16, 1) != x for x in constants)
        return step.function(*args, **step.kwargs)

    def _in_parts(self, step: Step, traits: Traits) -> Any:
        """Takes a fused op by torch's own decomposition, which shows the roundings and cancellation inside it."""
        op: Any = step.function
        is_primitive = op.namespace == "prims" or (_has_primitive(op._opname) and not step.kwargs)
        if traits.mutates or traits.allocates or is_primitive or op not in decomposition_table:
            return None
        if not any(map(is_inexact, tensors_in(result := op(*step.args, **step.kwargs)))):
            return None
        try:
            with self:
                parts = decomposition_table[op](*step.args, **step.kwargs)
        except Exception:  # a decomposition need not cover all that its op does
            return None
        for (_, whole), (_, noisy) in zip(leaves(result), leaves(parts), strict=False):
            if isinstance(whole, Tensor) and isinstance(noisy, Tensor) and whole.dtype in WIDE:
                if whole.shape == noisy.shape:  # the op itself has the last word on NaN and infinities
                    whole.copy_(torch.where((whole - noisy).isfinite(), noisy, whole))
                    self.noise.errors[whole] = self.noise.errors.get(noisy)
        return result


@cache
def _has_primitive(name: str) -> bool:
    return hasattr(torch.ops.prims, name)


def _rounded(constant: float, dtype: torch.dtype, slack: float) -> float:
    rounded = torch.tensor(constant, dtype=torch.float64).to(dtype.to_real()).item()
    return rounded if abs(rounded - constant) <= slack * abs(constant) else constant
