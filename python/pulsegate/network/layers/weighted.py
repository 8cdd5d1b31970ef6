"""Operations with weights: dense layers, convolutions, and a scale for each channel."""

import math
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ..formats import VALUE_BITS, Rounding, exact_fraction
from ..graph import Folding, Stage, Tensor
from .base import Builder, FixedPoint, Operation, Shape
from .causal import CausalWindow
from .moving import Window

QUANTIZED_BITS = 22  # weights that need more than this are taken for floats
_BIAS_BITS = 40  # beside quantized weights, a float32 bias is kept whole up to this width


@dataclass(frozen=True)
class Weights:
    values: np.ndarray  # as the model computes with them
    before_quantizer: np.ndarray
    format: FixedPoint | None = None  # from the config
    ram_format: Rounding | None = None  # if they load at run time

    @classmethod
    def of(cls, values: np.ndarray) -> "Weights":
        return cls(values, values)

    @property
    def are_float(self) -> bool:
        return exact_fraction(self.values, QUANTIZED_BITS) is None

    def rounded(self, builder: Builder, automatic: Rounding | None) -> np.ndarray:
        """In the config's format; if they are floats, in its default or else in `automatic`."""
        rounded = self.values
        if ram := self.ram_format:
            rounded = self.format.evaluate(rounded.shape, rounded) if self.format else ram(rounded)
            if not self.format and np.abs(rounded - self.values).max() > 2.0**-ram.fraction:
                raise NotImplementedError(
                    f"loading a weight of {np.abs(self.values).max():g} with no Precision for it"
                )
        elif chosen := self.format or (self.are_float and builder.default_format):
            rounded = chosen.evaluate(rounded.shape, rounded)
        elif automatic and self.are_float:
            rounded = automatic(rounded)
        if (rounded != self.values).any():
            builder.approximate("weights are rounded")
        return rounded


@dataclass
class Weighted(Operation):
    weights: Weights  # terms by outputs
    bias: Weights

    def unquantized(self) -> Self:
        weights, bias = (Weights.of(w.before_quantizer) for w in (self.weights, self.bias))
        return replace(self, weights=weights, bias=bias)

    def weigh(self, builder: Builder, kernel: str, x: Tensor, shape: Shape, bits: int) -> Stage:
        formats = (ram, self.bias.ram_format) if (ram := self.weights.ram_format) else None
        return builder.operators.weigh(kernel, x, shape, *self.rounded(builder, x, bits), formats)

    def rounded(self, builder: Builder, x: Tensor, bits: int) -> tuple[np.ndarray, np.ndarray]:
        """The weights, in `bits` magnitude bits if they are floats, and the bias."""
        automatic = Rounding.holding(np.abs(self.weights.values).max(), bits)
        weights = self.weights.rounded(builder, automatic)
        if not self.weights.are_float and exact_fraction(self.bias.values, _BIAS_BITS) is not None:
            return weights, self.bias.rounded(builder, None)
        # A tiny bias needs no finer a step than the sum has.
        step = 2.0 ** -max(x.fraction + automatic.fraction, VALUE_BITS)
        peak = max(np.abs(self.bias.values).max(), step * 2 ** (VALUE_BITS - 1))
        return weights, self.bias.rounded(builder, Rounding.holding(peak, VALUE_BITS))


@dataclass
class Dense(Weighted):
    """On the last axis or, with a window, a convolution."""

    window: Window | None = None
    folding: Folding = field(default_factory=Folding)

    def evaluate(self, shape: Shape, x: np.ndarray) -> np.ndarray:
        if self.window:
            x = np.moveaxis(self.window.patches(shape, x), 3, -1)
        terms = x.reshape(-1, len(self.weights.values))
        return (terms @ self.weights.values + self.bias.values).reshape(-1, *shape)

    def build(self, builder: Builder, shape: Shape, x: Tensor) -> Tensor:
        if self.window and self.window != Window():
            x = self.window.gather(builder, shape, x, by_channel=False)
        stage = self.weigh(builder, "matvec", x, shape, builder.weight_bits)
        stage.folding = self.folding
        if isinstance(self.window, CausalWindow):
            stage.tables["weight"] = self.window.by_channel(stage.tables["weight"])
        return stage.output


@dataclass
class Depthwise(Weighted):
    window: Window

    def evaluate(self, shape: Shape, x: np.ndarray) -> np.ndarray:
        patches = self.window.patches(shape, x)
        weights = self.weights.values.reshape(*self.window.size, x.shape[-1], -1)
        sums = np.einsum("nrcihw,hwim->nrcim", patches, weights)
        return sums.reshape(-1, *shape) + self.bias.values

    def build(self, builder: Builder, shape: Shape, x: Tensor) -> Tensor:
        x = self.window.gather(builder, shape, x, by_channel=True)
        return self.weigh(builder, "dot", x, shape, builder.weight_bits).output


@dataclass
class Scale(Weighted):
    """One term for each output, over and over: batch normalisation, for one."""

    def evaluate(self, shape: Shape, x: np.ndarray) -> np.ndarray:
        period = math.prod(self.weights.values.shape)
        return (x.reshape(-1, period) * self.weights.values + self.bias.values).reshape(x.shape)

    def build(self, builder: Builder, shape: Shape, x: Tensor) -> Tensor:
        # They are few, and a quantizer often follows, so they get more bits.
        return self.weigh(builder, "dot", x, shape, VALUE_BITS).output
