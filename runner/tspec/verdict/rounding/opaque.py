"""Noise for a reference whose steps cannot be seen, such as one in NumPy: the whole of it counts as one step."""

import torch
from torch import Tensor

from tspec.verdict.rounding.noise import Noise
from tspec.verdict.rounding.precision import FLOAT32_UNIT, SINGLE, is_smooth
from tspec.verdict.rounding.step import Step, StepKind


def disturb_whole(step: Step, kind: StepKind, slack: float, noise: Noise) -> list[Tensor]:
    outputs: list[Tensor] = step.run()
    if kind.rounds:
        if kind == StepKind.MIXING and slack >= SINGLE:
            slack += 6 * FLOAT32_UNIT * _longest_resampled(step.operands[0], outputs[0])
        outputs = noise.disturb(step, kind, slack, two_sided=True)
    if kind == StepKind.STEPPING or not all(map(is_smooth, outputs)):
        noise.saw_jump = True
        jumped = step.rerun(_moved(step, outputs, slack, noise))
        outputs = [own if kind.rounds and is_smooth(own) else other for own, other in zip(outputs, jumped, strict=True)]
    return outputs


def _longest_resampled(source: Tensor, output: Tensor) -> int:
    """Resampling to another size computes positions in float32, and their error grows with the position."""
    sizes = zip(source.shape, output.shape, strict=True) if source.dim() == output.dim() else ()
    return max((old for old, new in sizes if old != new and new > 1), default=0)


def _moved(step: Step, outputs: list[Tensor], slack: float, noise: Noise) -> list[Tensor]:
    """Inputs are exact, so where they may be compared as they are, equal ones move alike and halves stay."""
    keeps_ties = len(step.operands) == 1 or all(operand.shape == outputs[0].shape for operand in step.operands)
    sizes = [operand.abs().double().nan_to_num(0, 0, 0) for operand in step.operands]
    # A difference of two inputs is rounded at the scale of the larger.
    scale = max((float(size.median()) for size in sizes if size.numel()), default=0) if len(sizes) > 1 else 0
    # And a product of two, where it underflows, at a fixed step.
    scale = max(scale, noise.least_error / (scale * slack)) if scale else 0
    moved = []
    for operand, size in zip(step.operands, sizes, strict=True):
        share = noise.like(size)
        if keeps_ties:
            share = torch.sin(size.frexp().mantissa * noise.rng.uniform(1e9, 2e9)) * (size * 2 % 1 != 0)
        error = share * size.clamp(min=scale) * (slack * noise.sign)
        moved.append((operand + error).to(operand.dtype))
    return moved
