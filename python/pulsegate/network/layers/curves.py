"""Activations with no quantizer: ReLUs, smooth curves and softmax."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pulsegate.firmware.core import Word

from ..formats import VALUE_BITS, Rounding
from ..graph import Tensor
from .base import Builder, Operation, Shape
from .weighted import Scale

_HEIGHT_FRACTION = 20
_SLOPE_FRACTION = 16
_TOLERANCE = 2.0**-16
_MOST_SEGMENTS = 1024
_SHARE_FRACTION = 18


class _Law(NamedTuple):
    function: Callable[..., np.ndarray]
    reach: int  # beyond this distance from zero it is straight
    bounded: bool = False  # and flat
    reach_above: int | None = None  # if it is straight sooner on that side


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(x / 2)) / 2


def _elu(x: np.ndarray, alpha: float) -> np.ndarray:
    return np.where(x > 0, x, alpha * np.expm1(x.clip(max=0)))


def _erf(x: np.ndarray) -> np.ndarray:
    from scipy.special import erf  # slow to import

    return erf(x)


LAWS = {
    "sigmoid": _Law(_sigmoid, 16, bounded=True),
    "tanh": _Law(np.tanh, 8, bounded=True),
    "ramp": _Law(lambda x, slope, shift, low: (slope * x + shift).clip(low, 1), 4, bounded=True),
    "leaky_relu": _Law(lambda x, slope: np.where(x > 0, x, slope * x), 1),
    "elu": _Law(_elu, 15, reach_above=1),
    "selu": _Law(lambda x: 1.05070098735548 * _elu(x, 1.67326324235438), 15, reach_above=1),
    "softplus": _Law(lambda x: np.logaddexp(x, 0), 16),
    "silu": _Law(lambda x: x * _sigmoid(x), 16),
    "hard_silu": _Law(lambda x: x * (x / 6 + 0.5).clip(0, 1), 4),
    "erf": _Law(_erf, 4, bounded=True),
    "gelu": _Law(lambda x: x * (1 + _erf(x / math.sqrt(2))) / 2, 8),
    "gelu_by_tanh": _Law(lambda x: x * _sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3)), 8),
}
_FALLING_EXP = _Law(np.exp, 16, bounded=True)  # of what is never above zero


@dataclass
class Clip(Operation):
    """A ReLU or, with no limits, nothing at all."""

    low: float = -math.inf
    high: float = math.inf
    takes_any_width = True

    def evaluate(self, shape: Shape, x: np.ndarray) -> np.ndarray:
        return x.clip(self.low, self.high)

    def build(self, builder: Builder, shape: Shape, x: Tensor) -> Tensor:
        fraction = x.fraction
        for limit in filter(math.isfinite, (self.low, self.high)):
            fraction = max(fraction, min(float(limit).as_integer_ratio()[1].bit_length() - 1, 16))
            if limit * 2**fraction % 1:
                builder.approximate("a ReLU's limit is rounded")
        return builder.operators.rescale(x, fraction, self.low, self.high)


@dataclass
class Curve(Operation):
    name: str  # in LAWS
    parameters: tuple[float, ...] = ()

    @property
    def takes_any_width(self) -> bool:  # type: ignore[override]
        return LAWS[self.name].bounded

    def evaluate(self, shape: Shape, x: np.ndarray) -> np.ndarray:
        return LAWS[self.name].function(x, *self.parameters)

    def build(self, builder: Builder, shape: Shape, x: Tensor) -> Tensor:
        builder.approximate(f"{self.name} is interpolated from a table")
        law = LAWS[self.name]
        return _interpolate(builder, x, law._replace(function=lambda v: self.evaluate(shape, v)))


@dataclass
class ParametricRelu(Operation):
    slopes: Scale

    def evaluate(self, shape: Shape, x: np.ndarray) -> np.ndarray:
        return x.clip(0) + self.slopes.evaluate(shape, x.clip(max=0))

    def build(self, builder: Builder, shape: Shape, x: Tensor) -> Tensor:
        above, below = (
            builder.operators.round(x, Rounding.to(x.fraction, *limits), apart=True)
            for limits in ((0, x.high), (x.low, 0))
        )
        return builder.operators.elementwise("add", above, self.slopes.build(builder, shape, below))


class Softmax(Operation):
    """Along the last axis."""

    def evaluate(self, shape: Shape, x: np.ndarray) -> np.ndarray:
        powers = np.exp(x - x.max(-1, keepdims=True))
        return powers / powers.sum(-1, keepdims=True)

    def build(self, builder: Builder, shape: Shape, x: Tensor) -> Tensor:
        builder.approximate("softmax is interpolated from a table")
        operators, vectors = builder.operators, x.size // shape[-1]
        x = replace(x, shape=(vectors, shape[-1]))
        gaps = operators.elementwise("subtract", x, operators.pool(x, (vectors, 1), maximum=True))
        powers = _interpolate(builder, operators.rescale(gaps, gaps.fraction, high=0), _FALLING_EXP)
        totals = operators.repeat(operators.pool(powers, (vectors, 1), maximum=False), x.shape)
        y = operators.tensor(shape, 0, 1 << _SHARE_FRACTION, _SHARE_FRACTION)
        return operators.stage("share", [powers, totals], y, BITS=_SHARE_FRACTION).output


def _interpolate(builder: Builder, x: Tensor, law: _Law) -> Tensor:
    operators = builder.operators
    fraction = max(x.fraction, _HEIGHT_FRACTION - _SLOPE_FRACTION)
    if law.bounded:
        fraction = min(fraction, VALUE_BITS - law.reach.bit_length())
    x = operators.rescale(x, fraction, *((-law.reach, law.reach) if law.bounded else ()))
    ends = np.array([x.low, x.high]) / 2.0**fraction
    knots, step = _knots(law, ends, fraction)
    heights = law.function(knots)
    tables = {
        "base": np.rint(heights[:-1] * 2.0**_HEIGHT_FRACTION).astype(np.int64),
        "slope": np.rint(np.diff(heights) / np.diff(knots) * 2**_SLOPE_FRACTION).astype(np.int64),
    }
    first, last = (int(knot * 2.0**fraction) for knot in (knots[0], knots[-2]))
    reached = law.function(np.append(knots.clip(*ends), ends)) * 2.0 ** (fraction + _SLOPE_FRACTION)
    y = operators.tensor(
        x.shape, math.floor(reached.min()), math.ceil(reached.max()), fraction + _SLOPE_FRACTION
    )
    operators.rounded_stage(
        "interpolate",
        [x],
        y,
        tables,
        part_t=Word.holding(min(x.low - first, 0), max(x.high - last, 1 << step)),
        FIRST=first,
        STEP=step,
        ROWS=len(knots) - 1,
        BASE_SHIFT=y.fraction - _HEIGHT_FRACTION,
    )
    return operators.rescale(y, _HEIGHT_FRACTION) if law.bounded else y


def _knots(law: _Law, ends: np.ndarray, fraction: int) -> tuple[np.ndarray, int]:
    """The ends of the fewest segments that are true enough, and the bits that each one spans."""
    low, high = ends.clip(-law.reach, law.reach_above or law.reach)
    for halvings in range(fraction + 1):
        first = math.floor(low * 2**halvings)
        knots = np.arange(first, max(math.ceil(high * 2**halvings), first + 1) + 1) / 2**halvings
        heights, middles = law.function(knots), law.function((knots[1:] + knots[:-1]) / 2)
        error = np.abs(middles - (heights[1:] + heights[:-1]) / 2).max()
        if error <= _TOLERANCE or 2 * len(middles) > _MOST_SEGMENTS:
            break
    return knots, fraction - halvings
