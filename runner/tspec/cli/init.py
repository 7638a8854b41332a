import os
from pathlib import Path
from typing import Annotated

import typer

from tspec.cli.common import say
from tspec.cli.schema import spec_schema
from tspec.engine.errors import CallError

_KERNEL = '''\
import torch


def rms_norm(x, weight, eps):
    """The op under test. Put your own kernel here."""
    wide = x.float()
    scale = torch.rsqrt(wide.square().mean(-1, keepdim=True) + eps)
    return (wide * scale * weight.float()).to(x.dtype)


def plain_rms_norm(x, weight, eps):
    """The reference: what the op should compute, from code that you trust."""
    return torch.nn.functional.rms_norm(x, weight.shape, weight, eps)
'''

_SPEC = """\
# yaml-language-server: $schema=spec.schema.json
# The line above lets an editor complete and explain every key.

op: rms_norm.py:rms_norm               # under test; the path is relative to this file
reference: rms_norm.py:plain_rms_norm

# What is listed is run in every combination. What is left open is explored.
dims:
  B: [1, 8]                            # listed: both sizes
  N: 1..4096                           # open: both ends, tile edges, primes and more
inputs:                                # positional, in this order; layouts and values are explored
  x: {shape: [B, N]}
  weight: {shape: [N]}
kwargs: {eps: 1.0e-6}
dtype: [float32, float16, bfloat16]
device: cpu                            # or [cpu, cuda]; an absent device is skipped
tolerance: auto                        # what rounding explains; or {rtol: 1e-3, atol: 1e-5}
"""


def command(folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to write.")] = Path("specs")) -> None:
    """Write a starter: a small kernel, and a commented spec that passes."""
    from tspec.report.escaping import shell_command

    files = {folder / "rms_norm.py": _KERNEL.encode(), folder / "rms_norm.yaml": _SPEC.encode()}
    if taken := [path for path in files if os.path.lexists(path)]:
        raise CallError(f"{taken[0]} already exists, so nothing was written. Name another folder.")
    if not os.path.lexists(schema := folder / "spec.schema.json"):
        files[schema] = spec_schema()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path, content in files.items():
            path.write_bytes(content)
            say(f"Wrote {path}")
    except OSError as error:
        raise CallError(f"Cannot write to {folder}: {error.strerror}.") from None
    say(f"Next: {shell_command(['tspec', 'run', str(folder)])}")
