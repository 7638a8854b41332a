"""Int8 matmul with an int32 accumulator, then a scale for each row and each column.
Bug (layout): the last argument, the column scales, is read with a stride of 1.
"""

import torch

TILE = 64


def reference(a, b, row_scale, column_scale):
    product = a.double() @ b.double()
    return (product * row_scale.double()[:, None] * column_scale.double()).to(row_scale.dtype)


def _load(t, strides, offset):
    """Read t's shape from its storage as a pointer would. Reads past the end give zeros."""
    size = t.untyped_storage().nbytes() // t.element_size()
    memory = t.as_strided((size,), (1,), 0)
    end = offset + sum((n - 1) * s for n, s in zip(t.shape, strides, strict=True)) + 1
    if end > size:
        memory = torch.cat([memory, memory.new_zeros(end - size)])
    return memory.as_strided(t.shape, strides, offset)


def _kernel(a, b, row_scale, column_scale, bug):
    acc = a.new_zeros(a.shape[0], b.shape[1], dtype=torch.int32)
    for left, right in zip(a.int().split(TILE, 1), b.int().split(TILE, 0), strict=True):
        acc += left @ right
    columns = _load(column_scale, (1,) if bug else column_scale.stride(), column_scale.storage_offset())
    return (acc.float() * (row_scale.float()[:, None] * columns.float())).to(row_scale.dtype)


def good(a, b, row_scale, column_scale):
    return _kernel(a, b, row_scale, column_scale, bug=False)


def bad(a, b, row_scale, column_scale):
    return _kernel(a, b, row_scale, column_scale, bug=True)


def shows_bug(op):
    a = torch.ones(4, 4, dtype=torch.int8)
    args = a, a, torch.ones(4), torch.linspace(0.1, 0.8, 8)[::2]
    return not torch.allclose(op(*args), reference(*args), rtol=1e-3, atol=1e-3)
