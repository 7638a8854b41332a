"""The bits of the op's results and gradients never change, however often it is called on the same inputs."""

import torch

from tspec.calls.context import CaseContext, Finding
from tspec.calls.pieces import LARGE, is_unchanged
from tspec.check_list import CheckInfo
from tspec.checks._probes import Probe, attempt_of
from tspec.checks.promises._verdicts import not_applicable, raised
from tspec.results import Fault
from tspec.saving.script import Script
from tspec.saving.script_helpers import other_bits
from tspec.saving.script_text import indented

INFO = CheckInfo(kinds={"deterministic": "bits change between calls"})

_CALLS, _CALLS_IF_LARGE, _CALLS_IN_A_SCRIPT = 10, 4, 200


def run(case: CaseContext) -> Finding | None:
    """Torch's generator starts from one seed each time, so that a random op can keep this promise too."""
    first = None
    # While a failure is shrunk, more calls keep a rare change from being missed.
    for number in range(_CALLS_IF_LARGE if case.call.elements > LARGE else _CALLS * (3 if case.detailed else 1)):
        attempt = attempt_of(case, Probe())
        if attempt.error:
            return Finding(raised(case, attempt.error))
        first = first or attempt.outcome.copy()
        for label, output in attempt.outcome.outputs.items():
            if torch.is_tensor(output) and not case.ignores(label) and not is_unchanged(first.outputs[label], output):
                if case.variant.compares_distributions:
                    raise not_applicable("The op draws from a generator of its own.")
                difference = other_bits(output, first.outputs[label])
                message = f"{label} has other bits in call {number + 1} than in the first: {difference}."
                return Finding(Fault("deterministic", message))
    return None


def script(script: Script) -> None:
    script.start.append("earlier = None")
    script.around_all = lambda lines: [f"for _ in range({_CALLS_IN_A_SCRIPT}):", indented(lines)]
    script.after_call(
        f"results = [got.detach().clone() for got in {script.results()} if torch.is_tensor(got)]",
        "earlier = earlier or results",
        "assert not any(map(other_bits, results, earlier)), 'the bits changed'",
    )
