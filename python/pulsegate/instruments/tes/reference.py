"""The tagger in floating point. The firmware is checked against this.

The encoder takes a record's block means to two latent numbers, the pulse's size and its phase
against the samples. The decoder draws the good pulse that has those. Matched filters then look
for each fault in what is left.
"""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from .layout import BLOCKS
from .weights import (
    ARRIVAL_SCALE,
    FEATURES,
    FILTER_REASONS,
    GAINS,
    LARGEST_SIZE,
    REASONS,
    Weights,
)

_PLACE_DEGREES, _PHASE_DEGREES = np.array(FEATURES).T


def held_size(size: np.ndarray) -> np.ndarray:
    return size.clip(1, LARGEST_SIZE)


def place_of(size: np.ndarray, middle_size: float) -> np.ndarray:
    """From 0 to 1. Pulses saturate, so their shape changes about evenly along this scale."""
    return size / (size + middle_size)


def features(place: np.ndarray, phase: np.ndarray) -> np.ndarray:
    """The decoder's inputs, along a new last axis."""
    of_place = chebvander(2 * place - 1, _PLACE_DEGREES.max())[..., _PLACE_DEGREES]
    return of_place * chebvander(phase.clip(-1, 1), _PHASE_DEGREES.max())[..., _PHASE_DEGREES]


@dataclass(frozen=True)
class Measurement:
    """Every stage's outputs, a row for each record."""

    latents: np.ndarray
    features: np.ndarray
    decoded: np.ndarray
    residual: np.ndarray
    sigmas: np.ndarray  # each filter's output
    baseline: np.ndarray
    height: np.ndarray
    in_range: np.ndarray

    @property
    def score(self) -> np.ndarray:
        return np.abs(self.sigmas).max(1)

    @property
    def reason(self) -> np.ndarray:
        """Places in REASONS. Every fault that has a name adds to the record."""
        strongest = np.abs(self.sigmas).argmax(1)
        adds = self.sigmas[np.arange(len(strongest)), strongest] >= 0
        return np.where(adds, FILTER_REASONS[strongest], REASONS.index("other"))

    @property
    def arrival_samples(self) -> np.ndarray:
        return self.decoded[:, BLOCKS + 1] * ARRIVAL_SCALE


def measure(weights: Weights, means: np.ndarray) -> Measurement:
    """`means` are the block means of positive-going records."""
    latents = (means - means[:, :1]) @ weights.encoder
    size, lag, baseline, height, _ = latents.T
    size, baseline = held_size(size), baseline + means[:, 0]
    place = place_of(size, weights.middle_size)
    inputs = features(place, lag / size)
    decoded = inputs @ weights.decoder
    residual = means - baseline[:, None] - size[:, None] * decoded[:, :BLOCKS]
    gains = GAINS[weights.gains[np.searchsorted(weights.edges, place, "right")]]
    return Measurement(
        latents=latents,
        features=inputs,
        decoded=decoded,
        residual=residual,
        sigmas=residual @ weights.filters * gains,
        baseline=baseline,
        height=height + size * decoded[:, BLOCKS],
        in_range=(weights.heights[0] <= height) & (height <= weights.heights[1]),
    )
