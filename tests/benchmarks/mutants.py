"""Makes wrong kernels from correct ones, and prints those that tspec passes: python tests/benchmarks/mutants.py --help

The exit status is 1 if a mutant that is over 5% wrong survives, or if tspec fails a kernel that has no mutation.
"""

import argparse
import json
import os
import random
import sys
import tempfile
from functools import partial
from pathlib import Path

from mutation import PACKAGES
from mutation.findings import Findings
from mutation.isolation import isolated
from mutation.kernels import DTYPES, SOURCES, TRITON_SOURCE, Kernel, kernels_of, load_op
from mutation.mutations import RULES, Mutation
from mutation.scores import THRESHOLDS, Row, print_left_out, print_scores, print_survivors
from mutation.verdicts import Verdicts, warm_up


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--source", nargs="+", choices=SOURCES, default=SOURCES, help="the folders of tests/ to take kernels from")
    add("--kernel", nargs="+", default=[""], metavar="TEXT", help="only kernels with one of these in their name")
    add("--kind", nargs="+", choices=RULES, default=list(RULES), help="only these kinds of mutation")
    add("--dtype", nargs="+", choices=DTYPES, default=DTYPES)
    add("--kernels", type=int, metavar="N", help="sample N kernels of each source")
    add("--mutations", type=int, metavar="N", help="sample N mutations of each torch kernel")
    add("--triton-mutations", type=int, default=8, metavar="N", help="and N of each Triton kernel (default: 8)")
    add("--seed", type=int, default=0, help="of the samples")
    add("--tspec-seed", type=int, default=0, help="of tspec's cases")
    add("--cache", type=Path, metavar="FOLDER", help="keeps the oracle's findings, so that a rerun only runs tspec")
    add("--json", type=Path, metavar="FILE", help="write a row for each mutant and dtype")
    add("--survivors-of", type=Path, metavar="FILE", help="run only the survivors in this earlier --json")
    add("--list-by-hand", action="store_true", help="also list the mutants that only the hand-written test passes")
    options = parser.parse_args()
    if TRITON_SOURCE in options.source and not (PACKAGES / ".installed").exists():
        parser.error(f"{TRITON_SOURCE} needs the packages that `make test` installs in {PACKAGES}")
    options.survivors = None
    if options.survivors_of:
        rows = [Row(**fields) for fields in json.loads(options.survivors_of.read_text())]
        options.survivors = {(row.kernel, row.mutation, row.dtype) for row in rows if row.survives}
    return options


def sample(items: list, count: int | None, seed: str) -> list:
    """A larger sample holds every smaller one of the same seed, so the cache serves both."""
    return items if count is None else random.Random(seed).sample(items, len(items))[:count]


def choose_kernels(options: argparse.Namespace) -> tuple[list[Kernel], dict[str, str]]:
    """The kernels to mutate, and why each of the others is left out. Triton's come last, as its import slows forks."""
    chosen, left_out = [], {}
    for source in sorted(set(options.source), key=SOURCES.index):
        named = [kernel for kernel in kernels_of(source) if any(text in kernel.name for text in options.kernel)]
        if options.survivors is not None:
            named = [kernel for kernel in named if any(kernel.name == name for name, _, _ in options.survivors)]
        left_out |= {kernel.name: kernel.why_left_out() for kernel in named if kernel.why_left_out()}
        usable = [kernel for kernel in named if kernel.name not in left_out]
        chosen += sample(usable, options.kernels, f"{options.seed} {source}")
    return chosen, left_out


def choose_mutations(kernel: Kernel, mutations: list[Mutation], options: argparse.Namespace) -> list[Mutation]:
    mutations = [mutation for mutation in mutations if mutation.kind in options.kind]
    if options.survivors is not None:
        names = {mutation for name, mutation, _ in options.survivors if name == kernel.name}
        return [mutation for mutation in mutations if mutation.name in names]
    count = options.triton_mutations if kernel.is_triton else options.mutations
    return sample(mutations, count, f"{options.seed} {kernel.name}")


def score(kernel: Kernel, options: argparse.Namespace, scratch: Path) -> tuple[list[Row], list[str]]:
    """The rows of the kernel's mutants, and the cases that tspec failed without a mutation."""
    findings = Findings(kernel, options.cache or scratch)
    mutations = choose_mutations(kernel, findings.mutations(), options)
    found = findings.of(mutations, scratch)
    rows, wrong = [], []
    for mutation in mutations:
        own = [
            Row(kernel.source, kernel.name, mutation.name, mutation.kind, dtype, *finding, status=None)
            for dtype, finding in found[mutation.name].items()
            if dtype in options.dtype
            and (options.survivors is None or (kernel.name, mutation.name, dtype) in options.survivors)
        ]
        rows += own
        if any(row.is_wrong for row in own):
            wrong.append((mutation, [row.dtype for row in own if row.is_wrong]))
    verdicts = Verdicts(kernel, scratch, options.tspec_seed)
    statuses = verdicts.of(wrong)
    return [row._replace(status=statuses.get((row.mutation, row.dtype))) for row in rows], verdicts.false_alarms


def main() -> int:
    options = parse_options()
    if options.cache:
        options.cache.mkdir(parents=True, exist_ok=True)
    kernels, left_out = choose_kernels(options)
    rows, is_any_blamed = [], False
    warm_up()
    for kernel in kernels:
        if kernel.is_triton:
            load_op(kernel.spec)  # Its package takes seconds to import, and the next kernels need it too.
        with tempfile.TemporaryDirectory() as scratch:
            own, false_alarms = isolated(partial(score, kernel, options, Path(scratch)))
        if false_alarms:
            left_out[kernel.name] = f"tspec does not pass {false_alarms[0]} without a mutation"
            is_any_blamed = True
            continue
        if not own:
            left_out[kernel.name] = "it has no such mutation, or is itself over 1% off on every draw"
        rows += own
        if options.json:
            options.json.write_text(json.dumps([row._asdict() for row in rows], indent=1))
        wrong, survivors = sum(row.is_wrong for row in own), sum(row.survives for row in own)
        print(f"[{sum(os.times()[:4]):.0f} CPU s] {kernel.name}: {wrong} wrong, {survivors} survive", file=sys.stderr)
    print_left_out(left_out)
    print_survivors(rows, of_both=options.list_by_hand)
    print_scores(rows)
    return int(is_any_blamed or any(row.survives and row.error > max(THRESHOLDS) for row in rows))


if __name__ == "__main__":
    sys.exit(main())
