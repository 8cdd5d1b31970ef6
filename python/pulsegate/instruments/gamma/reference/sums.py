"""From a frame's sums in each channel to its spectrum, with or without the network's correction."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass

import numpy as np

from ..events import Events
from . import LOG2_TYPICAL_SAMPLES, LOG_SCALE, scale_matrix

# The counters whose ratios the network reads. None stands for a frame of typical length.
RATIOS = (
    ("piled_segments", "idle_samples"),
    ("samples", None),
    ("piled_segments", "live_samples"),
    ("idle_samples", "live_samples"),
    ("counted", "piled_segments"),
    ("live_samples", "samples"),
)
TRAILING_PARTS = 16  # the pairs are averaged over one of so many parts of the spectrum
LOST_SHARE = 1 / 8  # the most by which the network changes the pulses that a weight makes up for


@dataclass(frozen=True)
class Sums:
    """What a frame's tallies leave in each channel or row, in counts."""

    weights: np.ndarray
    squares: np.ndarray
    pairs: np.ndarray  # less the triples
    pair_sizes: np.ndarray  # the pairs without their sign, which the network scales
    variance: np.ndarray

    @classmethod
    def of(
        cls, weights: np.ndarray, squares: np.ndarray, pairs: np.ndarray, pair_noise: float
    ) -> "Sums":
        return cls(weights, squares, pairs, np.abs(pairs), squares + pair_noise * np.abs(pairs))

    def in_rows(self, rows: int) -> "Sums":
        return Sums(*(part.reshape(rows, -1).sum(axis=1) for part in astuple(self)))

    def counts(self, row_factors: np.ndarray | None = None, factor: float = 0.0) -> np.ndarray:
        """The classical spectrum or, given the network's two outputs, the corrected one."""
        classical = self.weights - self.pairs
        if row_factors is None:
            return classical
        rows = np.repeat(np.clip(row_factors, -1, 1), len(classical) // len(row_factors))
        lost = LOST_SHARE * np.clip(factor, -1, 1) * (self.squares - self.weights)
        return classical + lost + trailing_mean(rows * self.pair_sizes)


@dataclass(frozen=True)
class Evidence:
    """What the pulse processor makes of one frame."""

    counters: dict[str, int]
    matrix: np.ndarray
    sums: Sums
    events: Events


def trailing_mean(counts: np.ndarray) -> np.ndarray:
    """Along the last axis, a running mean over about one of TRAILING_PARTS below each bin."""
    from scipy.signal import lfilter

    share = TRAILING_PARTS / counts.shape[-1]
    return np.asarray(lfilter([0, share], [1, share - 1], counts))


def network_inputs(matrix: np.ndarray, counters: Mapping[str, int]) -> list[np.ndarray]:
    """In the model's order: the matrix of piled-up segments, then the counters."""
    logs = [
        np.log2(1 + counters[above])
        - (np.log2(1 + counters[below]) if below else LOG2_TYPICAL_SAMPLES)
        for above, below in RATIOS
    ]
    return [scale_matrix(matrix), LOG_SCALE * np.array(logs, np.float32)]
