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

_CHUNK = 1 << 15  # torch converts so many on one thread; waking more for each chunk costs far more than it saves


def chunks(actual: Tensor, expected: Tensor) -> Iterator["Chunk"]:
    """Use it where NumPy's floating-point warnings are off."""
    return map(Chunk, _split(actual), _split(expected)) if actual.numel() else iter(())


def _split(tensor: Tensor) -> Iterator[Tensor]:
    """Flat pieces in row-major order, whose lengths depend only on the shape."""
    count = tensor.numel()
    if count <= _CHUNK:
        yield tensor.flatten()
    elif (row := count // tensor.shape[0]) > _CHUNK:
        for index in range(tensor.shape[0]):
            yield from _split(tensor[index])
    else:
        yield from (piece.flatten() for piece in tensor.split(_CHUNK // row))


class Chunk:
    """A piece of the actual and the expected values.

    NaN matches only NaN and an infinity only itself: a match is at distance 0, and a mismatch infinitely far.
    """

    def __init__(self, actual: Tensor, expected: Tensor) -> None:
        self._actual, self._expected = actual, expected
        self.got: Numbers = preprocess(actual).numpy()
        self.wanted: Numbers = preprocess(expected).numpy()
        if actual.dtype == torch.uint64:
            self.got, self.wanted = self.got.view(numpy.uint64), self.wanted.view(numpy.uint64)
        self.distance = self._distance()
        self.farthest = float(self.distance.max())
        self.all_finite = self.farthest < numpy.inf
        if not self.all_finite:
            self.distance[numpy.isnan(self.distance)] = numpy.inf
            self.distance[(self.got == self.wanted) | (numpy.isnan(self.got) & numpy.isnan(self.wanted))] = 0
            self.farthest = float(self.distance.max())

    def _distance(self) -> Numbers:
        if self.got.dtype.kind in "iu":
            # Unsigned, the difference of any two int64 values is exact.
            high, low = numpy.maximum(self.got, self.wanted), numpy.minimum(self.got, self.wanted)
            return (high - low).view(numpy.uint64).astype(numpy.float64)
        difference: Numbers = self.got - self.wanted
        return numpy.abs(difference, out=difference if difference.dtype.kind == "f" else None)

    def sizes(self) -> Numbers:
        """A new copy of each expected magnitude, or 0 if not finite. For integers it is float32, as in torch."""
        sizes: Numbers = numpy.abs(self.wanted.astype(numpy.float32) if self.wanted.dtype.kind in "iu" else self.wanted)
        if not self.all_finite:
            sizes[~numpy.isfinite(sizes)] = 0
        return sizes

    @cached_property
    def ulps(self) -> Numbers:
        """How many values of the output's own dtype lie between the two."""
        dtype = self._actual.dtype
        if dtype.is_complex:
            limits = torch.finfo(dtype)
            return numpy.divide(self.distance, limits.eps * numpy.maximum(self.sizes(), limits.tiny))
        if not dtype.is_floating_point:
            return self.distance
        got, wanted = self._bits(self._actual, self.got), self._bits(self._expected, self.wanted)
        if self.all_finite and (got ^ wanted).min() >= 0:
            steps: Numbers = numpy.abs(got - wanted)
            return steps
        top = numpy.iinfo(got.dtype).max
        same_sign = numpy.abs((got & top) - (wanted & top)).astype(numpy.float64)
        steps = numpy.where(got ^ wanted < 0, (got & top).astype(numpy.float64) + (wanted & top), same_sign)
        return numpy.where((self.distance == 0) | (self.distance == numpy.inf), self.distance, steps)

    @staticmethod
    def _bits(original: Tensor, converted: Numbers) -> Numbers:
        if original.itemsize == converted.itemsize:
            return converted.view(f"i{converted.itemsize}")
        return preprocess(original, original.dtype).view(INTEGERS_OF_SIZE[original.itemsize]).numpy()
