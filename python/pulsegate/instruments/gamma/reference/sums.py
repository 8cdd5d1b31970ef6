"""From a frame's sums in each channel to its spectrum, with or without the network's factors."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..events import Events
from . import LOG2_TYPICAL_SAMPLES, LOG_SCALE

# Each term of pulse_beats.hpp, with its weight in the classical spectrum.
TERMS = {"pairs": -1, "triples": 1, "small_pairs": -1, "short_piled": 0, "long_piled": 0}
ROWS = 64  # of the network's input
EDGES, FACTORS = ROWS + 1, 1 + len(TERMS)  # its output; the first factor is the lost pulses'
LOST_SHARE = 1 / 16  # of a channel's squares less its weights, which that factor multiplies
FEWEST_PULSES = 1024  # counted in a frame, for the network to correct it
# The counters whose ratios the network reads. None stands for a frame of typical length.
# They are ratios of pulses, and not of times, so a pulsed beam has those of its bursts.
RATIOS = (
    ("counted", "piled_segments"),
    ("small", "counted"),
    ("counted", None),
)
CLASSICAL = np.array([0, *TERMS.values()])[:, None]


@dataclass(frozen=True)
class Sums:
    """What a frame's tallies leave in each channel, in counts."""

    weights: np.ndarray
    squares: np.ndarray
    terms: np.ndarray  # a row for each of TERMS
    pair_noise: float  # the variance of one count of pairs or triples
    piled_noise: float

    @property
    def pairs(self) -> np.ndarray:
        """Less the triples."""
        return np.asarray(-CLASSICAL[1:, 0] @ self.terms)

    @property
    def variance(self) -> np.ndarray:
        """As a core with no network gives it."""
        return self.squares + self.pair_noise * np.abs(self.pairs)

    @property
    def weighed(self) -> np.ndarray:
        """What each of the network's factors multiplies."""
        return np.vstack([LOST_SHARE * (self.squares - self.weights), self.terms])

    @property
    def noises(self) -> np.ndarray:
        return np.array([self.pair_noise if sign else self.piled_noise for sign in TERMS.values()])

    def merged(self, bins: int) -> "Sums":
        parts = {name: getattr(self, name) for name in ("weights", "squares", "terms")}
        return replace(
            self, **{n: x.reshape(*x.shape[:-1], bins, -1).sum(-1) for n, x in parts.items()}
        )

    def counts(self) -> np.ndarray:
        """The classical spectrum."""
        return np.asarray(self.weights - self.pairs)

    def corrected(self, factors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The counts and their variance, given the network's output."""
        place = np.arange(len(self.weights)) * ROWS / len(self.weights)
        curves = factors.reshape(EDGES, FACTORS).T
        weight = CLASSICAL + np.array([np.interp(place, np.arange(EDGES), x) for x in curves])
        parts = weight * self.weighed
        spread = 2 * self.piled_noise * parts[0] + self.noises @ (weight * parts)[1:]
        return self.weights + parts.sum(0), np.maximum(self.squares + spread, self.squares / 4)


@dataclass(frozen=True)
class Evidence:
    """What the pulse processor makes of one frame."""

    counters: dict[str, int]
    matrix: np.ndarray
    sums: Sums
    events: Events


def network_inputs(matrix: np.ndarray, counters: Mapping[str, int]) -> list[np.ndarray]:
    """In the model's order: the matrix of piled-up segments with each row's place, then ratios."""
    pooled, row = matrix.reshape(ROWS, -1, matrix.shape[1]).sum(1), np.arange(ROWS)
    shares = np.log2(1 + 4096 * pooled / (counters["counted"] | 1))
    columns = np.column_stack([shares, 4 * row / ROWS, np.log2(1 + row)])
    logs = [
        np.log2(1 + counters[above])
        - (np.log2(1 + counters[below]) if below else LOG2_TYPICAL_SAMPLES)
        for above, below in RATIOS
    ]
    return [(LOG_SCALE * x).astype(np.float32) for x in (columns[:, None], np.array(logs))]
