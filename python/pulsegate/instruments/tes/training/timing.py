"""The height's error from the arrival time, and that time, as linear functions of the features."""

import numpy as np

from ..formats import ARRIVAL_SCALE, FEATURES, FORMATS, MEASURES
from ..layout import Layout
from ..reference import features, height_shares, held_size, place_of
from .copies import SHIFTS, Copier
from .measures import REACH
from .regression import FEATURE_PRIOR
from .survey import Pulse

_OF_PHASE = np.array(FEATURES)[:, 1] > 0
_EARLY, _LATE = (int(np.flatnonzero(shift == SHIFTS)[0]) for shift in (-1, 1))
_SHIFT_TOLERANCE = 0.1 * np.array([3, 1, 1, 1, 1, 3])  # of the error at each shift, what may stay
_MOST_RECORDS = 1000  # that the records as triggered count for, against the shifts
_ERROR_PRIOR = 0.3
_LINE_SHARE = 0.02
_AREA_DOUBT = 2.0  # the area of a pulse that outlasts its record does depend on the arrival time


def timing_weights(
    records: np.ndarray,
    measures: np.ndarray,
    offsets: np.ndarray,
    middle_size: int,
    pulse: Pulse,
    layout: Layout,
) -> np.ndarray:
    """FEATURES x 2, from good records. Both outputs are zero at a phase of 0."""
    measured, step = Copier(records, pulse, layout).shifted() @ measures + offsets, pulse.step
    size = held_size(measured[..., 0])
    place, phase = place_of(size, middle_size), measured[..., 1] / size
    height = np.sum(height_shares(place) * measured[..., len(MEASURES) :], -1)
    moved = (features(place, phase) - features(place, 0 * phase))[..., _OF_PHASE]
    correction = _correction(height, size, phase, moved * size[..., None], step)
    changes = (moved[:, 1:] - moved[:, :1]).reshape(-1, _OF_PHASE.sum())
    delays = np.tile(SHIFTS[1:] * step / ARRIVAL_SCALE, len(size))
    arrival = _ridge(changes, delays, FEATURE_PRIOR[_OF_PHASE])

    weights = np.zeros((len(FEATURES), 2))
    weights[_OF_PHASE] = np.c_[correction, arrival]
    # At a phase of 0 each feature is 0, or plus or minus one that does not depend on the phase.
    for (degree, phase_degree), row in zip(FEATURES, weights.copy(), strict=True):
        if phase_degree and phase_degree % 2 == 0:
            weights[FEATURES.index((degree, 0))] -= (-1) ** (phase_degree // 2) * row
    return FORMATS["timing"].rounded(weights)


def _correction(
    height: np.ndarray, size: np.ndarray, phase: np.ndarray, moved: np.ndarray, step: int
) -> np.ndarray:
    """A shifted copy has its record's energy, which shows the error at whole samples.

    Between them the size shows it, since an area does not depend on the arrival time.
    """
    count, lost = len(size), height[:, :1] - height[:, 1:]
    rms = np.sqrt(np.mean(lost**2, axis=0))
    tolerance = (_SHIFT_TOLERANCE * np.hypot(rms, rms[::-1]) / np.sqrt(2) + 0.1) * np.sqrt(count)
    shifted = ((moved[:, 1:] - moved[:, :1]) / tolerance[:, None]).reshape(-1, moved.shape[-1])

    slope = (size[:, _LATE] - size[:, _EARLY]) / 2
    area = size[:, 0] - slope * phase[:, 0] * REACH
    # Within a line the size varies by its own noise, which must not pass for a change of gain.
    lines = place_of(_line_centres(size[:, 0]), np.quantile(size, 0.9))
    gain = area[:, None] * features(lines, 0 * lines)[:, ~_OF_PHASE]
    between = np.c_[moved[:, 0], -gain]
    scatter = np.std(between @ np.linalg.lstsq(between, height[:, 0])[0] - height[:, 0])
    # A slow pulse has no corner to fall between samples, so there the shifts say nearly all.
    scatter = np.hypot(scatter, 0.1) * step**2 * max(count / _MOST_RECORDS, 1) ** 0.5
    scatter = np.hypot(scatter, _AREA_DOUBT * slope)
    return _ridge(
        np.vstack([np.pad(shifted, ((0, 0), (0, gain.shape[1]))), between / scatter[:, None]]),
        np.r_[(lost / tolerance).ravel(), -height[:, 0] / scatter],
        np.r_[FEATURE_PRIOR[_OF_PHASE] * _ERROR_PRIOR, FEATURE_PRIOR[~_OF_PHASE] * 10],
    )[: moved.shape[-1]]


def _line_centres(sizes: np.ndarray) -> np.ndarray:
    """Each size's neighbours' mean, from the densest place outwards."""
    centres, left = sizes.copy(), np.argsort(sizes, kind="stable")
    while len(left):
        ordered = sizes[left]
        reach = _LINE_SHARE * ordered
        low, high = np.searchsorted(ordered, [ordered - reach / 4, ordered + reach / 4])
        mode = int(np.argmax(high - low))
        line = np.abs(ordered - ordered[mode]) <= reach[mode]
        centres[left[line]], left = ordered[line].mean(), left[~line]
    return centres


def _ridge(inputs: np.ndarray, targets: np.ndarray, prior: np.ndarray) -> np.ndarray:
    return np.linalg.lstsq(np.vstack([inputs, np.diag(1 / prior)]), np.r_[targets, 0 * prior])[0]
