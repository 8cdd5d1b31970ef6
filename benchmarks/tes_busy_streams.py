"""Streams and training records at any rate, with the truth about each photon."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

import pulsegate
from pulsegate.files.recordings import write_ljh
from pulsegate.instruments.tes.config import Generator
from pulsegate.instruments.tes.signals.simulator import BASELINE_CODES, Detector
from tes_common import Channel, as_codes

LINES, INTENSITIES = np.array([0.45, 0.76, 1.0, 1.1, 1.36]), np.array([1, 2, 6, 1, 2]) / 12
MANGANESE_EV = 5898.75  # the line of size 1
QUIET = 0.02  # pulses a record length

_REACH = 4  # records, after which a pulse is over


class Source(Protocol):
    samples: int
    presamples: int

    def signal(self, rows: np.ndarray, times: np.ndarray, sizes: np.ndarray,
               shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray: ...  # fmt: skip

    def noise(self, length: int, rng: np.random.Generator) -> np.ndarray: ...


class Recorded:
    """The mean pulse of a recording's strongest line, added linearly to noise like its own."""

    def __init__(self, channel: Channel) -> None:
        self.samples, self.presamples = channel.pulses.shape[1], channel.presamples
        near = np.abs(channel.peaks / channel.peaks[:, None] - 1) < 0.01
        mean = channel.pulses[near[near.sum(1).argmax()] & channel.clean].mean(0)
        mean -= mean[: channel.quiet - 4].mean()
        mean[: channel.quiet - 4] = 0
        # Its tail goes on as an exponential from where the record ends or the noise takes over.
        peak = int(mean.argmax())
        end = peak + int(np.sum(np.minimum.accumulate(mean[peak:]) > 0.01 * mean[peak]))
        last = np.arange(end - (end - peak) // 4, end)
        line = np.polyfit(last, np.log(mean[last]), 1)
        self.pulse = np.r_[mean[:end], np.exp(np.polyval(line, range(end, _REACH * self.samples)))]
        run = channel.noise.ravel() - channel.noise.mean()
        self._power = np.abs(np.fft.rfft(run[: len(run) // 2 * 2])) ** 2 / len(run)

    def signal(self, rows: np.ndarray, times: np.ndarray, sizes: np.ndarray,
               shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray:  # fmt: skip
        margin, earlier = len(self.pulse) + self.samples, np.r_[0, self.pulse[:-1]]
        traces = np.zeros((shape[0], shape[1] + 2 * margin), np.float32)
        for row, time, size in zip(rows, times, sizes, strict=True):
            start, late = int(time // 1) - self.presamples + margin, time % 1
            own = size * ((1 - late) * self.pulse + late * earlier)
            traces[row, start : start + len(own)] += own
        return traces[:, margin:-margin]

    def noise(self, length: int, rng: np.random.Generator) -> np.ndarray:
        """Gaussian, with the noise run's spectrum and so with its pick-up lines."""
        size = 1 << (length - 1).bit_length()
        at = np.linspace(0, len(self._power) - 1, size // 2 + 1)
        amplitude = np.sqrt(size * np.interp(at, range(len(self._power)), self._power))
        return np.fft.irfft(amplitude * np.exp(2j * np.pi * rng.random(len(at))))[:length]


class Electrothermal:
    """The generator's detector, whose pulses do not add linearly."""

    def __init__(self, **keys: object) -> None:
        self.detector = Detector(Generator.model_validate(keys))
        self.samples, self.presamples = self.detector.samples, self.detector.presamples

    def signal(self, rows: np.ndarray, times: np.ndarray, sizes: np.ndarray,
               shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray:  # fmt: skip
        photons = self.detector.photons(rows, times, sizes * MANGANESE_EV, rng)
        return self.detector.signal(photons, np.zeros(shape[0]), shape[1])

    def noise(self, length: int, rng: np.random.Generator) -> np.ndarray:
        white = rng.standard_normal(1 << (length - 1).bit_length(), np.float32)
        return self.detector.coloured(white)[:length]


@dataclass(frozen=True)
class Busy:
    codes: np.ndarray
    times: np.ndarray
    sizes: np.ndarray


def stream(source: Source, rate: float, photons: int, seed: int) -> Busy:
    """`rate` is in pulses a record length."""
    rng, length = np.random.default_rng(seed), int(photons / rate * source.samples)
    times = np.sort(rng.uniform(source.samples, length - source.samples, photons))
    sizes = rng.choice(LINES, photons, p=INTENSITIES)
    [signal] = source.signal(np.zeros(photons, int), times, sizes, (1, length), rng)
    return Busy(as_codes(BASELINE_CODES + signal + source.noise(length, rng)), times, sizes)


def records(source: Source, rate: float, count: int, seed: int) -> Busy:
    """Triggered records, with the neighbours that they would have at this rate."""
    rng, samples = np.random.default_rng(seed), source.samples
    others = rng.poisson(rate * count * _REACH)
    rows = np.r_[:count, rng.integers(count, size=others)]
    times = np.r_[
        source.presamples + rng.random(count), rng.uniform((1 - _REACH) * samples, samples, others)
    ]
    sizes = rng.choice(LINES, len(rows), p=INTENSITIES)
    signal = source.signal(rows, times, sizes, (count, samples), rng)
    codes = as_codes(BASELINE_CODES + signal + source.noise(signal.size, rng).reshape(count, -1))
    return Busy(codes, times[:count], sizes[:count])


def noise_records(source: Source, count: int, seed: int) -> np.ndarray:
    noise = source.noise(count * source.samples, np.random.default_rng(seed))
    return as_codes(BASELINE_CODES + noise).reshape(count, -1)


def trained(source: Source, folder: Path, count: int = 4000) -> Path:
    """A folder with one channel's design, trained and calibrated on a quiet run."""
    pulses, noise = folder / "pulses.ljh", folder / "noise.npy"
    codes = records(source, QUIET, count, 1).codes
    write_ljh(pulses, codes, presamples=source.presamples, sample_period_s=1e-5)
    np.save(noise, noise_records(source, 500, 2))
    lines = (LINES * MANGANESE_EV).tolist()
    pulsegate.train("tes", pulses, out=folder / "designs/run_chan1", noise=noise, line=lines)
    return folder / "designs"


@dataclass(frozen=True)
class Outcome:
    """What `run` made of a stream. Each result is set beside the photon nearest in time."""

    columns: dict[str, np.ndarray]
    channel: dict[str, float]  # its row of the channels' table
    size: np.ndarray
    error_ev: np.ndarray  # NaN unless the result is good

    @classmethod
    def of(cls, designs: Path, busy: Busy) -> "Outcome":
        summary = pulsegate.run(designs, busy.codes)
        columns, channel = summary["columns"], summary["channel_columns"]
        size = busy.sizes[np.searchsorted((busy.times[1:] + busy.times[:-1]) / 2, columns["frame"])]
        error_ev = np.where(columns["good"], columns["energy_ev"] - size * MANGANESE_EV, np.nan)
        return cls(columns, {name: own[0] for name, own in channel.items()}, size, error_ev)

    def intensities(self) -> np.ndarray:
        """The good counts within 1% of each line, over the channel's efficiency."""
        energy_ev = self.columns["energy_ev"][self.columns["good"] & self.columns["judged"]]
        near = np.abs(energy_ev[:, None] / (LINES * MANGANESE_EV) - 1) < 0.01
        return near.sum(0) / self.channel["efficiency"]
