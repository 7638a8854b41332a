"""Makes a spec's cases: what is listed runs in every combination, and what is left open is explored."""

import itertools
import math
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from random import Random

from tspec.plan.binding import Binding, declared
from tspec.plan.case import Case
from tspec.plan.combinations import combinations, count_combinations
from tspec.plan.constraints import split_rules
from tspec.plan.contents import Contents
from tspec.plan.errors import PlanError
from tspec.plan.ids import describe_case
from tspec.plan.schedule import Step, eager_steps, export_patterns, export_steps
from tspec.plan.shapes import ShapeExplorer, Target, edge_targets
from tspec.spec.arguments import Constant, DimOf, Tensor, TorchConstant
from tspec.spec.expressions import ExpressionError
from tspec.spec.limits import MAX_CASES, MAX_ELEMENTS
from tspec.spec.model import Spec, Variant

EAGER_BUDGET = 64
EXPORT_BUDGET = 48
CASES_PER_EXPORT = 8

# The default budget also ends after this many elements, once the first pass over patterns and layouts is done.
_ELEMENTS_IN_BUDGET = 1 << 26
_FIRST_PASS = 14
_REPEAT_EVERY = 8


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


def plan_cases(spec: Spec) -> list[Case]:
    _check_count(spec)
    cases: list[Case] = []
    seen: Counter[str] = Counter()
    for index, variant in enumerate(spec.variants):
        try:
            for label, case, repeat in _plan_variant(index, variant):
                seen[label] += 1
                unique = label if seen[label] == 1 else f"{label}-draw{seen[label]}"
                # Every device and backend gets the same numbers where it has the same generator.
                seed = zlib.crc32(f"{variant.seed}-{case.seed}".encode())
                cases.append(Case(f"{spec.name}[{unique}]", *case[1:9], seed, repeat))  # type: ignore[call-arg]
        except (PlanError, ExpressionError) as error:
            raise PlanError(f"in the variant {variant.name}: {error}" if variant.name else str(error)) from None
    return cases


