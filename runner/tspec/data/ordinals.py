"""Numbers a dtype's values in order, so that neighbouring values are neighbouring integers."""

import torch
from torch import Tensor

INTEGERS_OF_SIZE = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def to_ordinals(values: Tensor) -> Tensor:
    if not values.is_floating_point():
        return values.long()
    if not values.dtype.is_signed:
        return values.view(torch.uint8).long()
    bits = values.view(INTEGERS_OF_SIZE[values.itemsize])
    return torch.where(bits < 0, torch.iinfo(bits.dtype).min - bits, bits).long()


def from_ordinals(ordinals: Tensor, dtype: torch.dtype) -> Tensor:
    if not dtype.is_floating_point:
        return ordinals.to(dtype)
    if not dtype.is_signed:
        return ordinals.to(torch.uint8).view(dtype)
    integers = INTEGERS_OF_SIZE[dtype.itemsize]
    return torch.where(ordinals < 0, torch.iinfo(integers).min - ordinals, ordinals).to(integers).view(dtype)
