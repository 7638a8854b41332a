"""The bits of the op's results and gradients never change, however often it is called on the same inputs."""

from tspec.calls.call import buffer_label, written_label
from tspec.calls.context import CaseContext, Finding
from tspec.calls.pieces import LARGE, is_unchanged
from tspec.check_list import CheckInfo
from tspec.checks._probes import Probe, attempt_of, using_threads
from tspec.checks.promises._costs import users_threads
from tspec.checks.promises._verdicts import kept, not_applicable, not_tried, on_threads, raised
from tspec.results import Fault
from tspec.saving.script import Script
from tspec.saving.script_helpers import other_bits
from tspec.saving.script_text import indented

INFO = CheckInfo(kinds={"deterministic": "bits change between calls"})

_CALLS, _CALLS_IF_LARGE, _CALLS_IN_A_SCRIPT = 10, 4, 200


def run(case: CaseContext) -> Finding | None:
    """Torch's generator starts from one seed each time, so that a random op can keep this promise too."""
    if not case.can_repeat:
        raise not_tried("The op may keep state between its steps, which cannot be set back.")
    threads = users_threads()
    with using_threads(threads):
        return _first_change(case) or kept(case, *on_threads(case, threads))


def _first_change(case: CaseContext) -> Finding | None:
    first = None
    # While a failure is shrunk, more calls keep a rare change from being missed.
    for number in range(_CALLS_IF_LARGE if case.call.elements > LARGE else _CALLS * (3 if case.detailed else 1)):
        attempt = attempt_of(case, Probe())
        if attempt.error:
            return Finding(raised(case, attempt.error))
        results = case.call.results(attempt.outcome)
        first = first or {label: output.clone() for label, output in results.items()}
        for label, output in results.items():
            if not case.ignores(label) and not is_unchanged(first[label], output):
                if case.variant.compares_distributions:
                    raise not_applicable("The op draws from a generator of its own.")
                difference = other_bits(output, first[label])
                message = f"{label} has other bits in call {number + 1} than in the first: {difference}."
                return Finding(Fault("deterministic", message))
    return None


def script(script: Script) -> None:
    script.start.append("earlier = None")
    loop = [f"torch.set_num_threads({users_threads()})", f"for _ in range({_CALLS_IN_A_SCRIPT}):"]
    script.around_all = lambda lines: [*loop, indented(lines)]
    case = script.case
    changed = [written_label(operand.path) for operand in case.call.written if operand.role == "inout"]
    changed += map(buffer_label, case.subject.compared_buffers)
    script.after_call(
        f"results = copies_of([{', '.join([f'*{script.results()}', *(script.sources[label] for label in changed)])}])",
        "earlier = earlier or results",
        "assert not any(map(other_bits, results, earlier)), 'the bits changed'",
    )
