"""One row for each mutant and dtype, and the tables that are printed from the rows."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from mutation.verdicts import CAUGHT

THRESHOLDS = (0.05, 0.02)


class Row(NamedTuple):
    source: str
    kernel: str
    mutation: str
    kind: str
    dtype: str
    error: float
    draw: str
    breaks: bool
    passes_by_hand: bool
    status: str | None  # The verdict of tspec, which is asked only about a mutant that is wrong.

    @property
    def is_wrong(self) -> bool:
        return self.error > min(THRESHOLDS)

    @property
    def survives(self) -> bool:
        return self.is_wrong and self.status not in CAUGHT


def print_left_out(reasons: dict[str, str]) -> None:
    kernels = defaultdict(list)
    for kernel, reason in reasons.items():
        kernels[reason].append(kernel)
    for reason, names in kernels.items():
        print(f"Left out, since {reason}: {', '.join(names)}")


def print_survivors(rows: list[Row], *, of_both: bool) -> None:
    """Lists the wrong mutants that tspec passes, the worst first, and if asked those that only the hand test passes."""
    listed = [row for row in rows if row.survives or (of_both and row.is_wrong and row.passes_by_hand)]
    print("\n| kernel | mutation | dtype | error | on | tspec | by hand |\n| --- | --- | --- | --- | --- | --- | --- |")
    for row in sorted(listed, key=lambda row: (not row.survives, -row.error)):
        by_hand = "passed" if row.passes_by_hand else "failed"
        _print_cells([row.kernel, row.mutation, row.dtype, f"{row.error:.1%}", row.draw, row.status, by_hand])


def print_scores(rows: list[Row]) -> None:
    others = Counter(row.breaks for row in rows if not row.is_wrong)
    print(
        f"\n{len(rows)} mutants of {len({row.kernel for row in rows})} kernels, counting each dtype. Not scored: "
        f"{others[True]} that only raise, crash or hang, and {others[False]} that are within {min(THRESHOLDS):.0%}."
    )
    for threshold in THRESHOLDS:
        wrong = [row for row in rows if row.error > threshold]
        print(f"\n| over {threshold:.0%} wrong | mutants | survive tspec | tspec errs | survive the test by hand |")
        print("| --- | --- | --- | --- | --- |")
        _print_score("all", wrong)
        for field in ("source", "kind", "dtype"):
            for value in sorted({getattr(row, field) for row in wrong}):
                _print_score(f"{field} {value}", [row for row in wrong if getattr(row, field) == value])


def _print_score(label: str, rows: list[Row]) -> None:
    survivors = sum(row.survives for row in rows)
    errors = sum(row.status == "error" for row in rows)
    _print_cells([label, len(rows), survivors, errors, sum(row.passes_by_hand for row in rows)])


def _print_cells(cells: Iterable[object]) -> None:
    print(f"| {' | '.join(map(str, cells))} |")
