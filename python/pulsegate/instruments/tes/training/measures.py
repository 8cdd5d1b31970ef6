"""The linear filters that take a record's blocks to its size, phase and baseline."""

import numpy as np

from ..formats import FORMATS
from ..layout import BLOCKS, Layout
from ..reference import held_size
from .copies import SHIFT_WEIGHTS, SHIFTS
from .survey import Pulse

REACH = 4.5  # the steps that a phase of 1 stands for

_TAPER = 0.3  # of the peak: below it the size counts the pulse less, and so its noise
_LEAST_SHARE = 0.2
_CENTRING = 0.1  # how much it matters that the phase of a record as triggered is near 0
_NOISE_MARGIN = 10.0


def fit_measures(means: np.ndarray, pulse: Pulse, layout: Layout, noise: np.ndarray) -> np.ndarray:
    """Blocks x MEASURES, from the shifted means of good records and the noise's covariance."""
    before = layout.lengths * (layout.ends <= max(pulse.quiet, layout.ends[0]))
    baseline = before / before.sum()
    shape = layout.means(pulse.shape)
    # An area, which hardly depends on the arrival time. It counts the whole record a little, so
    # that it grows on when a pulse saturates and lasts longer than any in training.
    share = np.where(
        layout.centres < pulse.peak, before == 0, np.clip(shape / _TAPER, _LEAST_SHARE, 1)
    )
    size = layout.lengths * share - layout.lengths @ share * baseline
    size /= size @ shape

    sizes = held_size(means[:, 0] @ size)
    lag = _lag_filter(means / sizes[:, None, None], noise / np.median(sizes) ** 2)
    # The rise of a straight line through the pre-trigger, from its first sample to its last.
    time = layout.centres - baseline @ layout.centres
    delta = baseline * time * before.sum() / max(baseline @ time**2, 1e-12)
    filters = rounded_filters(np.c_[size, lag, baseline, delta])
    filters[0, 2] += 1
    return filters


def rounded_filters(filters: np.ndarray) -> np.ndarray:
    """The firmware takes the first block from all. With their first row the filters do the same."""
    filters = FORMATS["measures"].rounded(filters)
    filters[0] -= filters.sum(0)
    return filters


def _lag_filter(shapes: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Gives size x phase. Least squares makes it straight over all the shifts."""
    moved = (shapes[:, 1:] - shapes[:, :1]) * np.sqrt(SHIFT_WEIGHTS[1:, None])
    rows = np.vstack([moved.reshape(-1, BLOCKS), np.sqrt(_CENTRING) * shapes[:, 0]])
    normal = rows.T @ rows / len(shapes) + _NOISE_MARGIN * noise + 1e3  # the last for an offset
    wanted = moved.mean(0).T @ (np.sqrt(SHIFT_WEIGHTS[1:]) * SHIFTS[1:] / REACH)
    # Without noise the filter could be as large as it liked, and its format cannot.
    for ridge in np.geomspace(1e-9, 1, 19):
        lag = np.linalg.solve(normal + ridge * np.eye(BLOCKS), wanted)
        if np.abs(lag).max() < FORMATS["measures"].largest:
            break
    return lag
