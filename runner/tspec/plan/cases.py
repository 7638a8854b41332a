"""Makes a spec's cases: what is listed runs in every combination, and what is left open is explored."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from tspec.plan.binding import declared
from tspec.plan.case import Case
from tspec.plan.combinations import count_combinations
from tspec.plan.contents import Contents
from tspec.plan.errors import PlanError
from tspec.plan.group import Group, eager_budget
from tspec.spec.arguments import Constant, DimOf, Tensor, TorchConstant
from tspec.spec.expressions import ExpressionError
from tspec.spec.limits import MAX_CASES, MAX_ELEMENTS
from tspec.spec.model import Spec, Variant

# Repeating a call costs half a case, so the first few cases of a group do it, and then one in so many.
_FIRST_REPEATED, _REPEAT_EVERY = 4, 8


@dataclass(frozen=True)
class Overrides:
    """What a call puts in place of the specs' own keys."""

    devices: tuple[str, ...] = ()
    backends: tuple[str, ...] = ()
    seed: int | None = None
    cases: int | None = None


def apply_overrides(spec: Spec, overrides: Overrides) -> Spec:
    changes = {key: value for key, value in vars(overrides).items() if value not in (None, ())}
    return replace(spec, variants=tuple(replace(variant, **changes) for variant in spec.variants)) if changes else spec


def plan_cases(spec: Spec) -> list[Case]:
    _check_count(spec)
    cases: list[Case] = []
    seen: Counter[str] = Counter()
    for index, variant in enumerate(spec.variants):
        try:
            for number, case in _numbered_cases(index, variant):
                seen[case.id] += 1
                label = case.id if seen[case.id] == 1 else f"{case.id}-draw{seen[case.id]}"
                repeat = number < _FIRST_REPEATED or number % _REPEAT_EVERY == _FIRST_REPEATED - 1
                cases.append(case._replace(id=f"{spec.name}[{label}]", repeat=repeat))
        except (PlanError, ExpressionError) as error:
            raise PlanError(f"in the variant {variant.name}: {error}" if variant.name else str(error)) from None
    return cases


def _numbered_cases(index: int, variant: Variant) -> Iterator[tuple[int, Case]]:
    contents, satisfiable = Contents(variant), False
    for dtype, device, backend in itertools.product(variant.dtypes, variant.devices, variant.backends):
        group = Group(variant, Case("", index, dtype, device, backend, {}, {}, {}, {}, 0), contents)
        satisfiable = satisfiable or bool(group.explorers)
        yield from enumerate(group.cases())
    if not satisfiable:
        rules = " and ".join(f"`{rule}`" for rule in variant.where)
        raise PlanError(f"found no dims that satisfy `where`: {rules}. Widen the dims, or loosen the rule")
    contents.check_named()


def check_plan(spec: Spec) -> None:
    """Raises the PlanError that `plan_cases` most likely would, for a small part of its cost."""
    _check_count(spec)
    doubtful = filter(_may_not_plan, spec.variants)
    plan_cases(replace(spec, variants=tuple(replace(row, cases=2, devices=row.devices[:1]) for row in doubtful)))


def _may_not_plan(variant: Variant) -> bool:
    """False where every shape is plain dims of a modest size, and the spec asks for nothing that might not fit."""
    if variant.where or variant.layouts or set(variant.patterns) - {"all", "normal"}:
        return True
    largest = {name: max(dim[0], dim[-1]) for name, dim in variant.dims.items() if isinstance(dim, range)}
    largest |= {name: max(dim) for name, dim in variant.dims.items() if isinstance(dim, tuple)}
    for argument in declared(variant).values():
        if isinstance(argument, Tensor):
            sizes = (
                size if isinstance(size, int) else largest.get(size.text, math.inf) for size in argument.shape or ()
            )
            if argument.layouts or argument.patterns or not math.prod(sizes) <= MAX_ELEMENTS:
                return True
        elif not isinstance(argument, Constant | DimOf | TorchConstant):
            return True
    return False


def _check_count(spec: Spec) -> None:
    count = sum(
        max(count_combinations(variant), eager_budget(variant))
        * len(variant.dtypes)
        * len(variant.devices)
        * len(variant.backends)
        for variant in spec.variants
    )
    if count > MAX_CASES:
        raise PlanError(
            f"this spec has {count:,} cases, past the limit of {MAX_CASES:,}. Lower `cases`, or write long lists of"
            " dims as ranges, which are explored instead of multiplied"
        )
