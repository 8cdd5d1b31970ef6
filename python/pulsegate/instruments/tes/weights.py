"""One channel's weights, in formats that never change, and the words in which a core loads them.

hls/tes/formats.hpp holds the same numbers for the kernels.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .layout import BLOCKS, Layout

MEAN_FRACTION = 5  # of block means, the encoder's outputs, residuals and results in codes
FEATURE_FRACTION = 16
SHAPE_FRACTION = 21  # of the decoder's outputs
SCORE_FRACTION = 8
ARRIVAL_SCALE = 256  # samples that a decoder's output of 1 stands for
LARGEST_SIZE = 2**17 - 1

LATENTS = ("size", "lag", "baseline", "height", "pretrigger_delta")
# The degrees of each feature's Chebyshev polynomials, in a pulse's place and in its phase.
FEATURES = tuple(
    (place, phase) for phase, count in enumerate((5, 4, 3, 2, 1, 1, 1)) for place in range(count)
)
REASONS = ("", "second pulse", "tail", "rising edge", "other")
FILTERS = {"tail": 2, "rising edge": 6, "other": 2, "second pulse": 46}  # in this order
FILTER_REASONS = np.repeat([REASONS.index(name) for name in FILTERS], list(FILTERS.values()))
SEGMENTS = 12  # of the range of sizes; each has its own gain for each filter
SETTING_WORDS = 3

_WORD_BITS = 64
# A gain has four bits of exponent above four of mantissa.
GAINS = (16 + np.arange(256) % 16) * 2.0 ** (-9 - np.arange(256) // 16)


@dataclass(frozen=True)
class Matrix:
    """Rows x columns of signed numbers. Each row fills whole words of a RAM."""

    rows: int
    columns: int
    bits: int
    fraction: int = 0

    @property
    def per_word(self) -> int:
        return _WORD_BITS // self.bits

    @property
    def row_words(self) -> int:
        return -(-self.columns // self.per_word)

    @property
    def words(self) -> int:
        return self.rows * self.row_words

    @property
    def largest(self) -> float:
        return (2 ** (self.bits - 1) - 1) / 2**self.fraction

    def rounded(self, values: np.ndarray) -> np.ndarray:
        step = 2.0**-self.fraction
        return np.rint(np.clip(values, -self.largest, self.largest) / step) * step

    def packed(self, values: np.ndarray) -> np.ndarray:
        codes = np.zeros((self.rows, self.row_words * self.per_word), np.int64)
        codes[:, : self.columns] = np.rint(values * 2**self.fraction)
        parts = (codes & (1 << self.bits) - 1).astype(np.uint64).reshape(-1, self.per_word)
        return np.bitwise_or.reduce(parts << self._shifts, axis=1)

    def unpacked(self, words: np.ndarray) -> np.ndarray:
        spare = _WORD_BITS - self.bits
        codes = (words[:, None] >> self._shifts << np.uint64(spare)).view(np.int64) >> spare
        return codes.reshape(self.rows, -1)[:, : self.columns] / 2**self.fraction

    @property
    def _shifts(self) -> np.ndarray:
        return np.arange(self.per_word, dtype=np.uint64) * np.uint64(self.bits)


ENCODER = Matrix(BLOCKS, len(LATENTS), 18, 15)
CONSTANTS = Matrix(SEGMENTS + 4, 1, 21)
DECODER = Matrix(len(FEATURES), BLOCKS + 2, 21, 18)
MATCHED = Matrix(BLOCKS, len(FILTER_REASONS), 8)
GAIN_TABLE = Matrix(SEGMENTS, len(FILTER_REASONS), 8)
MATRICES = (ENCODER, CONSTANTS, DECODER, MATCHED, GAIN_TABLE)
LOAD_WORDS = sum(matrix.words for matrix in MATRICES) + SETTING_WORDS + 1  # the checksum is last
HIGHEST_THRESHOLD = CONSTANTS.largest / 2**SCORE_FRACTION
_HEIGHT_FRACTION = 2  # of the ends of the range
_LEVEL_FRACTION = 4  # of the edge trigger's level


@dataclass(frozen=True)
class Weights:
    """The autoencoder and its filters. Every number is one that the firmware's formats hold."""

    encoder: np.ndarray  # block means, less the first, to LATENTS
    middle_size: int  # a pulse's place is size / (size + this)
    edges: np.ndarray  # the places at which one segment ends and the next begins
    heights: np.ndarray  # the least and the greatest that are in range
    decoder: np.ndarray  # FEATURES to the blocks of a pulse of size 1, its height's error, its time
    filters: np.ndarray  # the residual's blocks to one output for each fault
    gains: np.ndarray  # segments x filters, as places in GAINS; they bring the outputs to sigmas

    @classmethod
    def from_load(cls, pieces: np.ndarray, layout: Layout) -> Self:
        """The inverse of `load_pieces`. Raises ValueError if they are short, damaged or foreign."""
        if pieces.dtype != np.uint16 or pieces.shape != (4 * LOAD_WORDS,):
            raise ValueError(f"it does not hold {4 * LOAD_WORDS} words of 16 bits")
        words = np.ascontiguousarray(pieces).view(np.uint64)
        if words[-1] != _checksum(words[:-1], layout):
            raise ValueError("its checksum is wrong")
        parts = np.split(words, np.cumsum([matrix.words for matrix in MATRICES]))
        encoder, column, decoder, filters, gains = map(Matrix.unpacked, MATRICES, parts)
        constants = column[:, 0]
        edges, heights = constants[1:SEGMENTS], constants[SEGMENTS : SEGMENTS + 2]
        return cls(
            encoder,
            int(constants[0]),
            edges / 2**FEATURE_FRACTION,
            heights / 2**_HEIGHT_FRACTION,
            decoder,
            filters,
            gains.astype(int) % len(GAINS),
        )


