"""Runs the reference where it can run, and tells values outside an op's domain from a reference that is broken."""

import cmath
from collections.abc import Callable
from contextlib import suppress

import torch
from torch import Tensor

from tspec.calls.call import Call
from tspec.calls.errors import Skip, SpecError, described, first_line
from tspec.calls.reference.expectation import Expectation
from tspec.calls.reference.reference_call import ReferenceCall
from tspec.calls.subject import Subject
from tspec.calls.targets import resolve, resolve_unpatched
from tspec.data.arguments import Arguments
from tspec.nesting import flattened
from tspec.plan.binding import Binding
from tspec.plan.errors import PlanError
from tspec.plan.phase import Phase
from tspec.spec.arguments import Made
from tspec.verdict.memory_errors import lack_of_memory
from tspec.verdict.preprocess import as_tensor, is_finite
from tspec.verdict.screening import WORTH_SCREENING, can_screen
from tspec.verdict.structure import is_comparable


def expectation_in_domain(subject: Subject, call: Call, *, on_cpu: bool = False) -> Expectation:
    """Raises Skip for a call outside the domain, and SpecError where the reference is at fault."""
    # An op that crashes as its own reference is still the one to blame.
    subject.on_phase(Phase.OP if subject.is_own_reference else Phase.REFERENCE)
    try:
        expected = (None if on_cpu else _on_device(subject, call)) or Expectation(ReferenceCall(subject, call))
    except (SpecError, PlanError):
        raise
    except (Exception, SystemExit) as error:
        if lack_of_memory(error):
            raise
        if _takes_plain_values(subject, call):
            raise Skip("outside_domain", f"The reference raised {first_line(error)}") from None
        if _takes_larger_sizes(subject, call):
            raise Skip("outside_domain", f"At a size of 0 or 1, the reference raised {first_line(error)}") from None
        hint = "" if call.variant.reference and call.variant.reference.target else " (which is the op itself)"
        raise SpecError(f"The reference{hint} raised {described(error)}") from error
    results = [expected.outcome.outputs[label] for label in expected.outcome.returned]
    inputs = (expected.reference.args, expected.reference.kwargs)
    if _all(_is_only_nan, results) and _all(_is_finite, inputs) and is_explored(call):
        raise Skip("outside_domain", "The reference gives only NaN for these finite inputs.")
    return expected


def _on_device(subject: Subject, call: Call) -> Expectation | None:
    """A large case's reference runs where the data is, unless it is the op itself or cannot run there in float64."""
    stated = call.variant.reference
    if subject.device.type == "cpu" or call.elements < WORTH_SCREENING or not stated:
        return None
    if (
        stated.same_device
        or stated.stays_on_cpu
        or not stated.target
        or resolve_unpatched(stated.target) is subject.target
    ):
        return None
    if not can_screen(subject.device):
        return None
    with suppress(Exception):  # it may use NumPy, or tensors of its own that lie on the CPU
        torch.zeros(1, dtype=torch.float64, device=subject.device)
        expected = Expectation(ReferenceCall(subject, call, on_device=True))
        if expected.split or call.variant.tolerance.of(call.case.dtype) or expected.runs.exact.is_wide:
            return expected
    return None


def _takes_plain_values(subject: Subject, call: Call) -> bool:
    try:
        plain = Arguments(call.variant, call.case._replace(layouts={}), resolve, plain=True)
        Expectation(ReferenceCall(subject, Call(plain)))
    except (Exception, SystemExit):
        return False
    return True


def _takes_larger_sizes(subject: Subject, call: Call) -> bool:
    """Whether only a corner of the explored dims is at fault, as one value for each channel is for a batch norm."""
    variant, case = call.variant, call.case
    ranges = {name: sizes for name, sizes in variant.dims.items() if isinstance(sizes, range)}
    larger = {name: 2 for name, sizes in ranges.items() if case.dims.get(name) in (0, 1) and 2 in sizes}
    if not larger:
        return False
    try:
        arguments = Arguments(variant, case._replace(dims={**case.dims, **larger}, window=None), resolve)
        other = Subject(arguments, subject.backend, subject.device, subject.on_phase)
        return _takes_plain_values(other, Call(arguments))
    except Exception:
        return False


def _all(holds: Callable[[Tensor], bool], values: object) -> bool:
    """Whether there are tensor-or-scalar-likes among the values, and it holds for each."""
    found = False
    for leaf in flattened(values):
        if is_comparable(leaf) and not (found := holds(as_tensor(leaf))):
            break
    return found


def _is_only_nan(tensor: Tensor) -> bool:
    # The first element nearly always settles it.
    return bool(tensor.numel()) and cmath.isnan(tensor.as_strided((), ()).item()) and bool(tensor.isnan().all())


def _is_finite(tensor: Tensor) -> bool:
    return bool(tensor.numel()) and is_finite(tensor)


def is_explored(call: Call) -> bool:
    """Values that a spec spells out are meant, whatever they give."""
    binding = Binding(call.variant, call.case)
    binding.bind_all()
    return any(isinstance(form, Made) or form.is_random for form, _ in binding.blanks.values())
