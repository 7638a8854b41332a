"""Explores the open dims, ranks, `dim_of` and broadcasting of one listed combination."""

from collections.abc import Iterator, Mapping, Sequence
from random import Random
from typing import NamedTuple

from tspec.plan.binding import DROPPED, Binding, active, declared
from tspec.plan.case import Case
from tspec.plan.constraints import FULL_EFFORT, Point, Solver, holds, narrowed
from tspec.plan.sizes import Aim, Size, draw_run, draw_size, nearest
from tspec.spec.arguments import Constant, DimOf, Tensor
from tspec.spec.expressions import Expression
from tspec.spec.model import DimRun, Variant

# A case past these sizes is drawn again, smaller, where the spec allows: many small cases find more than one huge.
_LARGEST_AT_THE_ENDS = 1 << 24
_LARGEST_ELSEWHERE = 1 << 20
_USUAL_EFFORT = 3_000
_DIMS = range(-6, 6)  # a `dim_of` pick, which is wrapped to the tensor's rank


class ShapeGoal(NamedTuple):
    """Where to aim: every dim, and then one dim that differs. A number is the rank of a run of dims."""

    aim: Aim
    dim: str | None = None
    dim_aim: Aim | int = "any"
    broadcasts: bool = True


def edge_goals(variant: Variant) -> list[ShapeGoal]:
    """Each open dim alone at each of its edges, and each rank."""
    targets = []
    for name, dim in variant.dims.items():
        if isinstance(dim, DimRun):
            targets += [ShapeGoal("roomy", name, rank) for rank in dim.rank[:8]]
            targets += [ShapeGoal("roomy", name, "one")]
        elif isinstance(dim, range) and len(dim) > 1:
            targets += [ShapeGoal("roomy", name, "low"), ShapeGoal("roomy", name, "high")]
            targets += [ShapeGoal("roomy", name, "one")] if dim[0] < 1 < dim[-1] else []
    return targets


class ShapeExplorer:
    def __init__(self, variant: Variant, base: Case, rules: Sequence[Expression], rng: Random) -> None:
        self.variant, self.base, self.rng = variant, base, rng
        self.arguments = declared(variant)
        leaves = dict(leaf for item in self.arguments.items() for leaf in active(*item, base.picks))
        fixed: dict[str, object] = {
            name: leaf.value for name, leaf in leaves.items() if isinstance(leaf, Constant) and name not in variant.dims
        }
        fixed |= {"dtype": base.dtype, "device": base.device, "backend": base.backend, **base.dims}
        self.runs = {name: dim for name, dim in variant.dims.items() if isinstance(dim, DimRun)}
        self.ranges = {
            name: narrowed(name, dim, rules, fixed) for name, dim in variant.dims.items() if isinstance(dim, range)
        }
        self.dim_picks = [path for path, leaf in leaves.items() if isinstance(leaf, DimOf)]
        self.broadcasts = [path for path, leaf in leaves.items() if isinstance(leaf, Tensor) and leaf.broadcast]
        choices = [*self.ranges.values(), *(part for run in self.runs.values() for part in (run.rank, run.size))]
        self.is_open = bool(self.dim_picks or self.broadcasts) or any(len(sizes) > 1 for sizes in choices)
        domains: Mapping[str, Sequence[int] | None] = {
            **self.ranges,
            **dict.fromkeys(self.runs),
            **dict.fromkeys(self.dim_picks, _DIMS),
        }
        self.solver = Solver(rules, domains, fixed, self._bind, lambda name: self._draw(name, "any"), rng)
        self.known: Point | None = None  # the last point that satisfied `where`; None if none does
        if all(self.ranges.values()):
            self.known = self.solver.solve(self._point(ShapeGoal("roomy")), (), FULL_EFFORT)

    def explore(self, target: ShapeGoal) -> Binding:
        """A binding of every argument, with `where` satisfied, as near to the target as can be found."""
        largest = _LARGEST_AT_THE_ENDS if "high" in (target.aim, target.dim_aim) else _LARGEST_ELSEWHERE
        binding = self._attempt(target)
        for aim in ("any", "any", "roomy", "low"):
            if binding.elements() <= largest or not self.is_open:
                break
            binding = min(binding, self._attempt(target._replace(aim=aim)), key=Binding.elements)
        return binding

    def survey(self, *, every_rank: bool) -> Iterator[Binding]:
        """Cases with room for as many layouts as there can be."""
        yield self.explore(ShapeGoal("roomy", next(iter(self.runs), None), "high", broadcasts=False))
        for name, run in self.runs.items() if every_rank else ():
            yield from (self.explore(ShapeGoal("roomy", name, rank, broadcasts=False)) for rank in run.rank[:8])

    def _attempt(self, target: ShapeGoal) -> Binding:
        point = self._point(target)
        if self.solver.rules:
            pinned = [target.dim] if target.dim else []
            solved = self.solver.solve(point, pinned, _USUAL_EFFORT) if pinned else None
            self.known = solved or self.solver.solve(point, (), _USUAL_EFFORT) or self.known
            point = self.known or point
        if self.broadcasts and target.aim != "high" and target.broadcasts:
            binding = self._bind(
                point, {path: self._broadcast_pick() for path in self.broadcasts if self.rng.random() < 0.6}
            )
            if all(holds(rule, binding) for rule in self.solver.rules):  # a lower rank changes a `dim_of`
                return binding
        return self._bind(point)

    def _point(self, target: ShapeGoal) -> Point:
        point: Point = {name: self._draw(name, target.aim) for name in self.solver.domains}
        if target.aim == "any" and len(self.ranges) > 1 and self.rng.random() < 0.1:
            # Equal sizes are where a transposed index stays in bounds and a shape test misleads.
            source, copy = self.rng.sample(list(self.ranges), 2)
            point[copy] = nearest(self.ranges[copy], point[source])
        if target.dim:
            if isinstance(target.dim_aim, int):
                point[target.dim] = draw_run(self.runs[target.dim], target.aim, self.rng, target.dim_aim)
            else:
                point[target.dim] = self._draw(target.dim, target.dim_aim)
        return point

    def _draw(self, name: str, aim: Aim) -> Size:
        if name in self.ranges:
            return draw_size(self.ranges[name], aim, self.rng)
        if name in self.runs:
            return draw_run(self.runs[name], aim, self.rng)
        return self.rng.randrange(-60, 60)  # wraps evenly to every rank up to 6

    def _broadcast_pick(self) -> int:
        ones = sum(1 << dim for dim in range(8) if self.rng.random() < 0.4)
        return ones + DROPPED * self.rng.choice((0, 0, 0, 0, 0, 1, 1, 2, 8))

    def _bind(self, point: Point, broadcast: Mapping[str, int] | None = None) -> Binding:
        base = self.base
        dims = {name: base.dims[name] if name in base.dims else point[name] for name in self.variant.dims}
        picks = {**base.picks, **{path: point[path] for path in self.dim_picks}, **(broadcast or {})}
        return Binding(self.variant, base._replace(dims=dims, picks=picks), self.arguments)
