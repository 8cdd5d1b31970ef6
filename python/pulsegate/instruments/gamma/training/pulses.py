"""Baseline, polarity, noise and isolated pulses, measured from low-rate traces in ADC codes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg, ndimage, signal

from pulsegate.errors import PulsegateError

FEWEST_PULSES = 16
MOST_PULSES = 4000
NOISE_ORDER = 8  # of the autoregressive model
TRIGGER_SIGMAS = 10
TAIL_AREA = 0.003  # the share of a pulse that its window may leave out at either end
LONGEST_PULSE = 2000


@dataclass(frozen=True)
class Measured:
    baseline: float
    sign: int
    noise: float  # of the white noise that `noise_filter` colours
    noise_filter: tuple[float, ...]
    pulses: np.ndarray  # pulses x samples, positive on a baseline of zero
    lobe_samples: int  # the first samples of a pulse, before any undershoot

    @property
    def areas(self) -> np.ndarray:
        return self.pulses[:, : self.lobe_samples].sum(axis=1)


def measure(traces: Sequence[np.ndarray], rails: tuple[int, int]) -> Measured:
    """Each trace is a triggered record or a stream. Pulses that reach the rails are left out."""
    everything = np.concatenate(traces).astype(np.float32)
    # A pulse may fill most of a triggered record, but not its start.
    starts = np.concatenate([trace[: max(4, len(trace) // 20)] for trace in traces])
    baseline, sigma = _quiet_level(starts if len(traces) >= FEWEST_PULSES else everything)
    glitches = min(FEWEST_PULSES // 2, len(everything) // 2)
    ranks = [glitches, len(everything) - 1 - glitches]
    low, high = np.partition(everything, ranks)[ranks]
    sign = 1 if high - baseline >= baseline - low else -1
    # NaN marks the ends of the records, so that no pulse or noise is read across them.
    x = sign * (np.concatenate([np.append(trace, np.nan) for trace in traces]) - baseline)
    height = max(TRIGGER_SIGMAS * sigma, 0.01 * max(high - baseline, baseline - low))
    edges, width = _leading_edges(np.nan_to_num(x), height)
    _require(len(edges), "pulses stand ten times clear of the noise")
    before, after, lobe = _extent(x, edges, width)

    gaps = np.diff(edges, prepend=-np.inf, append=np.inf)
    alone = edges[np.minimum(gaps[:-1], gaps[1:]) > before + after][:MOST_PULSES]
    busy = np.zeros(len(x), bool)
    busy[edges] = True
    busy = ndimage.maximum_filter1d(busy, 2 * (before + after) + 1, origin=after // 2)
    quiet = np.where(busy | (np.abs(x) > 5 * sigma), np.nan, x)
    if np.isfinite(quiet).sum() < 100 * NOISE_ORDER:  # short records: only their starts are quiet
        quiet = _windows(x, alone - 2 * before, before + 1)
        quiet[:, -1] = np.nan
    quiet = quiet.ravel()
    if np.isfinite(quiet).sum() < 10 * NOISE_ORDER:
        raise PulsegateError("there is too little baseline between the pulses to measure the noise")
    level = float(np.nanmean(quiet))

    pulses = _windows(x, alone - before, before + after)
    rail = sign * (rails[sign > 0] - baseline)
    pulses = pulses[(pulses < rail - 0.5).all(axis=1)] - level  # NaN fails this too
    pulses = pulses[pulses[:, : before + lobe].sum(axis=1) > 0]
    _require(len(pulses), "pulses are whole, unclipped and alone")
    noise, poles = _noise_model(quiet - level)
    pulses = _of_one_shape(pulses, float(np.nanstd(quiet)))
    return Measured(baseline + sign * level, sign, noise, poles, pulses, before + lobe)


def _require(count: int, what: str) -> None:
    if count < FEWEST_PULSES:
        raise PulsegateError(
            f"only {count} {what}, and calibration needs {FEWEST_PULSES}: "
            "record for longer, at a rate low enough that pulses seldom overlap"
        )


def _quiet_level(samples: np.ndarray) -> tuple[float, float]:
    """Mean and deviation of the baseline, by clipping outwards from the densest third."""
    ordered = np.sort(samples[:: len(samples) // 500_000 + 1])
    third = len(ordered) // 3
    first = int(np.argmin(ordered[third:] - ordered[: len(ordered) - third]))
    centre, sigma = ordered[first + third // 2], ordered[first + third] - ordered[first]
    for _ in range(8):
        near = ordered[np.abs(ordered - centre) <= max(2.5 * sigma, 1.5)]
        centre, sigma = near.mean(dtype=float), near.std(dtype=float)
    return float(centre), max(float(sigma), 0.3)


def _leading_edges(x: np.ndarray, height: float) -> tuple[np.ndarray, int]:
    """Where each pulse rises through half its height, and the typical width there."""
    tops, facts = signal.find_peaks(x, height=height, prominence=height, wlen=2 * LONGEST_PULSE)
    tops = tops[facts["prominences"] > 0.3 * facts["peak_heights"]]
    if not len(tops):
        return tops, 0
    widths, _, left, _ = signal.peak_widths(x, tops, wlen=2 * LONGEST_PULSE)
    return np.unique(np.ceil(left).astype(int)), int(np.ceil(np.median(widths)))


def _windows(x: np.ndarray, starts: np.ndarray, length: int) -> np.ndarray:
    index = starts[:, None] + np.arange(length)
    return np.where((index >= 0) & (index < len(x)), x.take(index, mode="clip"), np.nan)


def _extent(x: np.ndarray, edges: np.ndarray, width: int) -> tuple[int, int, int]:
    """Samples before a leading edge, after it, and after it until any undershoot."""
    lead = 2 * width + 2
    windows = _windows(x, edges[:MOST_PULSES] - lead, lead + min(20 * width + 8, 2 * LONGEST_PULSE))
    ended = np.isnan(windows)
    ended[:, lead:] = np.maximum.accumulate(ended[:, lead:], axis=1)
    ended[:, :lead] = np.maximum.accumulate(ended[:, lead - 1 :: -1], axis=1)[:, ::-1]
    heights = np.nanmax(windows[:, lead : lead + width + 1], axis=1, keepdims=True)
    bright = heights[:, 0] >= np.median(heights)
    scaled = np.ma.array(windows / heights, mask=ended)[bright]
    present = np.flatnonzero(scaled.count(axis=0) >= 0.8 * bright.sum())
    template = np.ma.median(scaled[:, present], axis=0).filled(0)
    lead -= int(present[0])

    size = np.where(np.abs(template) > 0.003, np.abs(template), 0)
    first, last = np.searchsorted(np.cumsum(size) / size.sum(), [TAIL_AREA, 1 - TAIL_AREA])
    if abs(template[-1]) > 0.1 or last - first > LONGEST_PULSE:
        raise PulsegateError(
            f"the pulses do not return to the baseline within {min(len(template), LONGEST_PULSE)} "
            "samples, which views need: lengthen the records, or use --front-end filters"
        )
    below = np.flatnonzero(template[lead : last + 1] <= 0)
    after = int(last) + 1 - lead
    return min(lead, max(lead - int(first), 0) + 2), after, int(below[0]) if len(below) else after


def _of_one_shape(pulses: np.ndarray, noise: float) -> np.ndarray:
    """Without those that hide a second pulse, whose misfit is unusual for their size."""
    template = np.median(pulses / pulses.max(axis=1, keepdims=True), axis=0)
    heights = pulses @ template / (template @ template)
    misfit = (pulses - heights[:, None] * template).std(axis=1)
    usual = np.hypot(noise, heights * np.median(misfit / heights))
    return pulses[misfit <= 3 * usual]


def _noise_model(quiet: np.ndarray) -> tuple[float, tuple[float, ...]]:
    """Yule-Walker, over the samples that are not NaN. Rounding is left to the simulated ADC."""
    x = np.nan_to_num(quiet)
    lags = np.array([x[: len(x) - k] @ x[k:] for k in range(NOISE_ORDER + 1)])
    lags /= np.isfinite(quiet).sum()
    if lags[0] < 1 / 6:
        return float(np.sqrt(lags[0])), ()
    poles = linalg.solve_toeplitz(lags[:-1], lags[1:])
    innovation = lags[0] - poles @ lags[1:]
    return float(np.sqrt(max(innovation - 1 / 12, innovation / 2))), tuple(poles.tolist())
