"""The noisy runs of a scan take memory in proportion to its length."""

import torch

from tspec.checks.promises._costs import Allocations
from tspec.verdict.rounding.reference_runs import ReferenceRuns


def test_a_noisy_run_never_makes_the_mask_of_a_decomposed_scan():
    x = torch.rand(1, 8192)
    runs = ReferenceRuns({"x": x}, lambda inputs: {"y": inputs["x"].cumsum(-1)}, {"y": x.cumsum(-1)}, {}, {})
    with (allocations := Allocations()).watcher:
        noisy = runs.noisy(0)["y"]
    assert not torch.equal(noisy, runs.exact.values["y"])
    assert 0 < allocations.bytes < x.numel() ** 2 / 4
