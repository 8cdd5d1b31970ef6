"""Simulated preamplifiers and photomultipliers: energies arriving at random, as ADC codes."""

from dataclasses import dataclass
from typing import Self

import numba
import numpy as np

from ..config import Adc
from ..detector_config import Readout
from .library import Library
from .simulator import normal_quantiles


@dataclass(frozen=True)
class Emission:
    """The energies that pulses have, in bins of equal width from zero."""

    shares: np.ndarray  # sum to 1
    kev_per_bin: float

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        edges = np.arange(len(self.shares) + 1) * self.kev_per_bin
        return np.interp(rng.random(count), np.append(0, np.cumsum(self.shares)), edges)

    @property
    def mean_kev(self) -> float:
        return float(self.shares @ (np.arange(len(self.shares)) + 0.5)) * self.kev_per_bin

    @classmethod
    def of(cls, counts: np.ndarray, kev_per_bin: float) -> Self:
        return cls(counts / counts.sum(), kev_per_bin)


@dataclass(frozen=True)
class Piece:
    """Consecutive samples, and the pulses that arrive in them."""

    codes: np.ndarray
    times: np.ndarray  # in samples from the stream's start, ascending
    energies_kev: np.ndarray


class Simulation:
    """One stream, made a piece at a time. It starts with no charge on the preamplifier.

    Its pulses are those of `library` if there is one, and else those that the readout describes.
    """

    def __init__(
        self, readout: Readout, adc: Adc, rng: np.random.Generator, library: Library | None = None
    ) -> None:
        self.readout, self.adc, self.rng, self.library = readout, adc, rng, library
        self.samples = 0
        self._state = np.zeros(4)
        self._spill = np.zeros(
            (library.samples if library else int(readout.longest_rise_samples)) + 2, np.float32
        )

    def next(self, samples: int, rate: float, emission: Emission) -> Piece:
        """The next `samples`, with `rate` pulses a sample."""
        count = self.rng.poisson(rate * samples)
        times = np.sort(self.rng.uniform(0, samples, count))
        return self.of_pulses(samples, times, emission.draw(count, self.rng))

    def of_pulses(self, samples: int, times: np.ndarray, energies_kev: np.ndarray) -> Piece:
        """The next `samples`, with pulses at these times from the first of them."""
        keys, rng = self.readout, self.rng
        current = np.zeros(samples + len(self._spill), np.float32)
        current[: len(self._spill)] = self._spill
        heights = energies_kev * keys.codes_per_kev
        if self.library:
            self.library.add(current, times.astype(np.int64), heights, rng)
            times = times // 1 + self.library.lead
        else:
            self._collect(current, times, heights)
        self._spill = current[samples:].copy()

        adc, codes = self.adc, np.empty(samples, np.int16 if self.adc.signed else np.uint16)
        draws = rng.bit_generator.random_raw(samples // 2 + 1).view(np.uint16)
        memories = (
            keys.smoothing_samples,
            keys.decay_samples,
            None if self.library else keys.coupling_samples,
        )
        smoothing, decay, coupling = (
            1.0 if time is None else float(np.exp(-1 / time)) if time else 0.0 for time in memories
        )
        _amplify(
            current,
            normal_quantiles(),
            draws,
            self._state,
            (smoothing, decay, coupling, keys.reset_codes or np.inf, keys.reset_samples),
            (keys.noise_codes, keys.current_noise_codes, keys.shot_noise_codes, keys.leakage_codes),
            (adc.sign, adc.baseline, adc.lowest, adc.highest),
            codes,
        )
        self.samples += samples
        return Piece(codes, times + (self.samples - samples), energies_kev)

    def _collect(self, current: np.ndarray, times: np.ndarray, heights: np.ndarray) -> None:
        keys, rng, count = self.readout, self.rng, len(times)
        rises = rng.uniform(keys.shortest_rise_samples, keys.longest_rise_samples, count)
        if keys.kind != "photomultiplier":  # electrons and holes arrive over different times
            quick = heights * rng.uniform(0.2, 0.8, count)
            _collect(current, times, rises * rng.uniform(0.3, 1, count), quick)
            heights = heights - quick
        _collect(current, times, rises, heights)


@numba.njit(cache=True, nogil=True)
def _collect(
    current: np.ndarray, times: np.ndarray, rises: np.ndarray, heights: np.ndarray
) -> None:
    """Each pulse's charge arrives evenly over its rise."""
    for k in range(len(times)):
        start, stop, flow = times[k], times[k] + rises[k], heights[k] / rises[k]
        for n in range(int(start), int(stop) + 1):
            current[n] += flow * (min(n + 1.0, stop) - max(n + 0.0, start))


@numba.njit(cache=True, nogil=True, fastmath={"contract"})
def _amplify(
    current: np.ndarray,
    normals: np.ndarray,
    draws: np.ndarray,
    state: np.ndarray,
    circuit: tuple[float, float, float, float, float],
    noise: tuple[float, float, float, float],
    adc: tuple[int, int, int, int],
    codes: np.ndarray,
) -> None:
    smoothing, decay, coupling, trip, reset_samples = circuit
    white, parallel, shot, leakage = noise
    sign, baseline, lowest, highest = adc
    level, output, stored, resetting = state[0], state[1], state[2], state[3] > 0
    for n in range(len(codes)):
        draw = normals[draws[2 * n]]  # a detector has current noise or shot noise, and not both
        # The constant keeps an idle level from decaying into slow subnormal numbers.
        level = decay * level + (current[n] + leakage + parallel * draw + 1e-30)
        if resetting or level > trip:
            level = max(level - trip / reset_samples, 0.0)
            resetting = level > 0
        seen = level + np.sqrt(shot * max(level, 0.0)) * draw if shot else level
        output = smoothing * output + (1 - smoothing) * seen
        stored = coupling * stored + (1 - coupling) * output
        code = baseline + sign * (output - stored + white * normals[draws[2 * n + 1]])
        codes[n] = np.int32(min(max(np.rint(code), lowest), highest))
    state[0], state[1], state[2], state[3] = level, output, stored, resetting
