"""A network in integers: a list of stages, each one kernel of hls/layers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from pulsegate.firmware.core import Word


@dataclass(frozen=True)
class Tensor:
    """Integer codes from `low` to `high`, which stand for code / 2**fraction."""

    name: str
    shape: tuple[int, ...]
    low: int
    high: int
    fraction: int

    @property
    def word(self) -> Word:
        return Word.holding(self.low, self.high)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def format(self) -> str:
        word = self.word
        return f"ap_{'' if word.signed else 'u'}fixed<{word.bits},{word.bits - self.fraction}>"

    def codes(self, values: np.ndarray) -> np.ndarray:
        """Real values rounded and saturated as QKeras does it."""
        scaled = np.rint(np.asarray(values, np.float64) * 2.0**self.fraction)
        return scaled.clip(self.low, self.high).astype(np.int64)

    def beyond(self, values: np.ndarray) -> np.ndarray:
        """Which real values `codes` has to saturate."""
        return (
            np.abs(np.asarray(values, np.float64) * 2.0**self.fraction - self.codes(values)) > 0.5
        )

    def values(self, codes: np.ndarray) -> np.ndarray:
        """The real values of codes, an item a row."""
        return np.reshape(codes, (-1, *self.shape)) / 2.0**self.fraction


@dataclass
class Stage:
    """One kernel. Its output's name is unique, and is the name of the stream that carries it."""

    kernel: str  # a template in hls/layers
    layer: str  # the Keras layer that it belongs to
    inputs: list[Tensor]
    output: Tensor
    constants: dict[str, int] = field(default_factory=dict)
    types: dict[str, Word] = field(default_factory=dict)
    tables: dict[str, np.ndarray] = field(default_factory=dict)
    clocks: int = 0  # for one item; a matvec's depend on its lanes


@dataclass
class Graph:
    inputs: list[Tensor]
    outputs: list[Tensor]
    stages: list[Stage]
    layer_outputs: dict[str, Tensor]  # by Keras layer, for those whose values pass on a stream
    input_layers: list[str]  # the Keras names of the inputs
    unquantized_inputs: list[str]  # those whose format is a default, since no quantizer gives one

    def input_values(self, codes: Sequence[np.ndarray]) -> list[np.ndarray]:
        return [tensor.values(array) for tensor, array in zip(self.inputs, codes, strict=True)]


def word_of(table: np.ndarray) -> Word:
    return Word.holding(int(table.min()), int(table.max()))
