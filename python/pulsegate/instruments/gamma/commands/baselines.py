"""Classical spectra from a frame's matrices. They need no training, so they check the network."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from .. import metrics, reference
from ..config import SPECTRUM_BINS, Config, View
from ..reference import Histogram

Method = Callable[[Sequence[Histogram], Config], np.ndarray]


def uncorrected(views: Sequence[Histogram], config: Config) -> np.ndarray:
    """Every segment in the first matrix, whatever its duration, less the noise."""
    return _without_noise(views[0], config.views[0]).sum(axis=1)[:SPECTRUM_BINS]


def short_cut(views: Sequence[Histogram], config: Config, index: int = 0) -> np.ndarray:
    """Pile-up rejection: the segments no longer than a lone pulse, scaled to the frame's pulses."""
    view = config.views[index]
    columns = ((view.single_samples - view.min_duration) >> view.duration_shift) + 1
    spectrum = _without_noise(views[index], view)[:, : max(columns, 1)].sum(axis=1)
    return _in_counts(spectrum, views, view)


def inversion(views: Sequence[Histogram], config: Config, index: int = 0) -> np.ndarray:
    """Busy-period inversion, after Trigano et al. (2015), in the Fourier domain of energy.

    u[n] is the transform of the energy that has arrived by sample n, given that n is idle. Once
    n passes the longest pulse, each sample multiplies it by exp(rate * (spectrum - 1)).
    """
    histogram, view = views[index], config.views[index]
    rate = arrival_rate(views)
    if not rate or not histogram.idle:
        return np.zeros(SPECTRUM_BINS)
    # At threshold 0, noise puts half of the samples between pulses into segments of its own.
    between_pulses = histogram.idle * (1 if view.threshold else 2)
    size, width = 4 * config.energy_bins, 1 << view.duration_shift
    columns = np.fft.rfft(_without_noise(histogram, view).T, size) / (between_pulses * width)
    durations = np.arange(view.min_duration, view.max_duration + 1)

    longest = min(view.single_samples + view.hold_samples // 2, view.max_duration)
    u = np.ones((longest + 2, size // 2 + 1), complex)
    running = np.zeros((longest + 3, size // 2 + 1), complex)  # running[n] is the sum of u[:n]
    for n in range(1, longest + 2):
        running[n] = running[n - 1] + u[n - 1]
        upper = np.maximum(n - durations[::width], 0)  # a column's durations are equally likely
        spans = running[upper] - running[np.maximum(upper - width, 0)]
        u[n] = np.exp(-rate) * u[n - 1] + (columns * spans).sum(axis=0)
    spectrum = np.fft.irfft(1 + np.log(u[-1] / u[-2]) / rate)
    return _in_counts(np.maximum(spectrum, 0), views, view)


def arrival_rate(views: Sequence[Histogram]) -> float:
    """Pulses a sample, from the last view's mean idle run. It misses those under the threshold."""
    if reference.is_empty(views):
        return 0.0
    return float(-np.log1p(-min(2 ** reference.log2_arrivals(views), 0.99)))


def _noise_rows(view: View) -> int:
    return view.noise_bins // 3  # that key leaves a wide margin; nearly all noise is down here


def _without_noise(histogram: Histogram, view: View) -> np.ndarray:
    matrix = histogram.matrix.astype(float)
    matrix[: _noise_rows(view)] = 0
    return matrix


def _in_counts(spectrum: np.ndarray, views: Sequence[Histogram], view: View) -> np.ndarray:
    """Scaled to the frame's pulses. The bins lost in the noise repeat the first one above it."""
    spectrum[: _noise_rows(view)] = spectrum[_noise_rows(view)]
    spectrum[0] = 0  # a pulse of no energy; in the inversion, also any error in the rate
    return metrics.normalise(spectrum[:SPECTRUM_BINS]) * arrival_rate(views) * views[0].samples


METHODS: dict[str, Method] = {
    "uncorrected": uncorrected,
    "short-cut": short_cut,
    "inversion": inversion,
    "shaped-cut": partial(short_cut, index=-1),
    "shaped-inversion": partial(inversion, index=-1),
}
