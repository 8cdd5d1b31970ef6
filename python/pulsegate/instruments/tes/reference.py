"""The tagger in floating point. The firmware is checked against this.

Linear filters measure a record's size, phase, baseline and height. The VAE redraws its shape, and
matched filters look for each fault in what is left.
"""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from .formats import (
    ARRIVAL_SCALE,
    FEATURES,
    FILTER_REASONS,
    GAINS,
    HEIGHT_FILTERS,
    KNOTS,
    LARGEST_SIZE,
    LATENT,
    MEASURES,
    REASONS,
    RIPPLE_SCALE,
    SHAPE,
    SHAPE_FREE_REASONS,
)
from .layout import Layout
from .shape_free import faults
from .weights import Vae, Weights

_PLACE_DEGREES, _PHASE_DEGREES = np.array(FEATURES).T
POINT = [FEATURES.index((1, 0)), FEATURES.index((0, 1))]  # 2 x place - 1, and the phase


def held_size(size: np.ndarray) -> np.ndarray:
    return size.clip(1, LARGEST_SIZE)


def place_of(size: np.ndarray, middle_size: float) -> np.ndarray:
    """From 0 to 1. Pulses saturate, so their shape changes about evenly along this scale."""
    return size / (size + middle_size)


def size_at(place: np.ndarray, middle_size: float) -> np.ndarray:
    return middle_size * place / (1 - place)


def features(place: np.ndarray, phase: np.ndarray) -> np.ndarray:
    """What the VAE is conditioned on, along a new last axis."""
    of_place = chebvander(2 * place - 1, _PLACE_DEGREES.max())[..., _PLACE_DEGREES]
    return of_place * chebvander(phase.clip(-1, 1), _PHASE_DEGREES.max())[..., _PHASE_DEGREES]


def splines(position: np.ndarray, count: int) -> np.ndarray:
    """Quadratic B-splines centred on 0 to count - 1, along a new last axis. They add up to 1."""
    apart = np.abs(position.clip(-0.5, count - 0.5)[..., None] - np.arange(-1, count + 1))
    weights = np.where(apart < 0.5, 0.75 - apart**2, (1.5 - apart).clip(0) ** 2 / 2)
    weights[..., [1, -2]] += weights[..., [0, -1]]
    return weights[..., 1:-1]


def height_shares(place: np.ndarray) -> np.ndarray:
    """How much each height filter counts for a pulse at this place."""
    return splines(KNOTS * place - 1, HEIGHT_FILTERS)


def hidden_values(vae: Vae, shapes: np.ndarray, conditions: np.ndarray) -> list[np.ndarray]:
    """The latent mean and the hidden layer, which saturate as in fixed point."""
    inputs = np.concatenate([shapes.clip(-SHAPE.largest, SHAPE.largest), conditions], -1)
    latent = (inputs @ vae.encoder).clip(-LATENT.largest, LATENT.largest)
    sums = np.concatenate([conditions[..., POINT], latent], -1) @ vae.hidden + vae.hidden_bias
    return [latent, sums.clip(0, LATENT.largest)]


@dataclass(frozen=True)
class Measurement:
    """Every stage's outputs, a row for each record."""

    measures: np.ndarray
    place: np.ndarray
    latent: np.ndarray
    reconstruction: np.ndarray  # of a pulse of size 1
    levels: np.ndarray  # the block means above the baseline
    baseline: np.ndarray
    height: np.ndarray
    arrival_samples: np.ndarray


@dataclass(frozen=True)
class Verdict:
    judged: np.ndarray
    residual: np.ndarray
    score: np.ndarray
    reason: np.ndarray  # places in REASONS


def measure(weights: Weights, means: np.ndarray) -> Measurement:
    """`means` are the block means of positive-going records."""
    measures = (means - means[:, :1]) @ weights.measures + weights.offsets
    size, baseline = held_size(measures[:, 0]), measures[:, 2] + means[:, 0]
    place, levels, vae = place_of(size, weights.middle_size), means - baseline[:, None], weights.vae
    conditions = features(place, measures[:, 1] / size)
    latent, hidden = hidden_values(vae, levels / size[:, None], conditions)
    components = (np.c_[conditions, latent, hidden] @ vae.components).clip(-4, 4)
    error, arrival = (conditions @ weights.timing).T
    return Measurement(
        measures=measures,
        place=place,
        latent=latent,
        reconstruction=(components @ vae.basis).clip(-SHAPE.largest, SHAPE.largest),
        levels=levels,
        baseline=baseline,
        height=np.sum(height_shares(place) * measures[:, len(MEASURES) :], 1) + size * error,
        arrival_samples=arrival * ARRIVAL_SCALE,
    )


def judge(
    weights: Weights, measured: Measurement, layout: Layout, place: np.ndarray | None = None
) -> Verdict:
    """With the limits for each record's place, or for these places."""
    segment = np.searchsorted(weights.edges, measured.place if place is None else place, "right")
    judged, levels = weights.judged[segment], measured.levels
    residual = levels - held_size(measured.measures[:, :1]) * measured.reconstruction
    sigmas = residual @ weights.matched * GAINS[weights.gains[segment]]
    strongest = np.abs(sigmas).argmax(1)
    answer = sigmas[np.arange(len(sigmas)), strongest]
    # Every fault that has a name adds to the record.
    reason = np.where(answer >= 0, FILTER_REASONS[strongest], REASONS.index("other"))

    found = faults(levels, layout)
    excess = (found.max(1) - weights.ripple * levels.max(1).clip(0)).clip(0)
    return Verdict(
        judged,
        residual,
        np.where(judged, np.abs(answer), excess * GAINS[weights.ripple_gain] * RIPPLE_SCALE),
        np.where(judged, reason, SHAPE_FREE_REASONS[found.argmax(1)]),
    )
