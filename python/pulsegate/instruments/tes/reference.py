"""The tagger in floating point. The firmware is checked against this.

Linear filters measure a record's size, phase, baseline and height. The VAE redraws its shape, and
matched filters look for each fault in what is left.
"""

from dataclasses import dataclass, replace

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
from .grades import FIRST_SHORT, NEAR_PLACE, SHORT_GRADES, WHOLE, Grades, Mended, mend_records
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


def height_sigma(weights: Weights, place: np.ndarray, noise: np.ndarray) -> float:
    """What noise with this covariance of the blocks adds to the height of the median pulse."""
    usual = weights.measures[:, len(MEASURES) :] @ height_shares(np.median(place)[None])[0]
    return float(np.sqrt(max(usual @ noise @ usual, 0)))


def hidden_values(vae: Vae, shapes: np.ndarray, conditions: np.ndarray) -> list[np.ndarray]:
    """The latent mean and the hidden layer, which saturate as in fixed point."""
    inputs = np.concatenate([shapes.clip(-SHAPE.largest, SHAPE.largest), conditions], -1)
    latent = (inputs @ vae.encoder).clip(-LATENT.largest, LATENT.largest)
    return [latent, _hidden(vae, latent, conditions)]


def _hidden(vae: Vae, latent: np.ndarray, conditions: np.ndarray) -> np.ndarray:
    sums = np.concatenate([conditions[..., POINT], latent], -1) @ vae.hidden + vae.hidden_bias
    return sums.clip(0, LATENT.largest)


def decode(vae: Vae, latent: np.ndarray, conditions: np.ndarray) -> np.ndarray:
    """The blocks of a pulse of size 1."""
    inputs = np.c_[conditions, latent, _hidden(vae, latent, conditions)]
    return ((inputs @ vae.components).clip(-4, 4) @ vae.basis).clip(-SHAPE.largest, SHAPE.largest)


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
    grade: np.ndarray
    widening: np.ndarray  # of each matched filter's limit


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
    latent, _ = hidden_values(vae, levels / size[:, None], conditions)
    error, arrival = (conditions @ weights.timing).T
    return Measurement(
        measures=measures,
        place=place,
        latent=latent,
        reconstruction=decode(vae, latent, conditions),
        levels=levels,
        baseline=baseline,
        height=np.sum(height_shares(place) * measures[:, len(MEASURES) :], 1) + size * error,
        arrival_samples=arrival * ARRIVAL_SCALE,
        grade=np.zeros(len(means), int),
        widening=np.ones((len(means), 1)),
    )


def measure_records(weights: Weights, means: np.ndarray, layout: Layout) -> Measurement:
    """Of triggered records, each at its grade."""
    grades = weights.grades or Grades.whole_only(layout)
    return measure_mended(weights, grades, mend_records(grades, means, layout))


def measure_mended(weights: Weights, grades: Grades, mended: Mended) -> Measurement:
    measured, levels = measure(weights, mended.means), mended.means - mended.means[:, :1]
    height, size = measured.height.copy(), held_size(measured.measures[:, 0])
    for row in range(SHORT_GRADES):
        own = mended.grade == FIRST_SHORT + row
        conditions = features(measured.place[own], measured.measures[own, 1] / size[own])
        scaling = grades.scaling[row] - weights.timing[:, 0]  # which it replaces
        height[own] += levels[own] @ grades.filters[row] + size[own] * (conditions @ scaling)
    return replace(measured, height=height, grade=mended.grade, widening=mended.widening)


def matched_sigmas(
    weights: Weights, measured: Measurement, place: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The residual, each matched filter's answer to it, and whether the shape is known."""
    place = measured.place if place is None else place
    segment, borders = np.searchsorted(weights.edges, place, "right"), np.r_[-1, weights.edges, 2]
    # A mended pulse's size is a little off, so it may take a known segment beside its own.
    near = (borders[:-1] <= place[:, None] + NEAR_PLACE) & (
        place[:, None] - NEAR_PLACE < borders[1:]
    )
    near &= weights.judged & (~weights.judged[segment] & (measured.grade != WHOLE))[:, None]
    segment = np.where(near.any(1), near.argmax(1), segment)
    residual = measured.levels - held_size(measured.measures[:, :1]) * measured.reconstruction
    sigmas = residual @ weights.matched * GAINS[weights.gains[segment]] / measured.widening
    return residual, sigmas, weights.judged[segment]


def judge(
    weights: Weights, measured: Measurement, layout: Layout, place: np.ndarray | None = None
) -> Verdict:
    """With the limits for each record's place, or for these places."""
    (residual, sigmas, judged), levels = matched_sigmas(weights, measured, place), measured.levels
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
