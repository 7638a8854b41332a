"""Decides which calls of an op get guard bands. They cost some microseconds for each of torch's ops that it runs."""

from tspec.calls.bands import GuardBands
from tspec.spec.arguments import Target

_FEW_OPS = 100  # as the wrapper of a kernel has, unlike a model or a loop over tiles


def is_torchs_own(op: Target) -> bool:
    is_custom = op.attribute.startswith("torch.ops.") and not op.attribute.startswith("torch.ops.aten.")
    return not (op.file or op.module or is_custom) and op.attribute.startswith("torch.")


class Watching:
    """What the watched calls of one op have shown. The first case is watched, and so is every repeated call."""

    def __init__(self, *, is_possible: bool) -> None:
        self.is_possible = is_possible
        self.saw_custom_op = self.has_given_up = False
        self.registrations_checked = 0
        self._has_watched = self._needs_bands = False

    @property
    def is_wanted_always(self) -> bool:
        """A stray write outside a band would break the heap, and some later case would get the blame."""
        return self._needs_bands or not self._has_watched

    def give_up(self) -> None:
        self.is_possible, self.has_given_up = False, True

    def learn(self, bands: GuardBands) -> None:
        self._has_watched = True
        self.saw_custom_op |= bands.custom_ops > 0
        self._needs_bands |= bool(bands.damage or (bands.tensors and bands.ops <= _FEW_OPS))
