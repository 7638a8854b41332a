"""Spends the budget of one variant, dtype, device and backend on its listed combinations."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator
from random import Random

from tspec.plan.binding import Binding
from tspec.plan.case import Case
from tspec.plan.combinations import combinations
from tspec.plan.constraints import split_rules
from tspec.plan.contents import Contents
from tspec.plan.ids import describe_case
from tspec.plan.schedule import Step, Wish, eager_steps, export_patterns, export_steps
from tspec.plan.shapes import ShapeExplorer, Target, edge_targets
from tspec.spec.arguments import Layout, Made
from tspec.spec.model import Variant

EXPORT_BUDGET = 48
CASES_PER_EXPORT = 8

# The default budget also ends after this many elements, once the first pass over patterns and layouts is done.
_ELEMENTS_IN_BUDGET = 1 << 26
_FIRST_PASS = 14
_DRAWS_OF_FEW_CASES = 8  # the default budget repeats a case on other data only while it has found fewer than these


def eager_budget(variant: Variant) -> int:
    """Most faults show in every dtype, so the dtypes share the exploring, and one alone needs more of its own."""
    return variant.cases or {1: 128, 2: 96}.get(len(variant.dtypes), 64)


class Group:
    def __init__(self, variant: Variant, base: Case, contents: Contents) -> None:
        self.variant, self.contents, self.is_eager = variant, contents, base.backend == "eager"
        # Not seeded by the device, so that every device gets the same cases.
        self.rng = Random(f"{variant.seed}-{base.variant}-{base.dtype}")
        rules = split_rules(variant.where)
        explorers = (ShapeExplorer(variant, base, listed, rules, self.rng) for listed in combinations(variant))
        self.explorers = [explorer for explorer in explorers if explorer.is_satisfiable]
        # By path, what some combination can take. The inner dicts are sets that keep their order.
        self.layouts: defaultdict[str, dict[Layout, None]] = defaultdict(dict)
        self.patterns: defaultdict[str, dict[str, None]] = defaultdict(dict)
        self.open = [explorer for explorer in self.explorers if self._survey(explorer)]

    def cases(self) -> Iterator[Case]:
        """Their ids are not yet unique, and lack the spec's name."""
        return iter(()) if not self.explorers else self._eager_cases() if self.is_eager else self._export_cases()

    def _survey(self, explorer: ShapeExplorer) -> bool:
        """Gathers the layouts and patterns that the combination can take, and says if anything in it is open."""
        binding = explorer.explore(Target("roomy", next(iter(explorer.runs), None), "high"))
        layouts, patterns = dict(self.contents.layouts(binding)), dict(self.contents.patterns(binding))
        for path in layouts:
            self.layouts[path].update(dict.fromkeys(layouts[path]))
        for path in patterns:
            self.patterns[path].update(dict.fromkeys(patterns[path]))
        # A `make` function draws from the case's generator, so for it another case is another input.
        draws = any(isinstance(tensor, Made) for tensor, _ in binding.blanks.values())
        pinned = len(self.variant.layouts) == len(self.variant.patterns) == 1
        has_choice = any(len(options) > 1 for options in (*layouts.values(), *patterns.values()))
        return explorer.is_open or has_choice or (draws and not pinned)

    def _eager_cases(self) -> Iterator[Case]:
        steps = eager_steps(edge_targets(self.variant), self.layouts, self.patterns, self.rng)
        stated, elements = self.variant.cases, 0
        seen: Counter[str] = Counter()
        for number, (explorer, step) in enumerate(self._deal(eager_budget(self.variant), steps)):
            if elements > _ELEMENTS_IN_BUDGET and number >= max(_FIRST_PASS, 2 * len(self.explorers)):
                return
            binding = explorer.explore(step.target)
            case = self._case(binding, self.contents.choose_layouts(binding, step.layouts, self.rng), step.patterns)
            if stated:
                yield case
            elif seen[case.id] * len(seen) < _DRAWS_OF_FEW_CASES:
                seen[case.id] += 1
                elements += binding.elements()
                yield case

    def _export_cases(self) -> Iterator[Case]:
        budget = self.variant.cases or EXPORT_BUDGET
        steps = export_steps(edge_targets(self.variant), self.layouts, self.rng)
        exports = list(self._deal(max(budget // CASES_PER_EXPORT, min(budget, 2)), steps))
        patterns = export_patterns(self.patterns, self.rng)
        for number, (explorer, step) in enumerate(exports):
            binding = explorer.explore(step.target)
            layouts = self.contents.choose_layouts(binding, step.layouts, self.rng)
            # An export costs far more than the cases that then run through it, so by default each gets a full set.
            share = (budget + len(exports) - 1 - number) // len(exports) if self.variant.cases else CASES_PER_EXPORT
            for wish in itertools.islice(patterns, max(share, 1) if self.open else 1):
                yield self._case(binding, layouts, wish)

    def _deal(self, budget: int, steps: Iterator[Step]) -> Iterator[tuple[ShapeExplorer, Step]]:
        """One step to every combination, and the rest of the budget to those with something open."""
        spare, turns = budget - len(self.explorers), list(self.open)
        # Every combination gets both ends only where that leaves half of the budget for all else.
        if 4 * len(self.explorers) <= budget:
            high, low = next(steps), next(steps)
            yield from ((explorer, high) for explorer in self.explorers)
            yield from ((explorer, low) for explorer in turns)
            spare -= len(turns)
        else:
            yield from zip(self.explorers, steps, strict=False)
        while turns and spare > 0:
            self.rng.shuffle(turns)
            yield from zip(turns[:spare], steps, strict=False)
            spare -= len(turns)

    def _case(self, binding: Binding, layouts: dict[str, Layout], wish: Wish) -> Case:
        patterns = self.contents.choose_patterns(binding, wish, self.rng)
        case = binding.case._replace(layouts=layouts, patterns=patterns, seed=self.rng.getrandbits(32))
        return case._replace(id=describe_case(case, binding))
