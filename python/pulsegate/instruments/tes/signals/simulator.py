"""Triggered records of a simulated TES microcalorimeter, with labelled faults."""

from dataclasses import dataclass

import numpy as np

from ..config import Generator
from .photons import Photons

FAULTS = ("none", "pile-up", "tail", "crosstalk", "flux jump", "clipping")

_FULL_SCALE = 65535
BASELINE_CODES = 6000.0
_BIAS_CODES = 36000.0  # the whole current
_FLUX_QUANTUM_CODES = 1024.0
_MANGANESE = {5898.75: 2.0, 5887.65: 1.0}  # eV, and relative intensity
_SOURCES = {
    "mn-kalpha": _MANGANESE,
    "manganese": _MANGANESE | {6490.5: 0.4},
    "fluorescence": _MANGANESE | {
        1486.7: 0.3, 2622.4: 0.3, 4510.8: 0.5, 5414.7: 0.5, 6490.5: 0.4, 8047.8: 0.6, 8905.3: 0.1,
    },
}  # fmt: skip
_CONTINUUM_SHARE, _CONTINUUM_EV = 0.2, (1000.0, 9500.0)
_TAIL_DECAYS = (0.5, 5)  # before the record


@dataclass(frozen=True)
class Simulated:
    """Positive-going records, and the truth about each."""

    codes: np.ndarray
    energy_ev: np.ndarray
    fault: np.ndarray  # an index into FAULTS


class Detector:
    """A pulse starts a quarter of the way into the record."""

    def __init__(self, config: Generator, channel: int = 1, presamples: int | None = None) -> None:
        own = 1 + config.channel_spread * np.random.default_rng(channel).uniform(-1, 1, 4)
        gain, rise, decay, noise = own.tolist()
        self.config = config.model_copy(update={"noise_codes": config.noise_codes * noise})
        self.bias_codes = _BIAS_CODES * gain
        self.samples = config.record_samples
        self.presamples = self.samples // 4 if presamples is None else presamples
        self.rise = self.samples * config.rise_share * rise
        self.decay = self.samples * config.decay_share * decay

    def records(
        self, count: int, rng: np.random.Generator, part: tuple[float, float] = (0, 1)
    ) -> Simulated:
        """`part` is the stretch of the whole run that they span, through which the bath warms."""
        energy_ev = self.energies(count, rng)
        faulty = rng.random(count) < self.config.fault_fraction
        fault = np.where(faulty, rng.integers(1, len(FAULTS), count), 0)
        piled, tails, crossed, slipped, clipped = (
            np.flatnonzero(fault == kind) for kind in range(1, len(FAULTS))
        )
        # The trigger fixes the arrival time only to within a sample.
        times = np.r_[
            self.presamples + rng.random(count),
            rng.uniform(self.presamples + self.rise, self.samples - 2, len(piled)),
            -self.decay * rng.uniform(*_TAIL_DECAYS, len(tails)),
        ]
        energies = np.r_[energy_ev, self.energies(len(times) - count, rng)]
        photons = self.photons(np.r_[np.arange(count), piled, tails], times, energies, rng)
        signal = self.signal(photons, np.linspace(*part, count) * self.config.bath_drift)

        noise = self.config.noise_codes
        starts = rng.uniform(0, self.samples, len(crossed))
        signal[crossed] += self.crosstalk(noise * 10 ** rng.uniform(1, 2.5, len(crossed)), starts)
        # The SQUID slips a quantum on the leading edge.
        slips = self.presamples + rng.uniform(1, 1 + self.rise, (len(slipped), 1))
        steps = _FLUX_QUANTUM_CODES * rng.choice([-1, 1], (len(slipped), 1))
        signal[slipped] += steps * (np.arange(self.samples) >= slips)
        baseline = BASELINE_CODES + rng.normal(0, 5 * noise, count)
        kept = rng.uniform(0.7, 0.98, len(clipped))  # the baseline has drifted towards the rail
        baseline[clipped] = _FULL_SCALE - signal[clipped].max(1) * kept
        signal += baseline[:, None].astype(np.float32) + self.noise(count, rng)
        codes = np.rint(signal, out=signal).clip(0, _FULL_SCALE).astype(np.uint16, order="C")
        return Simulated(codes, energy_ev, fault)

    def photons(
        self, traces: np.ndarray, times: np.ndarray, energy_ev: np.ndarray, rng: np.random.Generator
    ) -> Photons:
        """Each is absorbed at a random place."""
        slow_share = rng.uniform(0, self.config.position_spread, len(times))
        return Photons(traces, times, energy_ev, slow_share)

    def signal(self, photons: Photons, bath: np.ndarray, samples: int = 0) -> np.ndarray:
        """In codes, without noise. `bath` has one value for each trace, or its first and last."""
        from .electrothermal import sensor_signal  # Numba is slow to import

        ends = np.broadcast_to(bath.reshape(len(bath), -1) if len(bath) else 0, (len(bath), 2))
        sensor = self.rise, self.decay, self.config.saturation_ev
        return sensor_signal(photons, ends, samples or self.samples, *sensor) * self.bias_codes

    def pulses(self, energy_ev: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """One in each record, absorbed beside the sensor and with a steady bath."""
        none = np.zeros(len(starts))
        return self.signal(Photons(np.arange(len(starts)), starts, energy_ev, none), none)

    def crosstalk(self, height: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """Inductive pick-up from a neighbour: the derivative of its pulse."""
        slope = np.diff(self.pulses(np.full(len(starts), max(_MANGANESE)), starts), prepend=0)
        return slope * (height / np.maximum(slope.max(1), 1))[:, None]

    def noise(self, count: int, rng: np.random.Generator) -> np.ndarray:
        padded = 2 * self.samples  # so that the end of a record is not tied to its start
        return self.coloured(rng.standard_normal((count, padded), np.float32))[:, : self.samples]

    def coloured(self, white: np.ndarray) -> np.ndarray:
        """White read-out noise, and as much again of thermal noise with the pulse's spectrum."""
        omega = 2 * np.pi * np.fft.rfftfreq(white.shape[-1])
        thermal = 1 / ((1 + (omega * self.decay) ** 2) * (1 + (omega * self.rise) ** 2))
        amplitude = np.sqrt((1 + thermal / thermal.mean()) / 2) * self.config.noise_codes
        return np.fft.irfft(np.fft.rfft(white) * amplitude.astype(np.float32), white.shape[-1])

    def energies(self, count: int, rng: np.random.Generator) -> np.ndarray:
        lines = _SOURCES[self.config.source]
        intensity = np.array(list(lines.values()))
        energy_ev = rng.choice(list(lines), count, p=intensity / intensity.sum())
        if self.config.source != "fluorescence":
            return energy_ev
        scattered = rng.random(count) < _CONTINUUM_SHARE
        return np.where(scattered, rng.uniform(*_CONTINUUM_EV, count), energy_ev)
