"""A detector's pulse shapes and noise: from the config's formula, or measured by `train --data`."""

import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pulsegate.designs import Design
from pulsegate.errors import PulsegateError

from ..config import Config, Signal

DETECTOR_FILE = "detector.npz"
SHAPES = 4096  # in a generated dictionary


@dataclass(frozen=True)
class Detector:
    """Everything is in signal units, with pulses positive."""

    shapes: np.ndarray  # shapes x samples, each of area 1; they include the sub-sample phase
    noise: float  # standard deviation of the white noise
    noise_filter: tuple[float, ...] = ()  # autoregressive coefficients that colour it
    offset: float = 0.0  # the true baseline, less the nearest code
    areas: np.ndarray | None = None  # of the measured pulses that gave the shapes, ascending

    @property
    def measured(self) -> bool:
        return self.areas is not None

    @property
    def noise_rms(self) -> float:
        return self._noise_of_sum(1)

    def resolved(self, spectrum: np.ndarray) -> np.ndarray:
        """The spectrum that summing lone pulses would give: blurred by the noise in such a sum."""
        from scipy.ndimage import gaussian_filter1d

        spread = max(self._noise_of_sum(self.shapes.shape[1]), 0.01)
        return gaussian_filter1d(spectrum.astype(float), spread)

    def _noise_of_sum(self, samples: int) -> float:
        poles = np.fft.fft([1, *(-a for a in self.noise_filter)], 8192)
        response = np.fft.fft(np.ones(samples), 8192) / poles
        return self.noise * float(np.sqrt(np.mean(np.abs(response) ** 2)))

    def save(self, folder: Path) -> None:
        np.savez(
            folder / DETECTOR_FILE,
            shapes=self.shapes.astype(np.float32),
            areas=np.asarray(self.areas),
            noise=self.noise,
            noise_filter=self.noise_filter,
            offset=self.offset,
        )


def double_exponential(keys: Signal) -> Detector:
    count = min(SHAPES, (1 << 20) // keys.pulse_samples)
    rng = np.random.default_rng(0)
    decay = rng.normal(keys.decay_samples, keys.decay_spread_samples, (count, 1))
    rise = rng.normal(keys.rise_samples, keys.rise_spread_samples, (count, 1))
    phase = (np.arange(count)[:, None] + 0.5) / count
    time = np.maximum(np.arange(keys.pulse_samples) - phase, 0)
    shapes = np.exp(-time / decay) - np.exp(-time / rise)
    return Detector(shapes / shapes.sum(axis=1, keepdims=True), keys.noise_units)


def detector_of(design: Design[Config]) -> Detector:
    if not design.learned.get("measured_pulses"):
        return double_exponential(design.config.signal)
    assert design.folder
    path = design.folder / DETECTOR_FILE  # unchecked, since `train` needs it for changed keys too
    try:
        with np.load(path) as stored:
            noise = float(stored["noise"]), tuple(stored["noise_filter"].tolist())
            return Detector(stored["shapes"], *noise, float(stored["offset"]), stored["areas"])
    except (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile) as error:
        raise PulsegateError(f"{path} is damaged: train the design again") from error
