"""The detector's signal: Poisson arrivals of pulses from a shape dictionary, noise and an ADC."""

from dataclasses import dataclass
from functools import cache

import numba
import numpy as np
from scipy import signal, special

from ..config import Config
from .detector import Detector

_QUANTILES = 1 << 16


@dataclass(frozen=True)
class Beam:
    """A source that is on for the first `duty` of every period, beside a steady one."""

    period: int  # in samples
    duty: float
    share: float  # of all pulses

    @property
    def peak(self) -> float:
        """The rate while it is on, over the mean rate."""
        return self.share / self.duty + 1 - self.share

    def bunched(self, starts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Its share of these uniformly random times, moved into the spells in which it is on."""
        phases = rng.integers(max(round(self.duty * self.period), 1), size=len(starts))
        moved = np.where(rng.random(len(starts)) < self.share, phases - starts % self.period, 0)
        return (starts + moved).astype(starts.dtype)


def simulate(
    config: Config,
    detector: Detector,
    spectrum: np.ndarray,
    rate: float,
    samples: int,
    rng: np.random.Generator,
    beam: Beam | None = None,
) -> np.ndarray:
    """ADC codes of a stream with `rate` pulses a sample. A pulse sums to its bin's index."""
    lead = detector.shapes.shape[1]  # pulses that came before the first sample leave their tails
    per_bin = rng.poisson(spectrum * (rate * (samples + lead) / spectrum.sum()))
    energies = np.repeat(np.arange(len(spectrum), dtype=np.float32), per_bin)
    choices, first = _shapes_of_each_bin(detector, len(spectrum))
    shape = rng.integers(choices, size=len(energies), dtype=np.int32) + np.repeat(first, per_bin)
    return pile_up(config, detector, shape, energies, samples, rng, beam)


def _shapes_of_each_bin(detector: Detector, bins: int) -> tuple[int, np.ndarray]:
    """How many shapes a pulse chooses from, and the first: the measured half nearest in size."""
    count = len(detector.shapes)
    if detector.areas is None:
        return count, np.zeros(bins, np.int32)
    # With fewer, the largest would be mostly afterpulses, which look just like pile-up.
    choices = count - count // 2
    first = np.searchsorted(detector.areas, np.arange(bins)) - choices // 2
    return choices, first.clip(0, count - choices).astype(np.int32)


def pile_up(
    config: Config,
    detector: Detector,
    shape: np.ndarray,
    energies: np.ndarray,
    samples: int,
    rng: np.random.Generator,
    beam: Beam | None = None,
) -> np.ndarray:
    """ADC codes of the given pulses, each at a random time, on the detector's noise."""
    lead = detector.shapes.shape[1]
    starts = rng.integers(samples + lead, size=len(energies), dtype=np.int32)
    if beam:
        starts = beam.bunched(starts, rng) % (samples + lead)
    # Whole vectors of 8 samples let the compiler drop its scalar loop.
    shapes = np.pad(detector.shapes.astype(np.float32), ((0, 0), (0, -lead % 8)))
    draws = rng.bit_generator.random_raw((samples + lead + shapes.shape[1]) // 4 + 1)
    stream = _look_up(normal_quantiles() * np.float32(detector.noise), draws.view(np.uint16))
    if detector.noise_filter:
        poles = np.array([1, *(-a for a in detector.noise_filter)], np.float32)
        stream = signal.lfilter(np.ones(1, np.float32), poles, stream)
    stream += np.float32(detector.offset)
    _add_pulses(stream, shapes, shape, energies.astype(np.float32, copy=False), starts)
    adc = config.adc
    codes = np.empty(samples, np.int16 if adc.signed else np.uint16)
    scale = np.float32(adc.sign * adc.codes_per_unit)
    _convert(stream[lead:], scale, adc.baseline, adc.lowest, adc.highest, codes)
    return codes


@cache
def normal_quantiles() -> np.ndarray:
    """Noise is looked up here, five times as fast as drawing it. It ends at 4.3 sigma."""
    return special.ndtri((np.arange(_QUANTILES) + 0.5) / _QUANTILES).astype(np.float32)


@numba.njit(cache=True, nogil=True)
def _look_up(table: np.ndarray, index: np.ndarray) -> np.ndarray:
    values = np.empty(len(index), np.float32)
    for i in range(len(index)):
        values[i] = table[index[i]]
    return values


@numba.njit(cache=True, nogil=True, fastmath=True)
def _add_pulses(
    stream: np.ndarray,
    shapes: np.ndarray,
    shape: np.ndarray,
    energies: np.ndarray,
    starts: np.ndarray,
) -> None:
    for k in range(len(starts)):
        window, pulse, energy = stream[starts[k] :], shapes[shape[k]], energies[k]
        for i in range(len(pulse)):
            window[i] += energy * pulse[i]


@numba.njit(cache=True, nogil=True, fastmath=True)
def _convert(
    stream: np.ndarray,
    scale: np.float32,
    baseline: int,
    lowest: int,
    highest: int,
    codes: np.ndarray,
) -> None:
    low, high = np.float32(lowest - baseline), np.float32(highest - baseline)
    for i in range(len(codes)):
        codes[i] = np.int32(min(max(np.rint(stream[i] * scale), low), high)) + baseline