def rounded_edges(edges: np.ndarray) -> np.ndarray:
    return np.rint(edges * 2**FEATURE_FRACTION) / 2**FEATURE_FRACTION


def rounded_heights(heights: np.ndarray) -> np.ndarray:
    return CONSTANTS.rounded(heights * 2**_HEIGHT_FRACTION) / 2**_HEIGHT_FRACTION


@dataclass(frozen=True)
class ChannelSettings:
    """What a load holds beside the weights. Levels and rails are in offset binary."""

    threshold: float
    negative: bool = False
    low_rail: int = 0
    high_rail: int = 65535
    flat_span: int = 0
    fast_shift: int = 0  # the edge trigger's two averages forget 2^-shift of their past a sample
    slow_shift: int = 1
    on_edge: bool = False
    edge_level: float = 0.0  # also what a signal must fall by before it can trigger again
    level: int | None = None  # of the positive-going codes
    auto_frames: int = 0
    delay: int = 1  # from a record's first sample to its trigger
    unloaded: bool = False

    def words(self) -> np.ndarray:
        """As `channel_settings` in hls/tes/formats.hpp reads them."""
        edge = min(round(self.edge_level * 2**_LEVEL_FRACTION), 2**20 - 1)
        switches = self.negative | self.on_edge << 1
        switches |= (self.level is not None) << 2 | self.fast_shift << 3 | self.slow_shift << 7
        digitizer = self.low_rail | self.high_rail << 16 | self.flat_span << 32 | switches << 48
        trigger = edge | (self.level or 0) << 20 | self.delay << 36
        # The driver of a core for one channel copies the threshold to its register.
        last = self.auto_frames | int(self.threshold * 2**SCORE_FRACTION) << 32
        return np.array([digitizer, trigger, last], np.uint64)


def load_pieces(weights: Weights, settings: ChannelSettings, layout: Layout) -> np.ndarray:
    """The 16-bit words that the driver writes for one channel."""
    constants = np.r_[
        weights.middle_size,
        weights.edges * 2**FEATURE_FRACTION,
        weights.heights * 2**_HEIGHT_FRACTION,
        int(settings.threshold * 2**SCORE_FRACTION),
        settings.unloaded,
    ]
    values = (weights.encoder, constants[:, None], weights.decoder, weights.filters, weights.gains)
    words = np.concatenate([*map(Matrix.packed, MATRICES, values), settings.words()])
    return np.append(words, _checksum(words, layout)).view(np.uint16)


def _checksum(words: np.ndarray, layout: Layout) -> np.uint64:
    """Fletcher's two sums, of 32 bits. They see any one or two wrong words, and any exchange."""
    first = np.cumsum(words.view(np.uint16), dtype=np.uint64) + np.uint64(layout.identity)
    second = int(first[:-1].sum()) + layout.identity
    return np.uint64(int(first[-1]) % 2**32 | second % 2**32 << 32)
