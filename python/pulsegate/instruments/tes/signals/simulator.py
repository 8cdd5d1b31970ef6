"""Triggered records of a simulated TES microcalorimeter, with labelled faults."""

from dataclasses import dataclass

import numpy as np

from ..config import Generator

FAULTS = ("none", "pile-up", "tail", "crosstalk", "flux jump", "clipping")

_FULL_SCALE = 65535
BASELINE_CODES = 6000.0
_CODES_PER_EV = 3.2
_SATURATION_CODES = 60000.0  # the transition's width: large pulses flatten and last longer
_FLUX_QUANTUM_CODES = 1024.0
_MN_KALPHA = {5898.75: 2.0, 5887.65: 1.0}  # eV, and relative intensity
_FLUORESCENCE = _MN_KALPHA | {
    1486.7: 0.3, 2622.4: 0.3, 4510.8: 0.5, 5414.7: 0.5, 6490.5: 0.4, 8047.8: 0.6, 8905.3: 0.1,
}  # fmt: skip
_CONTINUUM_SHARE, _CONTINUUM_EV = 0.2, (1000.0, 9500.0)


def saturated(heat: np.ndarray) -> np.ndarray:
    """The signal, in codes, of pulses that would be `heat` codes high in a linear detector."""
    return np.expm1(heat / np.float32(-_SATURATION_CODES)) * np.float32(-_SATURATION_CODES)


@dataclass(frozen=True)
class Simulated:
    """Positive-going records, and the truth about each."""

    codes: np.ndarray
    energy_ev: np.ndarray
    fault: np.ndarray  # an index into FAULTS


class Detector:
    """A pulse starts a quarter of the way into the record and decays well before its end."""

    def __init__(self, config: Generator, channel: int = 1, presamples: int | None = None) -> None:
        own = 1 + config.channel_spread * np.random.default_rng(channel).uniform(-1, 1, 4)
        gain, rise, decay, noise = own.tolist()
        self.config = config.model_copy(update={"noise_codes": config.noise_codes * noise})
        self.codes_per_ev = _CODES_PER_EV * gain
        self.samples = config.record_samples
        self.presamples = self.samples // 4 if presamples is None else presamples
        self.rise = self.samples / 128 * rise
        self.decay = self.samples / 10 * decay
        self.time = np.arange(self.samples, dtype=np.float32)

    def records(self, count: int, rng: np.random.Generator) -> Simulated:
        energy_ev = self.energies(count, rng)
        faulty = rng.random(count) < self.config.fault_fraction
        fault = np.where(faulty, rng.integers(1, len(FAULTS), count), 0)
        # The trigger fixes the arrival time only to within a sample.
        heat = self.pulse(energy_ev * self.codes_per_ev, self.presamples + rng.random(count))
        for kind in ("pile-up", "tail"):
            rows = fault == FAULTS.index(kind)
            heat[rows] += self._second_pulse(kind, int(rows.sum()), rng)
        signal = saturated(heat)

        rows = fault == FAULTS.index("crosstalk")
        height = self.config.noise_codes * 10 ** rng.uniform(1, 2.5, rows.sum())
        signal[rows] += self.crosstalk(height, rng.uniform(0, self.samples, rows.sum()))
        rows = fault == FAULTS.index("flux jump")  # the SQUID slips a quantum on the leading edge
        signal[rows] += self.flux_jump(
            _FLUX_QUANTUM_CODES * rng.choice([-1, 1], rows.sum()),
            self.presamples + rng.uniform(1, 1 + self.rise, rows.sum()),
        )
        baseline = BASELINE_CODES + rng.normal(0, 5 * self.config.noise_codes, count)
        rows = fault == FAULTS.index("clipping")  # the baseline has drifted towards the rail
        baseline[rows] = _FULL_SCALE - signal[rows].max(1) * rng.uniform(0.7, 0.98, rows.sum())
        signal += baseline[:, None].astype(np.float32) + self.noise(count, rng)
        codes = np.rint(signal, out=signal).clip(0, _FULL_SCALE).astype(np.uint16)
        return Simulated(codes, energy_ev, fault)

    def pulse(self, height: np.ndarray, start: np.ndarray, samples: int = 0) -> np.ndarray:
        """Two-exponential pulses with these peak heights, over a record or so many samples."""
        time = np.arange(samples, dtype=np.float32) if samples else self.time
        age = np.maximum(time - start[:, None].astype(np.float32), 0)
        ratio = self.rise / self.decay
        peak = (1 - ratio) * ratio ** (ratio / (1 - ratio))
        shape = np.exp(age / -self.decay) - np.exp(age / -self.rise)
        return shape * (height[:, None] / peak).astype(np.float32)

    def crosstalk(self, height: np.ndarray, start: np.ndarray) -> np.ndarray:
        """Inductive pick-up from a neighbour: the derivative of its pulse."""
        slope = np.diff(self.pulse(np.ones(len(start)), start), prepend=0)
        return slope * (height / np.maximum(slope.max(1), 1e-3))[:, None]

    def flux_jump(self, height: np.ndarray, start: np.ndarray) -> np.ndarray:
        return height[:, None] * (self.time >= start[:, None])

    def noise(self, count: int, rng: np.random.Generator) -> np.ndarray:
        padded = 2 * self.samples  # so that the end of a record is not tied to its start
        return self.coloured(rng.standard_normal((count, padded), np.float32))[:, : self.samples]

    def coloured(self, white: np.ndarray) -> np.ndarray:
        """White read-out noise, and as much again of thermal noise with the pulse's spectrum."""
        omega = 2 * np.pi * np.fft.rfftfreq(white.shape[-1])
        thermal = 1 / ((1 + (omega * self.decay) ** 2) * (1 + (omega * self.rise) ** 2))
        amplitude = np.sqrt((1 + thermal / thermal.mean()) / 2) * self.config.noise_codes
        return np.fft.irfft(np.fft.rfft(white) * amplitude.astype(np.float32), white.shape[-1])

    def _second_pulse(self, kind: str, count: int, rng: np.random.Generator) -> np.ndarray:
        height = self.energies(count, rng) * self.codes_per_ev
        if kind == "tail":
            return self.pulse(height, -self.decay * rng.uniform(0.5, 5, count))
        start = rng.uniform(self.presamples + self.rise, self.samples - 2, count)
        return self.pulse(height, start)

    def energies(self, count: int, rng: np.random.Generator) -> np.ndarray:
        lines = _MN_KALPHA if self.config.source == "mn-kalpha" else _FLUORESCENCE
        intensity = np.array(list(lines.values()))
        energy_ev = rng.choice(list(lines), count, p=intensity / intensity.sum())
        if self.config.source == "mn-kalpha":
            return energy_ev
        scattered = rng.random(count) < _CONTINUUM_SHARE
        return np.where(scattered, rng.uniform(*_CONTINUUM_EV, count), energy_ev)
