"""Streams whose every pulse is known, and the classical pulse processor to measure them with."""

from collections.abc import Mapping
from dataclasses import dataclass

import numba
import numpy as np
from scipy.special import ndtr

from pulsegate.instruments.gamma.config import SPECTRUM_BINS, Config, Signal
from pulsegate.instruments.gamma.signals.detector import double_exponential

CONFIG = Config(instrument="gamma")
FRAME, UNIT = CONFIG.frame_samples, CONFIG.adc.codes_per_unit
LINE_FWHM = 1.5  # bins
_BINS = np.arange(2 * SPECTRUM_BINS)  # a source may reach twice full scale


def source(lines: Mapping[int, float], top: int = 900) -> np.ndarray:
    """Gaussian lines with these shares. The rest is a continuum that falls from bin 8 to `top`."""
    centres = np.array(list(lines), float)[:, None]
    peaks = np.diff(ndtr((np.r_[_BINS, len(_BINS)] - 0.5 - centres) * 2.355 / LINE_FWHM))
    continuum = np.exp(-_BINS / 400) * ((_BINS >= 8) & (top > _BINS))
    rest = 1 - sum(lines.values())
    return np.array(list(lines.values())) @ peaks + rest * continuum / continuum.sum()


@dataclass(frozen=True)
class Stream:
    codes: np.ndarray
    starts: np.ndarray  # each pulse's first sample
    energies: np.ndarray

    @property
    def truth(self) -> np.ndarray:
        return np.bincount(self.energies, minlength=len(_BINS))[:SPECTRUM_BINS].astype(float)


def stream(
    rng: np.random.Generator,
    spectrum: np.ndarray,
    rate: float | np.ndarray,
    baseline: float | np.ndarray = 0,
    **signal: float,
) -> Stream:
    """A frame of the paper's signal. The rate and the baseline may be given for each sample."""
    detector = double_exponential(Signal(**signal))
    highest = float(np.max(rate))
    energies = np.repeat(np.arange(len(spectrum)), rng.poisson(spectrum * highest * FRAME))
    starts = rng.integers(FRAME, size=len(energies))
    if isinstance(rate, np.ndarray):
        kept = rng.random(len(starts)) * highest < rate[starts]
        starts, energies = starts[kept], energies[kept]
    x = rng.standard_normal(FRAME + detector.shapes.shape[1], np.float32)
    x *= np.float32(detector.noise)
    chosen = rng.integers(len(detector.shapes), size=len(starts))
    _add_pulses(x, detector.shapes.astype(np.float32), chosen, starts, energies)
    codes = np.rint(x[:FRAME] * np.float32(UNIT) + baseline).clip(-32768, 32767).astype(np.int16)
    return Stream(codes, starts + 1, energies)


@numba.njit(cache=True, fastmath=True)
def _add_pulses(
    x: np.ndarray, shapes: np.ndarray, chosen: np.ndarray, starts: np.ndarray, energies: np.ndarray
) -> None:
    for k in range(len(starts)):
        for i in range(shapes.shape[1]):
            x[starts[k] + i] += np.float32(energies[k]) * shapes[chosen[k], i]


class Classical:
    """A pole-zero trigger, pile-up rejection, a least-squares filter, the live time of a virtual
    pulser, and the subtraction of pairs. Filter and pair factor are fitted to a simulated run."""

    BEFORE, AFTER = 3, 5

    def __init__(self) -> None:
        rate, flat = 0.1, ((_BINS >= 20) & (_BINS < 700)) / 680
        run = stream(np.random.default_rng(999), flat, rate)
        at = _select(run.codes, self.BEFORE, self.AFTER)[0]
        arrived = np.bincount(run.starts, minlength=FRAME + 1)
        energy = np.bincount(run.starts, run.energies, FRAME + 1)
        inside = arrived[at] + arrived[at + 1]
        near = sum(arrived[at + k] for k in range(-self.BEFORE, self.AFTER + 1))
        clean = at[(near == inside) & (inside > 0)]
        windows = run.codes[clean[:, None] + np.arange(-self.BEFORE - 1, self.AFTER + 1)]
        self.taps = np.linalg.lstsq(windows.astype(float), energy[clean] + energy[clean + 1])[0]
        self.pair_samples = (inside == 2).sum() / (inside == 1).sum() / rate

    def __call__(self, codes: np.ndarray) -> np.ndarray:
        at, live = _select(codes, self.BEFORE, self.AFTER)
        measured = _histogram(codes, at - self.BEFORE - 1, self.taps) / max(live, 1e-9)
        single = measured
        for _ in range(6):
            pairs = np.convolve(single, single)[:SPECTRUM_BINS]
            single = measured - self.pair_samples * pairs / len(codes)
        return single


@numba.njit(cache=True)
def _select(codes: np.ndarray, before: int, after: int) -> tuple[np.ndarray, float]:
    """The lone triggers, and the share of samples at which one more would have been alone."""
    pole, hits = np.exp(-1 / 3), np.zeros(len(codes), np.int32)
    for n in range(1, len(codes)):
        earlier = float(codes[n - 1])
        hits[n] = hits[n - 1] + (codes[n] - pole * earlier > 0.6 * UNIT + 0.025 * abs(earlier))
    at, found, live = np.empty(len(codes), np.int64), 0, 0
    for n in range(before + 1, len(codes) - after):
        clear = (hits[n - 1] == hits[n - 1 - before]) & (hits[n + after] == hits[n + 1])
        at[found] = n
        found += clear & (hits[n] > hits[n - 1])
        live += clear & (hits[n + 1] == hits[n - 1])
    return at[:found], live / (len(codes) - before - after - 1)


@numba.njit(cache=True, fastmath=True)
def _histogram(codes: np.ndarray, starts: np.ndarray, taps: np.ndarray) -> np.ndarray:
    counts = np.zeros(SPECTRUM_BINS)
    for start in starts:
        energy = 0.5
        for i in range(len(taps)):
            energy += taps[i] * codes[start + i]
        if 0 <= energy < SPECTRUM_BINS:
            counts[int(energy)] += 1
    return counts
