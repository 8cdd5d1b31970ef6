"""The decoder's last two outputs: the height's error from the arrival time, and that time."""

import numpy as np

from ..reference import features, place_of
from ..weights import ARRIVAL_SCALE, DECODER, FEATURES
from .decoder import PRIOR, Examples
from .encoder import REACH, SHIFTS

_OF_PHASE = np.array(FEATURES)[:, 1] > 0
_EARLY, _LATE = (int(np.flatnonzero(shift == SHIFTS)[0]) for shift in (-1, 1))
_SHIFT_TOLERANCE = 0.1 * np.array([3, 1, 1, 1, 1, 3])  # of the error at each shift, what may stay
_MOST_RECORDS = 1000  # that the records as triggered count for, against the shifts
_ERROR_PRIOR = 0.03


def timing_weights(examples: Examples, rows: np.ndarray, step: int) -> np.ndarray:
    """FEATURES x 2. Both outputs are zero at a phase of 0."""
    size = examples.size[rows]
    place = place_of(size, examples.middle_size)
    moved = (examples.features[rows] - features(place, np.zeros_like(size)))[..., _OF_PHASE]
    correction = _correction(examples, rows, moved * size[..., None], step)
    changes = (moved[:, 1:] - moved[:, :1]).reshape(-1, _OF_PHASE.sum())
    delays = np.tile(SHIFTS[1:] * step / ARRIVAL_SCALE, len(size))
    arrival = _ridge(changes, delays, PRIOR[_OF_PHASE])

    weights = np.zeros((len(FEATURES), 2))
    weights[_OF_PHASE] = np.c_[correction, arrival]
    # At a phase of 0 each feature is 0, or plus or minus one that does not depend on the phase.
    for (degree, phase_degree), row in zip(FEATURES, weights.copy(), strict=True):
        if phase_degree and phase_degree % 2 == 0:
            weights[FEATURES.index((degree, 0))] -= (-1) ** (phase_degree // 2) * row
    return DECODER.rounded(weights)


def _correction(examples: Examples, rows: np.ndarray, moved: np.ndarray, step: int) -> np.ndarray:
    """A shifted copy has its record's energy, which shows the error at whole samples.

    Between them the size shows it, since an area does not depend on the arrival time.
    """
    height, size, count = examples.height[rows], examples.size[rows], int(rows.sum())
    lost = height[:, :1] - height[:, 1:]
    rms = np.sqrt(np.mean(lost**2, axis=0))
    tolerance = (_SHIFT_TOLERANCE * np.hypot(rms, rms[::-1]) / np.sqrt(2) + 0.1) * np.sqrt(count)
    shifted = ((moved[:, 1:] - moved[:, :1]) / tolerance[:, None]).reshape(-1, moved.shape[-1])

    area = size[:, 0] - (size[:, _LATE] - size[:, _EARLY]) / 2 * examples.phase[rows, 0] * REACH
    gain = area[:, None] * examples.line_features[rows, 0][:, ~_OF_PHASE]
    between = np.c_[moved[:, 0], -gain]
    scatter = np.std(between @ np.linalg.lstsq(between, height[:, 0])[0] - height[:, 0])
    # A slow pulse has no corner to fall between samples, so there the shifts say nearly all.
    scatter = np.hypot(scatter, 0.1) * step**2 * max(count / _MOST_RECORDS, 1) ** 0.5
    return _ridge(
        np.vstack([np.pad(shifted, ((0, 0), (0, gain.shape[1]))), between / scatter]),
        np.r_[(lost / tolerance).ravel(), -height[:, 0] / scatter],
        np.r_[PRIOR[_OF_PHASE] * _ERROR_PRIOR, PRIOR[~_OF_PHASE] * 10],
    )[: moved.shape[-1]]


def _ridge(inputs: np.ndarray, targets: np.ndarray, prior: np.ndarray) -> np.ndarray:
    return np.linalg.lstsq(np.vstack([inputs, np.diag(1 / prior)]), np.r_[targets, 0 * prior])[0]
