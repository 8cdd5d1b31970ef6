"""Training frames: simulated streams, reduced to matrices by the firmware's own front end."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from tqdm import tqdm

from .. import reference
from ..config import SPECTRUM_BINS, Config, Training
from ..firmware.back_end import MOST_NOISE
from ..signals import sources
from ..signals.detector import Detector
from ..signals.simulator import Beam, simulate

FrontEnd = Callable[[np.ndarray], list[reference.Histogram]]

LIBRARY_SHARE = 0.6  # the other frames are synthetic, so that the network cannot just recall
DRIFTED_SHARE, PULSED_SHARE, OVERFLOWING_SHARE, DOUBLED_SHARE = 0.35, 0.15, 0.1, 0.4
SHORTEST_PERIOD = 4000  # of a beam, in samples
# Nothing holds a source below the highest rate, and there the network must learn to be vague.
OVERLOADED_SHARE, OVERLOAD = 0.08, 3.3
SHORTEST_FRAME = 1 / 128  # of the design's frame


@dataclass(frozen=True)
class Frames:
    """Each array has a row for each frame."""

    matrices: list[np.ndarray]  # of each view, as the network takes them
    counters: np.ndarray  # likewise
    spectrum: np.ndarray  # the truth, summing to 1
    correction: np.ndarray  # the truth, as the network's second output

    def __len__(self) -> int:
        return len(self.spectrum)

    def save(self, path: Path) -> None:
        np.savez(path, self.counters, self.spectrum, self.correction, *self.matrices)

    @classmethod
    def load(cls, path: Path) -> "Frames":
        with np.load(path) as stored:
            counters, spectrum, correction, *matrices = stored.values()
        return cls(matrices, counters, spectrum, correction)

    def inputs(self, rows: np.ndarray) -> tuple[np.ndarray, ...]:
        return (*(matrices[rows] for matrices in self.matrices), self.counters[rows])

    def targets(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.spectrum[rows], self.correction[rows]


def draw_rate(keys: Training, rng: np.random.Generator) -> float:
    """Mostly the paper's grid, 0.05 to 0.3 in steps of 0.01, scaled to the highest rate."""
    if rng.random() < OVERLOADED_SHARE:
        return min(keys.highest_rate * OVERLOAD ** rng.random(), 1.0)
    grid = keys.highest_rate * np.arange(5, 31) / 30
    if keys.lowest_rate >= grid[0]:
        return rng.uniform(keys.lowest_rate, keys.highest_rate)
    if rng.random() < 0.25:
        return keys.lowest_rate * (grid[0] / keys.lowest_rate) ** np.sqrt(rng.random())
    return float(rng.choice(grid))


def _drifted(detector: Detector, rng: np.random.Generator) -> Detector:
    """The detector on another day: its noise, baseline and decay time are off, some by far."""
    far_noise, far_baseline, far_decay = rng.random(3) < (0.35, 0.2, 0.4)
    noise = rng.uniform(1.3, MOST_NOISE) if far_noise else max(rng.uniform(-0.1, 1.3), 0)
    offset = rng.normal(0, 30 if far_baseline else 0.3) * detector.noise_rms
    change = rng.uniform(-0.15, 0.15) if far_decay else rng.normal(0, 0.015)

    template = np.abs(detector.shapes.mean(axis=0))
    time = np.arange(len(template))
    shapes = detector.shapes * np.exp(change * time / np.average(time, weights=template))
    if detector.measured:
        shapes *= template.sum() / np.abs(shapes.mean(axis=0)).sum()
    else:
        shapes *= _untruncated_areas(detector.shapes) / _untruncated_areas(shapes)
    return replace(
        detector, shapes=shapes, noise=noise * detector.noise, offset=detector.offset + offset
    )


def _untruncated_areas(shapes: np.ndarray) -> np.ndarray:
    """The areas as the analyser sees them. The network must put each line in the same place."""
    ratio = min(shapes[:, -1].sum() / max(shapes[:, -2].sum(), 1e-30), 0.99)
    return np.asarray(shapes.sum(axis=1, keepdims=True) + shapes[:, -1:] * ratio / (1 - ratio))


