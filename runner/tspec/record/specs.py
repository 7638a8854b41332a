"""Writes the recorded calls of one op as one spec, with a variant for each."""

import os
import re
import sys
from collections import Counter
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple, cast

import torch

from tspec.calls.errors import headline
from tspec.capture.calls import CapturedCall
from tspec.capture.writing import SUFFIXES, SpecFile
from tspec.data.layouts import geometry
from tspec.record.replay import choose_draws, mark_outputs, replay, unwritten_outputs
from tspec.saving.folder import dtype_name
from tspec.saving.spec_text import NoLiteral, OneLine
from tspec.torch_internals.dispatcher import Op, defining_files, runs_on_cpu

_FOR_AN_OP = "Written by tspec record. Remove `values` or `layout` to explore the others at these shapes."
_FOR_A_FUNCTION = """Written by tspec record. `reference: self` finds faults of device, backend, layout and precision,
but never a wrong formula: put a plain implementation in its place, as in `reference: kernels.py:plain`."""
_RANDOM = {"when": "device != cpu or backend != eager", "reason": "only eager on the CPU draws the same numbers"}
_CASES, _CASES_WHEN_LARGE, _LARGE = 12, 3, 1 << 20  # for each variant


class Written(NamedTuple):
    path: Path | None
    variants: int
    left_out: Counter[str]  # calls, by reason


class _LeftOut(Exception):
    """No spec can make this call. The message says why."""


def write_spec(op: str, calls: list[CapturedCall], folder: Path, *, real_tensors: bool) -> Written:
    file = SpecFile(folder, _free_stem(op, folder))
    rows, left_out = [], Counter[str]()
    for call in calls:
        try:
            rows.append(_row(call, file, real_tensors))
        except _LeftOut as reason:
            left_out[str(reason)] += 1
    if not rows:
        return Written(None, 0, left_out)
    keys: dict[str, Any] = {"op": _relative(op, folder)}
    if is_atens := op.startswith("torch.ops.aten."):
        keys["values"] = "normal"
    else:
        is_large = any(sum(each.values.numel() for each in call.snapshots) > _LARGE for call in calls)
        keys |= {"reference": "self", "cases": len(rows) * (_CASES_WHEN_LARGE if is_large else _CASES)}
    if calls[0].schema and not is_atens:
        keys["import"] = [_relative(source, folder) for source in _registering(calls[0])]
    keys["layout"] = "contiguous"
    shared = {key: value for key, value in rows[0].items() if all(row.get(key) == value for row in rows)}
    keys |= {key: value for key, value in shared.items() if len(rows) == 1 or key not in ("inputs", "kwargs")}
    if len(rows) > 1:
        keys["variants"] = [{key: value for key, value in row.items() if key not in keys} for row in rows]
    return Written(file.write(keys, _FOR_AN_OP if is_atens else _FOR_A_FUNCTION), len(rows), left_out)


def _row(call: CapturedCall, file: SpecFile, real_tensors: bool) -> dict[str, Any]:
    try:
        SpecFile(file.folder, file.stem).call(call.inputs, call.kwargs, call.dtype, call.device)
        real = replay(call, {})
    except NoLiteral:
        raise _LeftOut("an argument is no tensor, number, text, dtype or list of them") from None
    except Exception as error:
        raise _LeftOut(f"on copies of its tensors it raises {headline(error).splitlines()[0]:.100}") from None
    if not all(tensor.layout == torch.strided and not tensor.is_quantized for tensor in real):
        raise _LeftOut("its result is sparse or quantised")
    if call.schema and not call.schema.returns and not real:
        raise _LeftOut("it has no result")
    mark_outputs(call, real)
    draws = {} if real_tensors else choose_draws(call, real)
    row: dict[str, Any] = {} if call.device.type == "cpu" else {"device": call.device.type}
    if call.schema and not _has_cpu_kernel(call):
        row["reference"] = {"op": "self", "device": "same"}
    if call.op.startswith("torch.ops.aten."):  # in anyone else's op, unwritten memory is a fault to find
        row |= _comparable_outputs(call, real)
    if call.is_random:
        row["skip"] = [dict(_RANDOM)]
        for snapshot in call.snapshots:  # numbers are dealt out in the order of memory, and the reference's is plain
            snapshot.geometry = geometry("contiguous", tuple(snapshot.values.shape))
    return row | file.call(call.inputs, call.kwargs, call.dtype, call.device, draws)


def _comparable_outputs(call: CapturedCall, real: list[torch.Tensor]) -> dict[str, Any]:
    """`empty` has only a form to check. A fused op's workspace, or a vector of either sign, has no right values."""
    assert call.schema
    unwritten, returned = unwritten_outputs(call, real), sum(call.returned)
    if any(unwritten[returned:]):
        raise _LeftOut("it leaves part of an input unwritten")
    keys: dict[str, Any] = {"guards": {"unwritten": False, "state": False}} if any(unwritten) else {}
    if keys and all(unwritten):
        forms = [OneLine(shape=list(tensor.shape), dtype=dtype_name(tensor.dtype)) for tensor in real]
        return keys | {"reference": "none", "outputs": forms}
    flags = iter(unwritten)
    ignored = [is_tensor and next(flags) for is_tensor in call.returned]
    if re.search("svd|eig", call.op):
        ignored = [output.name in ("U", "V", "Vh", "eigenvectors") for output in call.schema.returns]
    return keys | ({"outputs": ["ignore" if flag else {} for flag in ignored]} if any(ignored) else {})


def _has_cpu_kernel(call: CapturedCall) -> bool:
    return call.device.type == "cpu" or runs_on_cpu(cast(Op, call.function))


def _free_stem(op: str, folder: Path) -> str:
    """A file that is there may have been edited, so the new one gets a number."""
    name = op.rpartition(":")[2].removeprefix("torch.ops.").removesuffix(".default").lstrip("_") or "op"
    stems = (name if number == 1 else f"{name}-{number}" for number in count(1))
    taken = (*SUFFIXES, ".yml")
    return next(stem for stem in stems if not any(os.path.lexists(folder / f"{stem}{suffix}") for suffix in taken))


def _relative(name: str, folder: Path) -> str:
    """A file is named from the spec's folder, so that the two can be committed together."""
    return os.path.relpath(name, folder.resolve()) if os.path.isabs(name) else name


def _registering(call: CapturedCall) -> list[str]:
    """The file or the package that defines a custom op."""
    assert call.schema
    namespace = call.schema.name.partition("::")[0]
    files = defining_files(cast(Op, call.function))
    files = [file for file in files if file and not Path(file).is_relative_to(Path(torch.__file__).parent)]
    installed = {getattr(module, "__file__", None): name for name, module in sys.modules.copy().items() if "." in name}
    sources = [installed.get(file, file) if "site-packages" in file else file for file in files[:1]]
    return sources or [namespace] * (namespace in sys.modules)
