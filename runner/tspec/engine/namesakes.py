"""Two folders may each have a `helpers.py`, but a process has only one module of that name."""

import pkgutil
from pathlib import Path

from tspec.spec.model import Spec


class LocalModules:
    """The modules that the specs of one process can import from beside their code."""

    def __init__(self) -> None:
        self._folders: set[Path] = set()
        self._names: set[str] = set()

    def add(self, spec: Spec) -> bool:
        """Returns whether one of the spec's modules has the name of an earlier one from another folder."""
        targets = (
            target
            for variant in spec.variants
            for target in (variant.op, variant.check, variant.reference and variant.reference.target)
        )
        folders = {target.file.parent for target in targets if target and target.file} - self._folders
        names = {module.name for module in pkgutil.iter_modules(map(str, folders))}
        clashes = not self._names.isdisjoint(names)
        self._folders |= folders
        self._names |= names
        return clashes
