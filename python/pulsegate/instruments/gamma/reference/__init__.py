"""What the firmware must compute, in NumPy: here the views, and in the modules below the rest.

Segmenter, histogram and counters are exact, on integers. The network's inputs are in floating
point, and the firmware's tables approximate them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..config import GAIN_FRACTION, POLE_ZERO_FRACTION, Adc, Config, View
from ..settings import Tracking

if TYPE_CHECKING:
    from .tracker import Tracked

LOG_SCALE = 0.25  # network inputs are base-2 logarithms times this
LOG2_TYPICAL_SAMPLES = 21


@dataclass(frozen=True)
class Segments:
    """The segments of one frame, in order."""

    energy: np.ndarray  # in codes
    duration: np.ndarray  # in samples
    whole: np.ndarray  # touches neither end of the frame, and has no clipped sample


@dataclass(frozen=True)
class Histogram:
    """One view of one frame. segments = out_of_range + saturated + matrix.sum()."""

    matrix: np.ndarray  # energy bins x duration bins
    samples: int
    clipped: int  # samples at either end of the ADC's range
    idle: int  # samples in no segment
    segments: int
    out_of_range: int  # segments that are not whole, or fall outside the matrix
    saturated: int  # segments that found their bin full
    isolated: int  # segments in range, above the noise and no longer than a lone pulse
    total_energy: int  # the sum of y over the samples above the threshold, in codes


@dataclass(frozen=True)
class Analysed:
    """One frame as the analyser measures it, sum peaks and all."""

    counts: np.ndarray
    variance: np.ndarray
    overflow: float
    response: np.ndarray  # what the analyser reads with no pulse, from half its length below zero
    pair_chance: float  # that two given pulses start on one sample
    trust: float = 1.0  # the share of the network's line shapes that frame_checker.hpp lets through


def is_clipped(codes: np.ndarray, adc: Adc) -> np.ndarray:
    return (codes <= adc.lowest) | (codes >= adc.highest)


def levels(codes: np.ndarray, adc: Adc) -> np.ndarray:
    return adc.sign * (codes.astype(np.int64) - adc.baseline)


def tracked(codes: np.ndarray, adc: Adc, tracking: Tracking) -> "Tracked":
    from .tracker import track  # Numba is slow to load

    return track(levels(codes, adc), is_clipped(codes, adc), tracking)


def shape(codes: np.ndarray, adc: Adc, view: View, seen: "Tracked | None" = None) -> np.ndarray:
    """y[n] = x[n] - a x[n-1], the product rounded half up; x is zero before the frame."""
    if seen is None:
        return _cancel_tail(levels(codes, adc), view)
    y = _cancel_tail(seen.x, view) + (seen.correction if view.pole_zero_code else 0)
    return y.clip(-(1 << 16), (1 << 16) - 1)


def _threshold(view: View, seen: "Tracked | None") -> np.ndarray | int:
    return view.threshold + seen.margin if seen and view.threshold else view.threshold


def _cancel_tail(x: np.ndarray, view: View) -> np.ndarray:
    tail = (x * view.pole_zero_code + (1 << POLE_ZERO_FRACTION - 1)) >> POLE_ZERO_FRACTION
    return np.concatenate([x[:1], x[1:] - tail[:-1]])


def segment(codes: np.ndarray, adc: Adc, view: View, seen: "Tracked | None" = None) -> Segments:
    """The runs of samples that are above the threshold, or within the hold of one that is."""
    y = shape(codes, adc, view, seen)
    above, index = y > _threshold(view, seen), np.arange(len(y))
    last_above = np.maximum.accumulate(np.where(above, index, -view.hold_samples - 1))
    edges = np.flatnonzero(np.diff(index - last_above <= view.hold_samples, prepend=0, append=0))
    start, stop = edges[::2], edges[1::2]

    def sums(values: np.ndarray) -> np.ndarray:
        running = np.concatenate([[0], np.cumsum(values)])
        return running[stop] - running[start]

    whole = (start > 0) & (stop < len(y)) & (sums(is_clipped(codes, adc)) == 0)
    return Segments(sums(_cancel_tail(y, view) if view.cancel_twice else y), stop - start, whole)


def histogram(
    codes: np.ndarray, config: Config, view: View, seen: "Tracked | None" = None
) -> Histogram:
    """One view's matrix and counters for one frame of ADC codes."""
    found = segment(codes, config.adc, view, seen)
    kept = found.whole & (found.duration >= view.min_duration)
    kept &= found.duration <= view.max_duration
    row = (found.energy[kept] * view.gain_code + (1 << GAIN_FRACTION - 1)) >> GAIN_FRACTION
    in_range = (row >= 0) & (row < config.energy_bins)
    row, duration = row[in_range], found.duration[kept][in_range]
    bins = row * view.duration_bins + ((duration - view.min_duration) >> view.duration_shift)
    hits = np.bincount(bins, minlength=config.energy_bins * view.duration_bins)
    matrix = np.minimum(hits, (1 << config.count_bits) - 1)
    y = shape(codes, config.adc, view, seen)
    return Histogram(
        matrix=matrix.reshape(config.energy_bins, view.duration_bins),
        samples=len(codes),
        clipped=int(is_clipped(codes, config.adc).sum()),
        idle=len(codes) - int(found.duration.sum()),
        segments=len(found.duration),
        out_of_range=len(found.duration) - len(bins),
        saturated=len(bins) - int(matrix.sum()),
        isolated=int(((row >= view.noise_bins) & (duration <= view.single_samples)).sum()),
        total_energy=int(y[y > _threshold(view, seen)].sum()),
    )


def histograms(
    codes: np.ndarray, config: Config, tracking: Tracking | None = None
) -> list[Histogram]:
    seen = tracked(codes, config.adc, tracking) if tracking else None
    return [histogram(codes, config, view, seen) for view in config.views]


def log2_arrivals(views: Sequence[Histogram]) -> float:
    """The last view's segments per idle sample: the rate of pulses that reach its threshold.

    An idle spell ends at the next arrival, so pile-up does not bias this.
    """
    return float(np.log2((1 + views[-1].segments) / (1 + views[-1].idle)))


def scale_matrix(matrix: np.ndarray) -> np.ndarray:
    """A matrix as the network takes it, with one channel."""
    return LOG_SCALE * np.log2(1 + matrix.astype(np.float32))[..., None]


def counter_inputs(config: Config) -> int:
    return 2 + 4 * len(config.views)


def scale_counters(views: Sequence[Histogram]) -> np.ndarray:
    """The arrival rate, the frame's length, then four counters of each view, per sample."""
    log2_samples = np.log2(1 + views[0].samples)
    logs = [log2_arrivals(views), log2_samples - LOG2_TYPICAL_SAMPLES]
    for view in views:
        counters = (view.segments, view.idle, view.isolated, view.total_energy)
        logs += [np.log2(1 + counter) - log2_samples for counter in counters]
    return LOG_SCALE * np.array(logs, np.float32)


def network_inputs(views: Sequence[Histogram]) -> list[np.ndarray]:
    """In the model's order: each view's matrix, then the counters."""
    return [*(scale_matrix(view.matrix) for view in views), scale_counters(views)]


def is_empty(views: Sequence[Histogram]) -> bool:
    """With no isolated pulse there is nothing to draw a spectrum from."""
    return views[-1].isolated == 0


def shares(logits: np.ndarray) -> np.ndarray:
    """The network's spectrum, in proportion to 2 ** logits and summing to 1."""
    powers = np.exp2(logits.astype(np.float64) - logits.max())
    return np.asarray(powers / powers.sum())
