"""The runs of a reference that `auto` measures against: exact, noisy, and with its inputs nudged."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from tspec.verdict.preprocess import preprocess
from tspec.verdict.rounding.float64 import Float64, Input, Origin, Saturating, origin_of
from tspec.verdict.rounding.noise import Noise, disturb_whole
from tspec.verdict.rounding.precision import FLOAT16_STEP, SINGLE, TF32, is_inexact, slack_of, wide_dtype, working_slack
from tspec.verdict.rounding.step import WIDE, Step, StepKind
from tspec.verdict.rounding.stochastic import Stochastic

Tensors = Mapping[str, Tensor]

_HUGE = 1e6  # far above what unit-scale inputs give unless something was divided by a rounding error


class Exact(NamedTuple):
    values: Tensors
    origins: Mapping[str, Origin]
    is_wide: bool = True  # False where the reference cannot run in float64, and its own dtype stands in


@dataclass
class ReferenceRuns:
    inputs: Tensors  # the floating ones, by path
    run: Callable[[Tensors], Tensors]  # calls the reference with those inputs replaced, and may overwrite them
    outputs: Tensors  # what it gave on the inputs as they are
    upstream: Tensors  # the gradients that flowed into those outputs
    tf32: bool
    trusted: bool = True  # False where the reference is the user's own code under test
    saw_jump: bool = False

    @property
    def least_slack(self) -> float:
        return TF32 if self.tf32 else 0.0

    def slack(self, output: Tensor) -> float:
        return max(working_slack(self.inputs.values(), output.dtype), self.least_slack)

    def widened(self) -> dict[str, Tensor]:
        return {path: values.to(wide_dtype(values.dtype), copy=True) for path, values in self.inputs.items()}

    @cached_property
    def exact(self) -> Exact:
        inputs = self.widened()
        values = self._run_wide(inputs, Float64(self._with_dtypes(inputs)))
        if values.keys() != self.outputs.keys():
            return Exact(self.outputs, dict.fromkeys(self.outputs, Origin()), is_wide=False)
        return Exact(values, {label: origin_of(tensor) for label, tensor in values.items()})

    @cached_property
    def opaque_kind(self) -> StepKind | None:
        """The kind of the whole reference where its steps cannot be seen, as NumPy's cannot."""
        if not self.inputs or any(origin.from_inputs for origin in self.exact.origins.values()):
            return None
        return self._whole().kind()

    def is_mixed(self, label: str) -> bool:
        """Whether an element of this output is made from many."""
        return self.exact.origins[label].mixed or self.opaque_kind == StepKind.MIXING

    @cached_property
    def _least_error(self) -> float:
        """What any step may lose to underflow, since a kernel may flush subnormals to zero."""
        dtypes = {values.dtype.to_real() for values in self.inputs.values()}
        # Among float16's subnormals scores tie, which moves an index. A float that loses its digits there is wrong.
        if torch.float16 in dtypes and not all(map(is_inexact, self.outputs.values())):
            return FLOAT16_STEP
        return torch.finfo(torch.float64 if dtypes == {torch.float64} else torch.float32).tiny

    def noisy(self, sample: int) -> Tensors:
        """The outputs that this sample of rounding errors leads to, or none if it led the reference astray."""
        # Where something jumps, opposite errors are the surest way to see both sides of it.
        seed, sign = (sample - 1, -1) if self.saw_jump and sample % 2 else (sample, 1)
        noise = Noise(seed, sign, self._least_error)
        if self.opaque_kind is None:
            inputs = self.widened()
            values = self._run_wide(inputs, Stochastic(self._with_dtypes(inputs), noise, trusted=self.trusted))
        else:
            try:
                slack = self.slack(next(iter(self.outputs.values())))
                disturbed = disturb_whole(self._whole(), self.opaque_kind, slack, noise)
            except Exception:  # the disturbed inputs left the reference's domain
                return {}
            values = self._same_shaped(dict(zip(self.outputs, disturbed, strict=True)))
        self.saw_jump = self.saw_jump or noise.saw_jump
        return values

    @property
    def has_finite_inputs(self) -> bool:
        return all(bool(preprocess(values).isfinite().all()) for values in self.inputs.values())

    def saturated(self) -> Tensors:
        inputs = self.widened()
        return self._run_wide(inputs, Saturating(self._with_dtypes(inputs))) if self.exact.is_wide else {}

    def on_equal_inputs(self) -> Tensors:
        inputs = {path: values.fill_(1) for path, values in self.widened().items()}
        return self._run_wide(inputs, Float64(self._with_dtypes(inputs)))

    def is_lost_to_rounding(self) -> bool:
        """Whether float32 or wider leaves no digit of some output, as in solving a singular system."""
        wide = {label: values for label, values in self.exact.values.items() if values.dtype in WIDE}
        sizes = {label: values.abs().max() for label, values in wide.items() if values.numel()}
        huge = {label: size for label, size in sizes.items() if _HUGE < size < math.inf}
        if not huge or any(slack_of(values.dtype) > SINGLE for values in self.inputs.values()):
            return False
        noisy = self.noisy(0)
        return any((noisy[label] - wide[label]).abs().max() > huge[label] / 2 for label in huge.keys() & noisy.keys())

    def nudged(self, directions: Tensors) -> Tensors:
        """The exact outputs a hair's breadth away, where a function has the slope of one side of a kink."""
        inputs = self.widened()
        for path, direction in directions.items():
            values = inputs[path]
            size = values.abs().nan_to_num(0, 0, 0)
            values += direction * 2.0**-42 * (float(size.max()) or 1 if size.numel() else 0)
        return self._run_wide(inputs, Float64(self._with_dtypes(inputs))) if self.exact.is_wide else {}

    def _with_dtypes(self, inputs: Tensors) -> list[Input]:
        dtypes = {path: values.dtype for path, values in self.inputs.items()}
        return [Input(inputs[path], dtype, max(slack_of(dtype), self.least_slack)) for path, dtype in dtypes.items()]

    def _run_wide(self, inputs: Tensors, mode: Float64) -> Tensors:
        default = torch.get_default_dtype()
        torch.set_default_dtype(torch.float64)
        try:
            with mode:
                values = self.run(inputs)
        except Exception:  # many a reference has no float64 kernel
            return {}
        finally:
            torch.set_default_dtype(default)
        return self._same_shaped(values)

    def _same_shaped(self, values: Tensors) -> Tensors:
        return {
            label: values[label]
            for label, own in self.outputs.items()
            if label in values and values[label].shape == own.shape and is_inexact(values[label]) == is_inexact(own)
        }

    def _whole(self) -> Step:
        def run(*tensors: Tensor) -> list[Tensor]:
            values = self.run({path: tensor.clone() for path, tensor in zip(self.inputs, tensors, strict=True)})
            return [values[label].clone() for label in self.outputs]

        operands = list((self.widened() if self.exact.is_wide else self.inputs).values())
        return Step(run, operands, {}, operands)
