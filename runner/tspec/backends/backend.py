"""What the executor sees of a backend."""

from collections.abc import Callable
from dataclasses import dataclass

from tspec.backends.signatures import Op


@dataclass(frozen=True)
class Backend:
    wrap: Callable[[Op], Op]  # takes a function or a module, and gives a callable with the same parameters
    script: str  # Python source that defines `wrap` without tspec
    keeps_layouts: bool = True  # if not, it is given contiguous inputs, and the guards of memory are off
    gradients: bool = True
