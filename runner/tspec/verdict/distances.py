"""Measures two tensors against each other in cache-sized chunks, so that memory does not grow with them."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy
import torch
from numpy.typing import NDArray
from torch import Tensor

from tspec.data.ordinals import INTEGERS_OF_SIZE
from tspec.verdict.preprocess import preprocess

Numbers = NDArray[Any]

_CHUNK = 1 << 16


def split(tensor: Tensor) -> Iterator[Tensor]:
    """Flat pieces in row-major order, whose lengths depend only on the shape."""
    count = tensor.numel()
    if count <= _CHUNK:
        yield tensor.reshape(-1)
    elif (row := count // tensor.shape[0]) > _CHUNK:
        for index in range(tensor.shape[0]):
            yield from split(tensor[index])
    else:
        yield from (piece.reshape(-1) for piece in tensor.split(_CHUNK // row))


class Chunk:
    """A piece of the actual and the expected values. Use it where NumPy's floating-point warnings are off.

    NaN matches only NaN and an infinity only itself: a match is at distance 0, and a mismatch infinitely far.
    """

    def __init__(self, actual: Tensor, expected: Tensor) -> None:
        self._actual, self._expected = actual, expected
        self.got: Numbers = preprocess(actual).numpy()
        self.wanted: Numbers = preprocess(expected).numpy()
        if self.got.dtype.kind == "i":
            self.distance = self._integer_distance()
            self.size = numpy.abs(self.wanted.astype(numpy.float64))
        else:
            self.distance, self.size = numpy.abs(self.got - self.wanted), numpy.abs(self.wanted)
        self.farthest = self.distance.max()
        self.all_finite = bool(self.farthest < numpy.inf)
        if not self.all_finite:
            matches = (self.got == self.wanted) | (numpy.isnan(self.got) & numpy.isnan(self.wanted))
            self.distance[numpy.isnan(self.distance)] = numpy.inf
            self.distance[matches] = 0
            self.size[~numpy.isfinite(self.size)] = 0
            self.farthest = self.distance.max()

    def _integer_distance(self) -> Numbers:
        # Unsigned, the difference of any two int64 values is exact.
        high, low = numpy.maximum(self.got, self.wanted), numpy.minimum(self.got, self.wanted)
        return (high - low).view(numpy.uint64).astype(numpy.float64)

    @cached_property
    def ulps(self) -> Numbers:
        """How many values of the output's own dtype lie between the two."""
        dtype = self._actual.dtype
        if dtype.is_complex:
            limits = torch.finfo(dtype)
            return numpy.divide(self.distance, limits.eps * numpy.maximum(self.size, limits.tiny))
        if not dtype.is_floating_point:
            return self.distance
        got, wanted = self._bits(self._actual, self.got), self._bits(self._expected, self.wanted)
        if self.all_finite and (got ^ wanted).min() >= 0:
            return numpy.abs(got - wanted)
        top = numpy.iinfo(got.dtype).max
        same_sign = numpy.abs((got & top) - (wanted & top)).astype(numpy.float64)
        steps = numpy.where(got ^ wanted < 0, (got & top).astype(numpy.float64) + (wanted & top), same_sign)
        return numpy.where((self.distance == 0) | (self.distance == numpy.inf), self.distance, steps)

    @staticmethod
    def _bits(original: Tensor, converted: Numbers) -> Numbers:
        if original.itemsize == converted.itemsize:
            return converted.view(f"i{converted.itemsize}")
        return preprocess(original, original.dtype).view(INTEGERS_OF_SIZE[original.itemsize]).numpy()
