"""What the gamma benchmarks share: the paper's test sources, and how a frame is scored."""

import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from doc_tables import ROOT
from pulsegate.designs import Design, load_design
from pulsegate.designs.store import TRAINED_FILE
from pulsegate.files.spectra import read_library
from pulsegate.instruments.gamma import metrics
from pulsegate.instruments.gamma.commands import baselines
from pulsegate.instruments.gamma.commands.comparison import float_results
from pulsegate.instruments.gamma.config import SPECTRUM_BINS, Config
from pulsegate.instruments.gamma.firmware.emulation import Spectrometer
from pulsegate.instruments.gamma.signals.detector import detector_of
from pulsegate.instruments.gamma.signals.simulator import simulate
from pulsegate.instruments.gamma.signals.sources import named_spectrum
from pulsegate.instruments.gamma.training.train import train

PAGE = "gamma-accuracy.md"
WORK = ROOT / "build" / "benchmarks"
LIBRARY = Path("spectra/opengamma/library")

TABLE3_SOURCES = (
    *("Co-60+Ba-133", "Cs-137+Co-57", "Ba-133+Eu-152", "Co-57+Na-22", "Eu-152+Ac-225"),
    *("Na-22+Am-241", "Cr-51", "Er-169", "Hg-197m", "I-125"),
)
# The mean KL and MSE of the paper's U-Net over those sources, at each of its test rates.
PAPER = {
    0.055: (0.073, 2.87),
    0.095: (0.073, 23.65),
    0.135: (0.103, 7.99),
    0.175: (0.138, 5.56),
    0.215: (0.233, 20.44),
    0.255: (0.375, 69.78),
    0.295: (0.531, 76.15),
}


@dataclass(frozen=True)
class Trial:
    """One frame, and every method's spectrum of it."""

    source: str
    rate: float
    truth: np.ndarray
    estimated_rate: float
    # `sharpened` in `fixed` point and in `float`, the `network` alone, and the classical methods.
    spectra: dict[str, np.ndarray]


def load(name: str | Path) -> Design[Config]:
    return load_design(name, lambda _: Config)


def trained(
    name: str, design: Design[Config], data: Sequence[Path] = (), /, **options: Any
) -> Design[Config]:
    """The design trained into build/benchmarks. Delete its folder there to train it again."""
    if not (WORK / name / TRAINED_FILE).exists():
        train(design, data, WORK / name, **options)
    return load(WORK / name)


def paper_spectra(folder: Path) -> dict[str, np.ndarray]:
    """As the paper prepares them: negative counts clipped, and 8 channels merged into a bin."""
    return {
        name: metrics.normalise(np.maximum(found.counts, 0).reshape(SPECTRUM_BINS, -1).sum(axis=1))
        for name, found in read_library(folder).items()
    }


def table3_spectra(data: Path, config: Config) -> dict[str, np.ndarray]:
    library = paper_spectra(data / LIBRARY)
    return {source: named_spectrum(source, config, library) for source in TABLE3_SOURCES}


def trials(
    design: Design[Config], spectra: Mapping[str, np.ndarray], rates: Iterable[float], frames: int
) -> list[Trial]:
    """Simulated frames of each source at each rate. Every design is given the same streams."""
    config, detector = design.config, detector_of(design)

    def streams() -> Iterable[tuple[str, float, np.ndarray, np.ndarray]]:
        for rate in rates:
            for source, truth in spectra.items():
                rng = np.random.default_rng(zlib.crc32(f"{source} {rate}".encode()))
                for _ in range(frames):
                    codes = simulate(config, detector, truth, rate, config.frame_samples, rng)
                    yield source, rate, truth, codes

    return measure(design, streams())


def measure(
    design: Design[Config], streams: Iterable[tuple[str, float, np.ndarray, np.ndarray]]
) -> list[Trial]:
    """Each (source, rate, truth, codes) through the emulated firmware and the other methods."""
    spectrometer, results, frames = Spectrometer(design), [], []
    for source, rate, truth, codes in streams:
        frame = spectrometer.frame(codes)
        spectra = {name: f(frame.views, design.config) for name, f in baselines.METHODS.items()}
        spectra |= {"fixed": np.asarray(frame.sharpened), "network": np.asarray(frame.network)}
        results.append(Trial(source, rate, truth, frame.estimated_rate, spectra))
        frames.append(frame)
    floats = float_results(design, spectrometer.tuning, frames)
    for trial, floating in zip(results, floats, strict=True):
        trial.spectra["float"] = np.asarray(floating.sharpened)
    return results


Metric = Callable[[np.ndarray, np.ndarray], float]


def at(results: Iterable[Trial], rate: float) -> list[Trial]:
    return [trial for trial in results if trial.rate == rate]


def mean(results: Iterable[Trial], metric: Metric, method: str = "fixed") -> float:
    return float(np.mean([metric(trial.truth, trial.spectra[method]) for trial in results]))


def cells(results: Sequence[Trial], metric: Metric, method: str = "fixed") -> list[float]:
    """The mean over the frames of each source and rate."""
    keys = sorted({(trial.source, trial.rate) for trial in results})
    return [mean((t for t in results if (t.source, t.rate) == key), metric, method) for key in keys]


def best_classical(
    results: Sequence[Trial], metric: Metric, methods: Iterable[str] = baselines.METHODS
) -> float:
    """Whichever method is best for each source, though a user could not know which that is."""
    return float(np.min([cells(results, metric, method) for method in methods], axis=0).mean())


def kl_mse(results: Sequence[Trial], method: str = "fixed") -> str:
    return pair(mean(results, metrics.kl, method), mean(results, metrics.mse, method))


def pair(kl: float, mse: float) -> str:
    return f"{kl:.3f} / {mse:.{2 if mse < 10 else 1}f}"


def rate_error(results: Iterable[Trial]) -> float:
    return max(abs(trial.estimated_rate / trial.rate - 1) for trial in results)