def _check_count(spec: Spec) -> None:
    count = sum(
        max(count_combinations(variant), variant.cases or EAGER_BUDGET)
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


def _plan_variant(index: int, variant: Variant) -> Iterator[tuple[str, Case, bool]]:
    contents, planned = Contents(variant), False
    for dtype, device, backend in itertools.product(variant.dtypes, variant.devices, variant.backends):
        group = _Group(variant, Case("", index, dtype, device, backend, {}, {}, {}, {}, 0), contents)
        for number, (label, case) in enumerate(group.cases()):
            planned = True
            yield label, case, number < 3 or number % _REPEAT_EVERY == 3
    if not planned:
        rules = " and ".join(f"`{rule}`" for rule in variant.where)
        raise PlanError(f"found no dims that satisfy `where`: {rules}. Widen the dims, or loosen the rule")
    contents.check_named()


class _Group:
    """The cases of one dtype, device and backend."""

    def __init__(self, variant: Variant, base: Case, contents: Contents) -> None:
        self.variant, self.contents, self.exports = variant, contents, base.backend != "eager"
        self.rng = Random(f"{variant.seed}-{base.variant}-{base.dtype}")
        rules = split_rules(variant.where)
        explorers = (ShapeExplorer(variant, base, listed, rules, self.rng) for listed in combinations(variant))
        self.explorers = [explorer for explorer in explorers if explorer.is_satisfiable]
        self.layouts: dict[str, dict[object, None]] = {}
        self.patterns: dict[str, dict[str, None]] = {}
        self.is_open = [self._survey(explorer) for explorer in self.explorers]

    def _survey(self, explorer: ShapeExplorer) -> bool:
        """Gathers the layouts and patterns that the combination can take, and says if anything in it is open."""
        binding = explorer.explore(Target("roomy", *next(((run, "high") for run in explorer.runs), ())))  # type: ignore[arg-type]
        layouts, patterns = list(self.contents.layouts(binding)), list(self.contents.patterns(binding))
        for path, possible in layouts:
            self.layouts.setdefault(path, {}).update(dict.fromkeys(possible))
        for path, names in patterns:
            self.patterns.setdefault(path, {}).update(dict.fromkeys(names))
        # A function that makes an argument draws from the case's generator, so another case is another input.
        draws = any(blank.shape is None and hasattr(tensor, "target") for tensor, blank in binding.blanks.values())
        pinned = len(self.variant.layouts) == len(self.variant.patterns) == 1
        return explorer.is_open or (draws and not pinned) or any(len(options) > 1 for _, options in layouts + patterns)

    def cases(self) -> Iterator[tuple[str, Case]]:
        if not self.explorers:
            return
        if self.exports:
            yield from self._export_cases()
            return
        default = self.variant.cases is None
        steps = eager_steps(
            edge_targets(self.variant), self._options(self.layouts), self._options(self.patterns), self.rng
        )
        seen: Counter[str] = Counter()
        elements = 0
        for number, (explorer, step) in enumerate(self._spread(self.variant.cases or EAGER_BUDGET, steps)):
            if default and elements > _ELEMENTS_IN_BUDGET and number >= max(_FIRST_PASS, len(self.explorers)):
                return
            binding = explorer.explore(step.target)
            label, case = self._case(binding, self.contents.choose_layouts(binding, step.layouts, self.rng), step)
            seen[label] += 1
            if not default or seen[label] <= 8 // (1 + len(seen)) + 1:
                elements += binding.elements()
                yield label, case

    def _export_cases(self) -> Iterator[tuple[str, Case]]:
        budget = self.variant.cases or EXPORT_BUDGET
        steps = export_steps(edge_targets(self.variant), self._options(self.layouts), self.rng)
        exports = list(self._spread(max(budget // CASES_PER_EXPORT, min(budget, 2)), steps))
        patterns = export_patterns(self._options(self.patterns), self.rng)
        varies = any(self.is_open)
        for number, (explorer, step) in enumerate(exports):
            binding = explorer.explore(step.target)
            layouts = self.contents.choose_layouts(binding, step.layouts, self.rng)
            share = (budget + len(exports) - 1 - number) // len(exports)
            if self.variant.cases is None:  # an export costs far more than the cases that then run through it
                share = max(share, CASES_PER_EXPORT)
            for wish in itertools.islice(patterns, max(share, 1) if varies else 1):
                yield self._case(binding, layouts, step._replace(patterns=wish))

    def _spread(self, budget: int, steps: Iterator[Step]) -> Iterator[tuple[ShapeExplorer, Step]]:
        """Deals the steps out: one to every combination, and the rest of the budget to those with something open."""
        high, low = next(steps), next(steps)
        still_open = [explorer for explorer, is_open in zip(self.explorers, self.is_open, strict=True) if is_open]
        spare = budget - len(self.explorers)
        # Every combination gets both ends only where that leaves half of the budget for all else.
        if 4 * len(self.explorers) <= budget:
            yield from ((explorer, high) for explorer in self.explorers)
            yield from ((explorer, low) for explorer in still_open)
            spare -= len(still_open)
        else:
            steps = itertools.chain((high, low), steps)
            yield from zip(self.explorers, steps, strict=False)
        while still_open and spare > 0:
            self.rng.shuffle(still_open)
            yield from zip(still_open[:spare], steps, strict=False)
            spare -= len(still_open)

    @staticmethod
    def _options(found: dict[str, dict[object, None]] | dict[str, dict[str, None]]) -> dict[str, list[object]]:
        return {path: list(options) for path, options in found.items()}

    def _case(self, binding: Binding, layouts: dict[str, object], step: Step) -> tuple[str, Case]:
        patterns = self.contents.choose_patterns(binding, step.patterns, self.rng)
        case = Case(*binding.case[:7], layouts, patterns, self.rng.getrandbits(32))  # type: ignore[arg-type, call-arg]
        return describe_case(case, binding), case
