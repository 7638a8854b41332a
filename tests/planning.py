"""Plans specs, and makes their arguments, in this process: for tests that look at many cases."""

import tempfile
import textwrap
from pathlib import Path

from tspec.plan.binding import Binding
from tspec.plan.cases import Overrides, apply_overrides, plan_cases
from tspec.spec.loading import load_file
from tspec.spec.model import Spec


def load(text, folder=None, **overrides):
    """The spec `s`, of an op that is never called."""
    with tempfile.TemporaryDirectory() as temporary:
        path = Path(folder or temporary, "s.yaml")
        path.write_text("op: torch.clone\n" + textwrap.dedent(text))
        (spec,) = load_file(path)
    assert isinstance(spec, Spec), spec.problems
    return apply_overrides(spec, Overrides(**overrides))


def plan(text, **overrides):
    return plan_cases(load(text, **overrides))


def bindings(text):
    spec = load(text)
    return [Binding(spec.variants[case.variant], case) for case in plan_cases(spec)]
