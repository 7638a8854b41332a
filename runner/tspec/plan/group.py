"""Spends the budget of one variant, dtype, device and backend on its listed combinations."""

import itertools
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from random import Random

from tspec.plan.binding import Binding
from tspec.plan.case import VARIATION_STEP, Case
from tspec.plan.combinations import combinations
from tspec.plan.constraints import split_rules
from tspec.plan.ids import describe_inputs, describe_place
from tspec.plan.schedule import Goal, Preference, eager_goals, export_goals, export_patterns
from tspec.plan.shapes import ShapeExplorer, ShapeGoal, edge_goals
from tspec.plan.sizes import Aim
from tspec.plan.tensor_options import TensorOptions
from tspec.spec.arguments import Layout, Made
from tspec.spec.backends import capabilities_of
from tspec.spec.model import Variant

EXPORT_BUDGET = 48
CASES_PER_EXPORT = 8

# The default budget also ends after this many elements, once the first pass over patterns and layouts is done.
_ELEMENTS_IN_BUDGET = 1 << 26
_FIRST_PASS = 14
_DRAWS_OF_FEW_CASES = 8  # the default budget repeats a case on other data only while it has found fewer than these
_DRAWS_OF_A_PATTERN = 4  # but a pattern takes a few, to show each of its scales
_TRIES_AT_AN_END = 16  # combinations
# Repeating a call costs half a case, so the first few cases do it, and then one in so many.
_FIRST_REPEATED, _REPEAT_EVERY = 4, 8

Dealt = Iterator[tuple[Binding, Goal]]


def default_budget(variant: Variant) -> int:
    """Most faults show in every dtype, so the dtypes share the exploring, and one alone needs more of its own."""
    return {1: 128, 2: 96}.get(len(variant.dtypes), 64)


