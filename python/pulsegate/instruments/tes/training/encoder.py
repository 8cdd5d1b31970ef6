"""The linear filters that take a record's blocks to its size, phase, baseline and height."""

import numpy as np

from ..layout import BLOCKS, Layout
from ..reference import held_size
from ..weights import ENCODER
from .survey import Pulse

# Each record is also learned so many steps early and late, which shows what jitter does.
SHIFTS = np.array([0, -3, -2, -1, 1, 2, 3])
SHIFT_WEIGHTS = np.array([3, 0.3, 1, 1, 1, 1, 0.3]) / 7.6
REACH = 4.5  # the steps that a phase of 1 stands for

_TAPER = 0.3  # of the peak: below it the size counts the pulse less, and so its noise
_CENTRING = 0.1  # how much it matters that the phase of a record as triggered is near 0
_NOISE_MARGIN = 10.0
_CORNER = 0.003  # of a pulse's corner, what no straight line in arrival time follows


def shifted_means(records: np.ndarray, layout: Layout, step: int) -> np.ndarray:
    """Records x SHIFTS x blocks."""
    margin = int(SHIFTS.max()) * step
    padded = np.pad(records - records[:, :1], ((0, 0), (margin + 1, margin)), "reflect")
    borders = np.r_[0, layout.ends] + margin - step * SHIFTS[:, None]
    return np.diff(np.cumsum(padded, axis=1)[:, borders], axis=-1) / layout.lengths


def fit_encoder(
    means: np.ndarray, pulse: Pulse, layout: Layout, noise: np.ndarray, height_noise: np.ndarray
) -> np.ndarray:
    """Blocks x LATENTS, from the shifted means of good records and two covariances of noise."""
    before = layout.lengths * (layout.ends <= max(pulse.quiet, layout.ends[0]))
    baseline = before / before.sum()
    shape = layout.means(pulse.shape)
    # An area: it grows on when the peak saturates, and hardly depends on the arrival time.
    share = np.where(layout.centres < pulse.peak, before == 0, np.clip(shape / _TAPER, 0, 1))
    size = layout.lengths * share - layout.lengths @ share * baseline
    size /= size @ shape

    sizes = held_size(means[:, 0] @ size)
    shapes = means / sizes[:, None, None]
    lag = _lag_filter(shapes, noise / np.median(sizes) ** 2)
    height = optimal_filter(pulse, layout, height_noise, float(np.median(sizes)))
    # The rise of a straight line through the pre-trigger, from its first sample to its last.
    time = layout.centres - baseline @ layout.centres
    delta = baseline * time * before.sum() / max(baseline @ time**2, 1e-12)

    filters = ENCODER.rounded(np.c_[size, lag, baseline, height, delta])
    # The firmware takes the first block from all. With this row the filters do the same.
    filters[0] += np.array([0, 0, 1, 0, 0]) - filters.sum(0)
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
        if np.abs(lag).max() < ENCODER.largest:
            break
    return lag


def optimal_filter(pulse: Pulse, layout: Layout, noise: np.ndarray, size: float) -> np.ndarray:
    """The least noisy measure of height that ignores an offset and, to first order, a delay."""
    near_onset = np.abs(np.arange(layout.samples) - pulse.onset) < 3
    corner = layout.means(np.pad(np.diff(pulse.shape, 2), 1) * near_onset)
    covariance = noise + np.diag((_CORNER * size * corner) ** 2)
    model = layout.means(np.array([pulse.shape, np.gradient(pulse.shape), np.ones(layout.samples)]))
    weighted = np.linalg.solve(covariance, model.T)
    return np.linalg.solve(model @ weighted, weighted.T)[0]
