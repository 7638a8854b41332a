"""Gathers proof that a spec's tolerance would not let an op that returns zeros pass."""

from collections import defaultdict

from tspec.execute.call import Call
from tspec.execute.judge import Verdict
from tspec.verdict.preprocess import preprocess

# The tag of a saved spec. It has been seen to fail, though its one small case may expect next to nothing.
SHRUNK = "shrunk"

Labels = frozenset[str]


class Evidence:
    def __init__(self) -> None:
        self._refuted: defaultdict[tuple[int, str], Labels] = defaultdict(frozenset)

    def of(self, call: Call, verdict: Verdict) -> tuple[Labels, Labels]:
        """The outputs that are expected to be nonzero, and those for which zeros would fail. One proof is enough.

        A gradient may be zero but for rounding, as a bias before a norm has it, so gradients need no proof.
        """
        if verdict.fault or SHRUNK in call.variant.tags:
            return frozenset(), frozenset()
        key = call.case.variant, call.case.dtype
        refuted = self._refuted[key]
        if refuted.issuperset(verdict.judged):
            return refuted, refuted
        unproven = [label for label in verdict.judged if label not in refuted and label not in call.gradients]
        nonzero = [label for label in unproven if preprocess(verdict.pairs[label][1]).any()]
        self._refuted[key] = refuted = refuted | {label for label in nonzero if verdict.judged[label].refutes_zeros()}
        return refuted.union(nonzero), refuted
