"""Two folders may each have a `helpers.py`, but a process has only one module of that name."""

import pkgutil
from pathlib import Path

from tspec.spec.model import Spec


def local_modules(spec: Spec) -> dict[str, Path]:
    """The modules that the spec's code can import from beside itself, and the folder of each."""
    targets = (
        target
        for variant in spec.variants
        for target in (variant.op, variant.check, variant.reference and variant.reference.target)
    )
    folders = {target.file.parent for target in targets if target and target.file}
    return {module.name: folder for folder in folders for module in pkgutil.iter_modules([str(folder)])}
