"""A network in integers: a list of stages, each one kernel of hls/layers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from pulsegate.errors import PulsegateError
from pulsegate.firmware.core import Word

_FLOAT32_BITS = 25  # with the sign
_CACHED_VALUES = 1 << 15  # that NumPy works on at once


@dataclass(frozen=True)
class Tensor:
    """Integer codes from `low` to `high`, which stand for code / 2**fraction."""

    name: str
    shape: tuple[int, ...]
    low: int
    high: int
    fraction: int
    rounds_to_odd: bool = False  # an input that the model rounds again; see `codes`

    @property
    def word(self) -> Word:
        return Word.holding(self.low, self.high)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def beat(self, width: int) -> Word:
        """The word of a stream with so many of its codes side by side."""
        return self.word if width == 1 else Word(width * self.word.bits)

    @property
    def format(self) -> str:
        word = self.word
        return f"ap_{'' if word.signed else 'u'}fixed<{word.bits},{word.bits - self.fraction}>"

    def codes(self, values: np.ndarray, *, narrow: bool = False) -> np.ndarray:
        """Real values rounded and saturated as QKeras does it: int64, or fewer bits if `narrow`.

        With `rounds_to_odd`, a value between two codes takes the odd one. A second rounding that
        drops two bits or more then gives what it would give on the value itself.
        """
        kind = np.promote_types(np.min_scalar_type(min(self.low, ~self.high)), np.int16)
        flat = np.ravel(values)
        codes = np.empty(flat.size, kind if narrow else np.int64)
        for start in range(0, flat.size, _CACHED_VALUES):
            scaled, part = self._scaled(flat[start:][:_CACHED_VALUES]), codes[start:]
            if np.isnan(scaled).any():
                raise PulsegateError("the input holds NaN")
            scaled.clip(self.low, self.high, out=scaled)
            if self.rounds_to_odd:
                below = np.floor(scaled)
                part[: len(scaled)] = below.astype(part.dtype) | (below != scaled)
            else:
                part[: len(scaled)] = np.rint(scaled, out=scaled)
        return codes.reshape(np.shape(values))

    def beyond(self, values: np.ndarray) -> np.ndarray:
        """Which real values `codes` has to saturate."""
        scaled = self._scaled(values).astype(np.float64, copy=False)
        return (scaled < self.low - 0.5) | (scaled > self.high + 0.5)

    def saturated(self, codes: np.ndarray) -> np.ndarray:
        """Which codes are at an end of the range. Zero is not one: a ReLU is meant to stop."""
        return ((codes == self.low) | (codes == self.high)) & (codes != 0)

    def values(self, codes: np.ndarray) -> np.ndarray:
        """The real values of codes, an item a row."""
        return np.reshape(codes, (-1, *self.shape)) / 2.0**self.fraction

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        if self.word.bits > _FLOAT32_BITS:
            return np.asarray(values, np.float64) * 2.0**self.fraction
        # Keras takes float32, which can make or break a tie. Scaling that is exact on most grids.
        exact = self.word.bits < _FLOAT32_BITS and 0 <= self.fraction < 100
        with np.errstate(over="ignore"):
            values = np.asarray(values, np.float32)
            return np.multiply(values, 2.0**self.fraction, dtype=np.float32 if exact else float)


@dataclass(frozen=True)
class Folding:
    """What an hls4ml config asks of a dense or convolution layer's lanes."""

    reuse_factor: int = 1  # it has at most weights / reuse_factor of them
    fastest: bool = False  # as many as help, and not the fewest that keep the pace
    places: int = 1  # of a convolution's, those that `io_parallel` works on at once


@dataclass(frozen=True)
class Loadable:
    """The words of a stage's weights and biases, where those lie in RAM."""

    weight: Word
    bias: Word | None
    weight_fraction: int
    bias_fraction: int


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
    folding: Folding = Folding()
    loadable: Loadable | None = None

    @property
    def weight_word(self) -> Word:
        return self.loadable.weight if self.loadable else word_of(self.tables["weight"])


@dataclass
class Graph:
    inputs: list[Tensor]
    outputs: list[Tensor]
    stages: list[Stage]
    layer_outputs: dict[str, Tensor]  # by layer, for those whose values pass on a stream
    input_layers: list[str]  # the model's names for the inputs
    unquantized_inputs: list[str]  # those that the model itself would neither round nor clip
    float_inputs: list[str]  # those to which neither the model nor the config gives a format
    approximations: dict[str, list[str]]  # each way in which it departs from the model, and where
    inexact_layers: set[str]  # those whose stream can differ from the model's, for equal inputs
    rounded_by_us: list[Tensor]  # results that can saturate where the model would not
    wants_data: bool  # some format is chosen from sample inputs
    parallel: bool = False  # hls4ml's `io_parallel`
    channels: int = 0  # interleaved on an endless stream, of which the items are pieces

    @property
    def item_samples(self) -> int:
        return self.inputs[0].shape[0] if self.channels else self.inputs[0].size

    def port_width(self, tensor: Tensor) -> int:
        """The values in a beat of a wide port."""
        return tensor.shape[-1] if self.channels else tensor.size

    def input_values(self, codes: Sequence[np.ndarray]) -> list[np.ndarray]:
        return [tensor.values(array) for tensor, array in zip(self.inputs, codes, strict=True)]


def word_of(table: np.ndarray) -> Word:
    return Word.holding(int(table.min()), int(table.max()))