def _random_beam(samples: int, rng: np.random.Generator) -> Beam:
    periods = round(sources.log_uniform(rng, 1, max(samples / SHORTEST_PERIOD, 1)))
    share = min(rng.uniform(0.5, 1.5), 1)
    return Beam(max(samples // periods, 1), sources.log_uniform(rng, 0.08, 0.9), share)


def _with_overflow(spectrum: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The same, and as many bins again above full scale."""
    return np.r_[spectrum, sources.random_spectrum(rng)[::-1] * sources.log_uniform(rng, 0.02, 0.7)]


def _with_doublets(spectrum: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Every line with a weaker one beside it. Else the network takes each shoulder for a tail."""
    bins, offset = np.arange(len(spectrum)), rng.choice([-1, 1]) * rng.integers(3, 13)
    doubled = spectrum + sources.log_uniform(rng, 0.04, 0.5) * np.interp(
        bins + offset, bins, spectrum, 0, 0
    )
    return np.asarray(doubled / doubled.sum())


def make_frames(
    config: Config,
    detector: Detector,
    front_end: FrontEnd,
    library: Mapping[str, np.ndarray],
    seed: int,
) -> Frames:
    """`training.frames` frames on all cores. Each has its own seed, so the order is immaterial."""
    count = config.training.frames
    shapes = [(count, config.energy_bins, view.duration_bins, 1) for view in config.views]
    frames = Frames(
        [np.zeros(shape, np.float16) for shape in shapes],  # no coarser than the firmware's inputs
        np.zeros((count, reference.counter_inputs(config)), np.float32),
        np.zeros((count, SPECTRUM_BINS), np.float32),
        np.zeros((count, 1), np.float32),
    )

    def fill(row: int) -> None:
        rng = np.random.default_rng([seed, row])
        if library and rng.random() < LIBRARY_SHARE:
            spectrum = sources.random_mixture(library, rng)
        else:  # a user's gain may put any part of a spectrum at full scale
            zoom = sources.log_uniform(rng, 1, 12) if detector.measured else 1
            spectrum = sources.random_spectrum(rng, zoom)
            if rng.random() < DOUBLED_SHARE:
                spectrum = _with_doublets(spectrum, rng)
        rate, samples = draw_rate(config.training, rng), config.frame_samples
        if rng.random() < 0.15:  # a file's last frame is short, and the length is a register
            samples = max(2, round(samples * sources.log_uniform(rng, SHORTEST_FRAME, 1)))
        actual = _drifted(detector, rng) if rng.random() < DRIFTED_SHARE else detector
        beam = _random_beam(samples, rng) if rng.random() < PULSED_SHARE else None
        rate /= beam.peak if beam else 1
        source = _with_overflow(spectrum, rng) if rng.random() < OVERFLOWING_SHARE else spectrum
        views = front_end(simulate(config, actual, source, rate, samples, rng, beam))
        for matrices, view in zip(frames.matrices, views, strict=True):
            matrices[row] = reference.scale_matrix(view.matrix)
        # Total energy is in codes, and the network must not depend on the ADC's gain.
        gain = sources.log_uniform(rng, 1 / 4, 4)
        rescaled = [replace(v, total_energy=round(gain * v.total_energy)) for v in views]
        frames.counters[row] = reference.scale_counters(rescaled)
        # Asked for lines that a real detector cannot resolve, the network would hedge everywhere.
        frames.spectrum[row] = detector.resolved(spectrum) if detector.measured else spectrum
        frames.correction[row] = np.log2(rate) - reference.log2_arrivals(views)

    parallel = Parallel(n_jobs=-1, require="sharedmem", return_as="generator")
    done = parallel(delayed(fill)(row) for row in range(count))
    for _ in tqdm(done, "simulating", count, unit="frame", disable=None):
        pass
    return frames
