"""What the reference says that the op should give, unless the case's values lie outside its domain."""

import cmath
from collections.abc import Callable, Mapping
from functools import cached_property

import torch
from torch import Tensor

from tspec.calls.call import Call, Outcome
from tspec.calls.errors import Skip, SpecError, described, first_line
from tspec.calls.poison import ZEROS, PoisonedAllocations
from tspec.calls.reference.other_dtypes import expected_outcome
from tspec.calls.reference.reference_call import ReferenceCall
from tspec.calls.subject import Subject
from tspec.calls.targets import resolve
from tspec.data.arguments import Arguments
from tspec.nesting import leaves
from tspec.plan.binding import Binding
from tspec.plan.errors import PlanError
from tspec.plan.phase import Phase
from tspec.spec.arguments import Made
from tspec.verdict.preprocess import as_tensor, preprocess
from tspec.verdict.rounding.precision import is_inexact, is_smooth, wide_dtype
from tspec.verdict.rounding.reference_runs import ReferenceRuns
from tspec.verdict.structure import is_comparable


class Expectation:
    def __init__(self, reference: ReferenceCall) -> None:
        """Runs the reference, and raises what it does."""
        self.reference = reference
        if "unwritten" in reference.call.variant.waived_guards:
            with PoisonedAllocations(ZEROS, reference.device):
                self.outcome = expected_outcome(reference)
        else:
            self.outcome = expected_outcome(reference)

    @cached_property
    def runs(self) -> ReferenceRuns:
        reference, call = self.reference, self.reference.call
        only_written = {operand.path for operand in call.written if operand.role == "out"}
        floating = {
            path: values.to(reference.device)
            for path, values in reference.values.items()
            if is_inexact(values) and path not in only_written
        }
        upstream = {label: operand.values for label, operand in call.upstream.items()}
        # The steps of one of torch's ops are its definition. Those of a user's op are what is under test.
        trusted = not reference.subject.is_own_reference or str(call.variant.op).startswith("torch.")
        return ReferenceRuns(
            floating, self._run_with, comparable(self.outcome), upstream, call.variant.allow_tf32, trusted
        )

    def _run_with(self, replaced: Mapping[str, Tensor]) -> dict[str, Tensor]:
        reference = self.reference
        reference.subject.on_phase(Phase.REFERENCE)  # restarts the clock, since many runs of a large model are no hang
        is_wide = any(tensor.dtype.to_real() == torch.float64 for tensor in replaced.values())
        rest = {
            path: values.to(reference.device, _wide(values) if is_wide else None, copy=True)
            for path, values in reference.values.items()
            if path not in replaced
        }
        return comparable(reference.run(rest | dict(replaced)))

    @cached_property
    def from_float64(self) -> dict[str, Tensor] | None:
        """Where the op is its own reference, what is expected is its float64 result, rounded."""
        if not self.reference.subject.is_own_reference:
            return None
        own = self.runs.outputs
        floats = [tensor for tensor in (*self.runs.inputs.values(), *own.values()) if is_inexact(tensor)]
        if all(tensor.dtype.to_real().itemsize == 8 for tensor in floats) or not self.runs.exact.is_wide:
            return None
        return {label: values.to(own[label].dtype) for label, values in self.runs.exact.values.items()}


def comparable(outcome: Outcome) -> dict[str, Tensor]:
    return {label: as_tensor(leaf).detach() for label, leaf in outcome.outputs.items() if is_comparable(leaf)}


def _wide(values: Tensor) -> torch.dtype:
    return wide_dtype(values.dtype) if is_smooth(values) else values.dtype


def expectation_in_domain(subject: Subject, call: Call) -> Expectation:
    """Raises Skip for a call outside the domain, and SpecError where the reference is at fault."""
    # An op that crashes as its own reference is still the one to blame.
    subject.on_phase(Phase.OP if subject.is_own_reference else Phase.REFERENCE)
    reference = ReferenceCall(subject, call)
    try:
        expected = Expectation(reference)
    except (SpecError, PlanError):
        raise
    except (Exception, SystemExit) as error:
        if _takes_plain_values(subject, call):
            raise Skip("outside_domain", f"The reference raised {first_line(error)}") from None
        hint = "" if reference.stated.target else " (which is the op itself)"
        raise SpecError(f"The reference{hint} raised {described(error)}") from error
    results = [expected.outcome.outputs[label] for label in expected.outcome.returned]
    inputs = (reference.args, reference.kwargs)
    if _all(_is_only_nan, results) and _all(_is_finite, inputs) and _is_explored(call):
        raise Skip("outside_domain", "The reference gives only NaN for these finite inputs.")
    return expected


def _takes_plain_values(subject: Subject, call: Call) -> bool:
    try:
        plain = Arguments(call.variant, call.case._replace(layouts={}), resolve, plain=True)
        Expectation(ReferenceCall(subject, Call(plain)))
    except (Exception, SystemExit):
        return False
    return True


def _all(holds: Callable[[Tensor], bool], values: object) -> bool:
    """Whether there are tensor-or-scalar-likes among the values, and it holds for each."""
    found = False
    for _, leaf in leaves(values):
        if is_comparable(leaf) and not (found := holds(as_tensor(leaf))):
            break
    return found


def _is_only_nan(tensor: Tensor) -> bool:
    # The first element nearly always settles it.
    return bool(tensor.numel()) and cmath.isnan(tensor.as_strided((), ()).item()) and bool(tensor.isnan().all())


def _is_finite(tensor: Tensor) -> bool:
    return bool(tensor.numel() and preprocess(tensor).isfinite().all())


def _is_explored(call: Call) -> bool:
    """Values that a spec spells out are meant, whatever they give."""
    binding = Binding(call.variant, call.case)
    binding.bind_all()
    return any(isinstance(form, Made) or form.is_random for form, _ in binding.blanks.values())
