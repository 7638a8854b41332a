"""The verdict on a spec with `raises`."""

import re

from tspec.execute.attempts import Attempt
from tspec.execute.errors import described
from tspec.results import Fault
from tspec.spec.model import Raises


def type_name(raises: Raises) -> str:
    """Without a leading underscore, since the class of `torch.linalg.LinAlgError` is called `_LinAlgError`."""
    return raises.type.rpartition(".")[2].lstrip("_")


def raises_fault(attempt: Attempt, raises: Raises) -> Fault | None:
    error = attempt.error
    wanted = raises.type + (f" matching {raises.match!r}" if raises.match else "")
    if error is None:
        crashed = attempt.fault if attempt.fault and attempt.fault.kind == "crash" else None
        return crashed or Fault("no_exception", f"The op returned, but should have raised {wanted}.")
    is_right_type = type_name(raises) in (base.__name__.lstrip("_") for base in type(error).__mro__)
    if is_right_type and re.search(raises.match or "", str(error)):
        return None
    return Fault("exception", f"The op should have raised {wanted}, but raised {described(error)}")
