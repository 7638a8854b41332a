"""Tells the explored values that lie outside an op's domain from a reference that is broken."""

import cmath
from collections.abc import Callable

from torch import Tensor

from tspec.calls.call import Call
from tspec.calls.errors import Skip, SpecError, described, first_line
from tspec.calls.reference.expectation import Expectation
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
from tspec.verdict.structure import is_comparable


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
