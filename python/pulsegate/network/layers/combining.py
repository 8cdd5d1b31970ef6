"""Operations that combine values: pooling and merging."""

import math
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from ..formats import VALUE_BITS, Rounding, exact_fraction
from ..graph import Tensor
from ..operators import MOST_BITS
from .base import Builder, Operation, Shape, shortest_period
from .moving import Window
from .weighted import QUANTIZED_BITS

_RECIPROCAL_BITS = VALUE_BITS + 3


@dataclass
class MaxPool(Operation):
    window: Window

    def evaluate(self, shape: Shape, x: np.ndarray) -> np.ndarray:
        return self.window.patches(shape, x, -np.inf).max((-2, -1)).reshape(-1, *shape)

    def build(self, builder: Builder, shape: Shape, x: Tensor) -> Tensor:
        gathered = self.window.gather(builder, shape, x, by_channel=True, padding=x.low)
        return builder.operators.pool(gathered, shape, maximum=True)


@dataclass
class AveragePool(Operation):
    window: Window
    counts_padding: bool = False
    gain: float = 1  # QKeras multiplies by a rounded reciprocal, which is not quite an average

    def evaluate(self, shape: Shape, x: np.ndarray) -> np.ndarray:
        sums = self.window.patches(shape, x).sum((-2, -1)).reshape(-1, *shape)
        return sums * self.gain / self._counts(shape, x.shape[1:])

    def build(self, builder: Builder, shape: Shape, x: Tensor) -> Tensor:
        [factors] = shortest_period(self.gain / self._counts(shape, x.shape))
        gathered = self.window.gather(builder, shape, x, by_channel=True)
        return _sums_times(builder, gathered, shape, factors, self.gain * _peak(x))

    def _counts(self, shape: Shape, in_shape: Shape) -> np.ndarray:
        ones = self.window.patches(shape, np.ones((1, *in_shape)), self.counts_padding)
        return ones.sum((-2, -1)).reshape(shape)


@dataclass
class Reduce(Operation):
    """The maximum of each run of consecutive values, or their sum times `gain`."""

    maximum: bool = False
    gain: float = 1

    def evaluate(self, shape: Shape, x: np.ndarray) -> np.ndarray:
        runs = x.reshape(len(x), *shape, -1)
        return runs.max(-1) if self.maximum else runs.sum(-1) * self.gain

    def build(self, builder: Builder, shape: Shape, x: Tensor) -> Tensor:
        if self.maximum:
            return builder.operators.pool(x, shape, maximum=True)
        peak = self.gain * _peak(x) * x.size / math.prod(shape)
        return _sums_times(builder, x, shape, np.array([self.gain]), peak)


@dataclass
class Merge(Operation):
    operation: str  # add, subtract, multiply, maximum or minimum

    def evaluate(self, shape: Shape, *inputs: np.ndarray) -> np.ndarray:
        lined_up = [
            x.reshape(len(x), *(1,) * (len(shape) + 1 - x.ndim), *x.shape[1:]) for x in inputs
        ]
        return reduce(getattr(np, self.operation), lined_up)

    def build(self, builder: Builder, shape: Shape, *inputs: Tensor) -> Tensor:
        return reduce(partial(builder.operators.elementwise, self.operation), inputs)


class Average(Operation):
    def evaluate(self, shape: Shape, *inputs: np.ndarray) -> np.ndarray:
        return Merge("add").evaluate(shape, *inputs) / len(inputs)

    def build(self, builder: Builder, shape: Shape, *inputs: Tensor) -> Tensor:
        sums = Merge("add").build(builder, shape, *inputs)
        return _times(builder, sums, np.array([1 / len(inputs)]), max(map(_peak, inputs)))


@dataclass
class Concatenate(Operation):
    axis: int

    def evaluate(self, shape: Shape, *inputs: np.ndarray) -> np.ndarray:
        return np.concatenate(inputs, self.axis + 1)

    def build(self, builder: Builder, shape: Shape, *inputs: Tensor) -> Tensor:
        return reduce(partial(builder.operators.concatenate, self.axis), inputs)


def _peak(x: Tensor) -> float:
    return max(-x.low, x.high) / 2.0**x.fraction


def _sums_times(
    builder: Builder, x: Tensor, shape: Shape, factors: np.ndarray, peak: float
) -> Tensor:
    mantissa, exponent = math.frexp(factors[0])
    if factors.size == 1 and mantissa == 0.5:
        return builder.operators.pool(x, shape, maximum=False, halvings=1 - exponent)
    return _times(builder, builder.operators.pool(x, shape, maximum=False), factors, peak)


def _times(builder: Builder, sums: Tensor, factors: np.ndarray, peak: float) -> Tensor:
    """Sums times reciprocals, for a result of at most `peak`.

    The reciprocals are finer than the result. So an average that is exactly one of a later
    quantizer's ties comes out as that tie, and is rounded as Keras rounds it.
    """
    exact = exact_fraction(factors, QUANTIZED_BITS) is not None
    if not exact:
        builder.approximate("an average is rounded")
        if (bits := min(_RECIPROCAL_BITS, MOST_BITS - sums.word.bits)) < VALUE_BITS - 4:
            raise OverflowError
        factors = Rounding.holding(factors.max(), bits)(factors)
    zeros = np.zeros_like(factors)
    y = builder.operators.weigh("dot", sums, sums.shape, factors[None], zeros).output
    return y if exact else builder.operators.rescale(y, Rounding.holding(peak, VALUE_BITS).fraction)
