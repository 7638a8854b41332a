"""Turns the cases of one spec into results."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, reduce
from pathlib import Path
from time import perf_counter

from torch import Tensor

from tspec.backends import Backend
from tspec.calls.call import Call
from tspec.calls.context import CaseContext
from tspec.calls.errors import Skip, SpecError, described
from tspec.calls.refusals import without_unnamed_layouts
from tspec.calls.subject import Subject, find_backend, import_requirements, init_values
from tspec.calls.targets import resolve
from tspec.checks import MODULES
from tspec.data.arguments import Arguments
from tspec.data.draw import Infeasible
from tspec.execute import environment
from tspec.execute.case_run import run_case
from tspec.execute.evidence import Evidence
from tspec.nesting import leaves
from tspec.plan.case import Case
from tspec.plan.errors import PlanError
from tspec.plan.marks import matching
from tspec.plan.phase import Phase
from tspec.results import REFUSED_LAYOUT, CaseResult, Fault, Headroom, Repro, Status
from tspec.saving.regression import save_regression
from tspec.spec.backends import capabilities_of
from tspec.spec.expressions import ExpressionError
from tspec.spec.model import Spec
from tspec.torch_internals.dispatcher import OpOverload
from tspec.verdict.stated import measure


def _sharing_exports(backend: Backend) -> Backend:
    """Variants that call one ATen op with one signature then need one export."""
    shared = lru_cache(maxsize=32)(backend.wrap)
    return replace(backend, wrap=lambda op: shared(op) if isinstance(op, OpOverload) else backend.wrap(op))


class Executor:
    def __init__(self, spec: Spec, on_phase: Callable[[Phase], None]) -> None:
        self.spec, self.on_phase = spec, on_phase
        self._backends: dict[str, Backend] = {}
        self._variant: int | None = None
        self._subject: tuple[object, Subject] | None = None
        self._evidence = Evidence()
        warnings.simplefilter("ignore")

    def run(self, case: Case, *, detailed: bool = False) -> CaseResult:
        start = perf_counter()
        status: Status = "error"
        try:
            self.on_phase(Phase.SETUP)
            case = self._admitted(case)
            faults = run_case(context := self._prepare(case, detailed))
            raised = faults[0] if faults and faults[0].kind == "exception" else None
            if plain := raised and without_unnamed_layouts(context.variant, case):
                faults = run_case(context := self._prepare(plain, detailed))
            result = self._result(context, faults, perf_counter() - start)
            if raised and not faults:
                return result._replace(kind=REFUSED_LAYOUT, message=raised.message.partition("\n")[0])
            return result
        except Skip as skip:
            status, kind, message = "skipped", skip.kind, str(skip)
        except Infeasible as reason:
            status, kind, message = "skipped", "outside_domain", str(reason)
        except (SpecError, PlanError, ExpressionError) as error:
            kind, message = "spec", str(error)
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # `pytest.skip` raises no Exception
            kind, message = "spec", f"The case could not be set up or judged: {described(error)}"
        return CaseResult(case.id, status, case.dtype, case.device, case.backend, kind, message, perf_counter() - start)

    def save(self, case: Case, result: CaseResult, folder: Path) -> Repro:
        return save_regression(self.spec, self.prepare(case), result, folder, MODULES)

    def prepare(self, case: Case) -> CaseContext:
        """The case's op and arguments, with nothing run yet."""
        return self._prepare(self._admitted(case))

    def _admitted(self, case: Case) -> Case:
        """The case with its device resolved. Raises Skip where it is not to run here."""
        variant = self.spec.variants[case.variant]
        if self._variant != case.variant:
            import_requirements(variant)
            environment.allow_tf32(variant.allow_tf32)
            self._variant = case.variant
        if case.device == "auto":
            case = case._replace(device=environment.present_device("auto").type)
        if variant.skip and (marks := matching(variant.skip, variant, case)):
            raise Skip("marked", marks[0].reason)
        return case

    def _prepare(self, case: Case, detailed: bool = False) -> CaseContext:
        variant = self.spec.variants[case.variant]
        device = environment.present_device(case.device)
        if case.backend not in self._backends:
            self._backends[case.backend] = _sharing_exports(find_backend(case.backend, self._on_export))
        backend = self._backends[case.backend]
        if variant.grad and not backend.gradients:
            raise Skip("unsupported", f"{case.backend} computes no gradients.")
        if case.layouts and not backend.keeps_layouts:
            raise Skip("unsupported", f"{case.backend} takes only contiguous inputs.")
        if variant.raises and capabilities_of(case.backend).wraps:
            raise Skip("unsupported", "`raises` runs in eager only: torch would raise before any runtime is asked.")
        arguments = Arguments(variant, case, resolve)
        key: object = case.variant, case.dtype, case.device, case.backend
        if variant.init or (variant.reference and variant.reference.init):
            inits = (
                init_values(arguments, "init", variant.init),
                init_values(arguments, "reference", variant.reference and variant.reference.init),
            )
            key = (key, [case.seed if isinstance(leaf, Tensor) else repr(leaf) for _, leaf in leaves(inits)])
        if self._subject is None or self._subject[0] != key:
            self._subject = (key, Subject(arguments, backend, device, self.on_phase))
        return CaseContext(self._subject[1], Call(arguments), detailed=detailed)

    def _on_export(self, exporting: bool) -> None:
        self.on_phase(Phase.EXPORT if exporting else Phase.OP)

    def _result(self, context: CaseContext, faults: list[Fault], seconds: float) -> CaseResult:
        case, judged = context.planned, context.judged.values()
        nonzero, refuted = self._evidence.of(context)
        measured = (measure(each.actual, each.expected) for each in judged if context.detailed)
        return CaseResult(
            case.id,
            "failed" if faults else "passed",
            case.dtype,
            case.device,
            case.backend,
            kind=faults[0].kind if faults else "",
            message="\n".join(fault.text for fault in context.faults),
            seconds=seconds,
            headroom=reduce(Headroom.merged, (each.comparison.headroom for each in judged)) if judged else None,
            notes=tuple(dict.fromkeys(context.notes)),
            nonzero=nonzero,
            refutes_zeros=refuted,
            error_map=next((fault.error_map for fault in faults if fault.error_map), None),
            metrics=min(measured, key=lambda metrics: metrics["snr_db"], default=None),
            faults=tuple(faults),
        )