class Group:
    def __init__(self, spec_name: str, variant: Variant, base: Case, options: TensorOptions) -> None:
        self.variant, self.base, self.options = variant, base, options
        kind = f"{variant.name}-{base.dtype}" if variant.name else base.dtype
        self._id_start = f"{spec_name}[{kind}-{describe_place(base)}"
        # No seed depends on the device or backend, so that each gets the same cases.
        self._seed = f"{variant.seed}-{kind}"
        self.rng = Random(self._seed)
        self._draws: Counter[str] = Counter()
        self._count = 0
        rules = split_rules(variant.where)
        explorers = (ShapeExplorer(variant, listed, rules, self.rng) for listed in combinations(variant, base))
        self.explorers = [explorer for explorer in explorers if explorer.known is not None]
        # By path, what some combination can take. The inner dicts are sets that keep their order.
        self.layouts: defaultdict[str, dict[Layout, None]] = defaultdict(dict)
        self.patterns: defaultdict[str, dict[str, None]] = defaultdict(dict)
        self.open = [explorer for explorer in self.explorers if self._survey(explorer)]

    def cases(self, budget: int | None) -> Iterator[Case]:
        """None is the default budget."""
        if not self.explorers:
            return iter(())
        return self._export_cases(budget) if capabilities_of(self.base.backend).exports else self._eager_cases(budget)

    def _survey(self, explorer: ShapeExplorer) -> bool:
        """Gathers the layouts and patterns that the combination can take, and says if anything in it is open."""
        is_open = explorer.is_open
        pinned = len(self.variant.layouts) == len(self.variant.patterns) == 1 and "all" not in self.variant.patterns
        for binding in explorer.survey(every_rank=explorer is self.explorers[0]):
            for path, layouts in self.options.layouts(binding):
                self.layouts[path].update(dict.fromkeys(layouts))
                is_open |= len(layouts) > 1
            for path, patterns in self.options.patterns(binding):
                self.patterns[path].update(dict.fromkeys(patterns))
                is_open |= len(patterns) > 1
            # A `make` function draws from the case's generator, so for it another case is another input.
            is_open |= not pinned and any(isinstance(tensor, Made) for tensor, _ in binding.blanks.values())
        return is_open

    def _eager_cases(self, budget: int | None) -> Iterator[Case]:
        goals = eager_goals(edge_goals(self.variant), self.layouts, self.patterns, self.rng)
        elements = 0
        for number, (binding, goal) in enumerate(self._deal(budget or default_budget(self.variant), goals)):
            if elements > _ELEMENTS_IN_BUDGET and number >= max(_FIRST_PASS, 2 * len(self.explorers)):
                return
            layouts = self.options.choose_layouts(binding, goal.layouts, self.rng)
            is_needed = bool(budget) or number < len(self.explorers)
            if case := self._case(binding, layouts, goal.patterns, is_needed=is_needed):
                elements += 0 if budget else binding.elements()
                yield case

    def _export_cases(self, budget: int | None) -> Iterator[Case]:
        total = budget or EXPORT_BUDGET
        goals = export_goals(edge_goals(self.variant), self.layouts, self.rng)
        exports = list(self._deal(max(total // CASES_PER_EXPORT, min(total, 2)), goals))
        preferences = export_patterns(self.patterns, self.rng)
        for number, (binding, goal) in enumerate(exports):
            layouts = self.options.choose_layouts(binding, goal.layouts, self.rng)
            # An export costs far more than the cases that then run through it, so by default each gets a full set.
            share = (total + len(exports) - 1 - number) // len(exports) if budget else CASES_PER_EXPORT
            for preference in itertools.islice(preferences, max(share, 1) if self.open else 1):
                if case := self._case(binding, layouts, preference, is_needed=True):
                    yield case

    def _deal(self, budget: int, goals: Iterator[Goal]) -> Dealt:
        """One goal to every combination, and the rest of the budget to those with something open."""
        return itertools.islice(self._deal_without_end(budget, goals), max(budget, len(self.explorers)))

    def _deal_without_end(self, budget: int, goals: Iterator[Goal]) -> Dealt:
        high, low = next(goals), next(goals)
        # Every combination gets both ends only where that leaves half of the budget for all else.
        if 4 * len(self.explorers) <= budget or len(self.explorers) == 1:
            first = [(explorer, high) for explorer in self.explorers] + [(explorer, low) for explorer in self.open]
        else:
            first = list(zip(self.explorers, itertools.chain((high, low), goals), strict=False))
        reached: set[tuple[str, object]] = set()
        for explorer, goal in first:
            binding = explorer.explore(goal.shape)
            reached.update(binding.case.dims.items())
            yield binding, goal
        yield from self._missed_ends(reached)
        turns = list(self.open)
        while turns:
            self.rng.shuffle(turns)
            yield from ((explorer.explore(goal.shape), goal) for explorer, goal in zip(turns, goals, strict=False))

    def _missed_ends(self, reached: set[tuple[str, object]]) -> Dealt:
        """The ends that `where`, or the size of a case, keeps from running along with those of the other dims."""
        ends: tuple[tuple[Aim, int], ...] = (("high", -1), ("low", 0))
        for name, (aim, side) in itertools.product(self.explorers[0].ranges, ends):
            end = sorted(explorer.ranges[name][side] for explorer in self.explorers)[side]
            able = [explorer for explorer in self.open if explorer.ranges[name][side] == end]
            goal = Goal(ShapeGoal("roomy", name, aim), {}, {})
            for explorer in able[:_TRIES_AT_AN_END] if (name, end) not in reached else ():
                binding = explorer.explore(goal.shape)
                if binding.case.dims[name] == end:
                    reached.update(binding.case.dims.items())
                    yield binding, goal
                    break

    def _case(
        self, binding: Binding, layouts: dict[str, Layout], preference: Preference, *, is_needed: bool
    ) -> Case | None:
        """None for yet another draw of the same inputs, unless it is needed."""
        patterns = self.options.choose_patterns(binding, preference, self.rng)
        inputs = describe_inputs(binding, layouts, patterns)
        drawn = self._draws[inputs]
        is_needed = is_needed or bool(patterns and not layouts and drawn < _DRAWS_OF_A_PATTERN)
        if not is_needed and drawn * len(self._draws) >= _DRAWS_OF_FEW_CASES:
            return None
        self._draws[inputs] += 1
        self._count += 1
        return binding.case._replace(
            id=f"{self._id_start}{inputs}{f'-draw{drawn + 1}' if drawn else ''}]",
            layouts=layouts,
            patterns=patterns,
            # From the id alone, so that a case keeps its data when the budget or the rest of the spec changes.
            seed=(zlib.crc32(f"{self._seed}{inputs}".encode()) + drawn * VARIATION_STEP) % 2**32,
            repeat=self._count <= _FIRST_REPEATED or self._count % _REPEAT_EVERY == _FIRST_REPEATED,
        )
