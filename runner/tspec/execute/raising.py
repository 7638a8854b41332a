"""The verdict on a spec with `raises`."""

import re

from tspec.execute.attempts import Attempt
from tspec.execute.errors import described
from tspec.spec.model import Raises
from tspec.verdict.fault import Fault


def raises_fault(attempt: Attempt, raises: Raises) -> Fault | None:
    error = attempt.error
    wanted = raises.type + (f" matching {raises.match!r}" if raises.match else "")
    if error is None:
        crashed = attempt.fault if attempt.fault and attempt.fault.kind == "crash" else None
        return crashed or Fault("no_exception", f"The op returned, but should have raised {wanted}.")
    is_right_type = raises.type.rpartition(".")[2] in (base.__name__ for base in type(error).__mro__)
    if is_right_type and re.search(raises.match or "", str(error)):
        return None
    return Fault("exception", f"The op should have raised {wanted}, but raised {described(error)}")
