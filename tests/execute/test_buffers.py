"""The guards find exactly what was written, at any size, and without moving a tensor off its device."""

import random
from functools import partial
from pathlib import Path

import pytest
import torch

from tspec.calls import pieces
from tspec.calls.buffers import Buffer
from tspec.calls.near import is_near
from tspec.calls.poison import Poison
from tspec.data.arguments import Operand
from tspec.data.layouts import lay_out

LAYOUTS = ("contiguous", "transposed", "strided", "padded", "offset", "expanded", "channels_last")

ON_A_DEVICE = """
import torch, toy_device
from tspec.calls.buffers import Buffer
from tspec.data.global_generators import has_drawn
from tspec.calls.near import is_near
from tspec.calls.pieces import changes
from tspec.calls.poison import Poison
from tspec.checks.promises._costs import Allocations
from tspec.data.arguments import Operand
from tspec.data.layouts import geometry
from tspec.torch_internals.custom_ops import QuickWatcher

values = torch.ones(4096, 4096, device="toy")
buffer = Buffer(Operand("x", values, geometry("padded", values.shape)), Poison())
buffer.tensor[4000, 7] = 3
buffer.tensor.as_strided([1], [1], 3000 * 4104 + 4097).zero_()

def guard():
    assert changes(values, buffer.tensor) == (1, 4000 * 4096 + 7, 4000 * 4096 + 7)
    assert buffer.written_beside() == (3000 * 4104 + 4097,) * 2
    assert not is_near(values, buffer.tensor)

def on_the_host(op, args, kwargs):
    result = op(*args, **kwargs)
    assert not (torch.is_tensor(result) and result.is_cpu and result.nbytes > 1 << 16), op
    return result

with QuickWatcher(on_the_host):
    guard()
with (allocations := Allocations()).watcher:
    guard()
assert allocations.bytes < values.nbytes, allocations.bytes

torch.manual_seed(3)
assert not has_drawn(3, values.device)
torch.rand(1, device="toy")
assert has_drawn(3, values.device) and has_drawn(3, values.device)
"""


@pytest.fixture
def tiny_pieces(monkeypatch):
    monkeypatch.setattr(pieces, "split", partial(pieces.split, most=7))
    monkeypatch.setattr(pieces, "_SMALL", 3)


@pytest.mark.parametrize("dtype", [torch.bool, torch.bfloat16, torch.float32, torch.complex128])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_write_is_either_beside_the_tensor_or_in_it(tiny_pieces, layout, dtype):
    dice = random.Random(layout)
    values, geometry = lay_out(torch.zeros(2, 3, 2, 3, dtype=dtype), layout, (), 0)
    places = torch.arange(1000).as_strided(values.shape, geometry.strides).flatten().tolist()
    for place in (-2, max(places) + 1, *dice.sample(range(max(places)), 5)):
        buffer = Buffer(Operand("x", values, geometry), Poison())
        start = buffer.address - buffer.words.data_ptr()
        buffer.words.view(torch.uint8)[start + place * values.itemsize] ^= 1
        changed = [index for index, own in enumerate(places) if own == place]
        assert buffer.written_beside() == (None if changed else (place, place))
        assert pieces.changes(values, buffer.tensor) == ((len(changed), changed[0], changed[-1]) if changed else None)


def test_results_differ_only_beyond_rounding():
    first = torch.linspace(-100, 1, 50).index_fill(0, torch.tensor(9), torch.nan)
    assert is_near(first, first + 1e-5)
    assert not is_near(first, first.index_fill(0, torch.tensor(49), 1.01))
    assert not is_near(first, first.nan_to_num())


def test_a_large_tensor_is_guarded_on_its_device(project):
    outcome = project.python("-c", ON_A_DEVICE, env={"PYTHONPATH": str(Path(__file__).parents[1] / "backends")})
    assert outcome.status == 0, outcome.output
