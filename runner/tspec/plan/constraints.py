"""Finds values for the open dims and picks that satisfy `where`, however rare those are."""

import ast
import itertools
import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from random import Random
from typing import Any

from tspec.plan.sizes import Size
from tspec.spec.expressions import Expression, ExpressionError, Scope

Point = dict[str, Any]  # the size of each open dim, the shape of each run, and the pick of each `dim_of`

_MOST_FILTERED = 1 << 15  # a longer range is searched from where each draw falls instead
_LONGEST_SWEEP = 4096
FULL_EFFORT = 200_000  # evaluations, before a `where` is called unsatisfiable


def split_rules(where: Sequence[Expression]) -> list[Expression]:
    """`a and b` as two rules, so that each can be mended alone."""
    rules = []
    for rule in where:
        tree = ast.parse(rule.text.replace("\n", " "), mode="eval").body
        if isinstance(tree, ast.BoolOp) and isinstance(tree.op, ast.And):
            rules += split_rules([Expression(ast.unparse(part)) for part in tree.values])
        else:
            rules.append(rule)
    return rules


def holds(rule: Expression, scope: Scope) -> bool:
    """A rule with no value for these numbers, as `N % G` has none at G = 0, rules the case out."""
    try:
        return bool(rule.evaluate(scope))
    except ExpressionError as error:
        if isinstance(error.__context__, ArithmeticError | IndexError | ValueError):
            return False
        raise


def narrowed(name: str, sizes: range, rules: Sequence[Expression], fixed: Mapping[str, object]) -> Sequence[int]:
    """The sizes that the rules about this one dim allow. Their ends are then the ends that run."""
    own = [rule for rule in rules if name in rule.names and rule.names <= {name, *fixed}]
    if not own or len(sizes) > _MOST_FILTERED:
        return sizes
    return [size for size in sizes if all(holds(rule, {**fixed, name: size}) for rule in own)]


class Solver:
    """Min-conflicts search: take a broken rule, and sweep one of its variables for the nearest value that mends it."""

    def __init__(
        self,
        rules: Sequence[Expression],
        domains: Mapping[str, Sequence[int] | None],
        scope_of: Callable[[Point], Scope],
        redraw: Callable[[str], Size],
        rng: Random,
    ) -> None:
        """A domain of None cannot be listed, only drawn from."""
        self.rules, self.domains, self.scope_of, self.redraw, self.rng = rules, domains, scope_of, redraw, rng
        self.space = math.prod(len(domain) if domain is not None else 1000 for domain in domains.values())
        self.effort = 0

    def solve(self, point: Point, pinned: Collection[str], effort: int) -> Point | None:
        """A point near this one that breaks no rule and keeps the pinned values."""
        self.effort = min(effort, 50 * self.space)
        point = dict(point)
        while broken := self._broken(point):
            rule = self.rng.choice(broken)
            # A rule may also depend on a variable through an argument that it names.
            through_arguments = any(name not in self.domains for name in rule.names)
            free = [name for name in self.domains if name not in pinned and (through_arguments or name in rule.names)]
            if not free or self.effort <= 0:
                return None
            name = self.rng.choice([name for name in free if name in rule.names] * 4 + free)
            if not self._sweep(point, name, rule, len(broken)):
                for other in free:
                    if self.rng.random() < 0.5:
                        point[other] = self.redraw(other)
        return point

    def _broken(self, point: Point) -> list[Expression]:
        self.effort -= 1
        scope = self.scope_of(point)
        return [rule for rule in self.rules if not holds(rule, scope)]

    def _sweep(self, point: Point, name: str, rule: Expression, broken: int) -> bool:
        start, sideways = point[name], None
        for candidate in itertools.islice(self._candidates(name, start), min(_LONGEST_SWEEP, self.effort + 1)):
            point[name] = candidate
            self.effort -= 1
            if holds(rule, self.scope_of(point)):
                if len(self._broken(point)) < broken:
                    return True
                if sideways is None:
                    sideways = point[name]
                elif self.rng.random() < 0.05:
                    break
        point[name] = start if sideways is None else sideways
        return sideways is not None and self.rng.random() < 0.8

    def _candidates(self, name: str, start: Size) -> Iterator[Size]:
        domain = self.domains[name]
        if domain is None or not isinstance(start, int):
            yield from (self.redraw(name) for _ in range(16))
            return
        middle = domain.index(start) if start in domain else 0
        for distance in range(1, len(domain)):
            yield from (domain[at] for at in (middle - distance, middle + distance) if 0 <= at < len(domain))
            # Doubling steps reach the far parts of a range that is too long to sweep.
            if len(domain) > _LONGEST_SWEEP and distance < 64:
                yield from (nearby for nearby in (1 << distance, start >> distance) if nearby in domain)
