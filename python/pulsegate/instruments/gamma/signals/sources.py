"""True spectra to simulate: from line lists and a detector response, or from a library."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.special import ndtr

from pulsegate.errors import PulsegateError
from pulsegate.files.spectra import read_library, rebin

from ..config import SPECTRUM_BINS, Config
from ..detector_config import Readout
from .nuclides import LINES, X_RAYS

ELECTRON_KEV = 511.0
FULL_SCALE_KEV = 1666.0  # of the random spectra, which are shapes and fit any calibration
FINE_BINS = 16384
_BINS = np.arange(SPECTRUM_BINS)


@dataclass(frozen=True)
class Response:
    """How a detector records a photon. The defaults are those of a small germanium crystal."""

    noise_fwhm_kev: float = 0.9
    fwhm_at_1_mev_kev: float = 1.6  # the part that grows as the root of the energy
    window_kev: float = 15.0  # photons below this are absorbed on the way in
    photopeak_kev: float = 150.0  # above this, most photons scatter out
    backscatter: float = 0.15  # share of the continuum
    tail: float = 0.05  # share of a line that loses part of its charge

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Response":
        broad = rng.random() < 0.12  # anything up to a scintillator
        return cls(
            noise_fwhm_kev=rng.uniform(0.5, 1.5),
            fwhm_at_1_mev_kev=log_uniform(rng, 2, 90) if broad else rng.uniform(1.2, 2.1),
            window_kev=log_uniform(rng, 4, 50),
            photopeak_kev=log_uniform(rng, 90, 600),
            backscatter=rng.uniform(0, 0.35),
            tail=log_uniform(rng, 0.01, 0.2),
        )


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def synthesize(
    lines: Mapping[float, float], response: Response, kev_per_bin: float, bins: int = SPECTRUM_BINS
) -> np.ndarray:
    """Counts in each bin, in proportion to the intensities: photopeaks, tails and continua."""
    line = np.array(list(lines), float)[:, None]
    detected = np.array(list(lines.values()))[:, None] / np.sqrt(1 + line / 200)
    detected *= 1e-4 + np.exp(-((response.window_kev / line) ** 3))
    edges = np.arange(bins + 1) * kev_per_bin
    energy = edges[1:] - kev_per_bin / 2
    sigma = np.hypot(response.noise_fwhm_kev, response.fwhm_at_1_mev_kev * np.sqrt(line / 1e3))
    sigma /= 2.355

    below = ndtr((line - energy) / sigma)
    peak = np.diff(ndtr((edges - line) / sigma))
    tail = below * (0.5 / line + 2.5 / line * np.exp(-np.abs(line - energy) / (0.2 * line)))
    peak = (1 - response.tail) * peak + response.tail * tail * kev_per_bin

    # Klein-Nishina, against the energy left in the crystal, and second scatters beyond its edge.
    alpha = line / ELECTRON_KEV
    edge = line * 2 * alpha / (1 + 2 * alpha)
    s = np.minimum(energy, edge) / line
    compton = 2 + (s / (alpha * (1 - s))) ** 2 + s / (1 - s) * (s - 2 / alpha)
    beyond = 0.25 * below * np.exp(-np.maximum(energy - edge, 0) / (0.5 * (line - edge)))
    compton *= (0.75 * ndtr((edge - energy) / (sigma + 0.012 * line)) + beyond) / (2.5 * edge)
    returned = (energy - (line - edge)) / (0.25 * (line - edge))
    backscatter = below * np.exp(-np.abs(returned) * np.where(returned < 0, 2, 1))
    backscatter /= 0.375 * (line - edge)
    continuum = (1 - response.backscatter) * compton + response.backscatter * backscatter

    in_peak = 1 / np.sqrt(1 + (line / response.photopeak_kev) ** 2)
    return (detected * (in_peak * peak + (1 - in_peak) * continuum * kev_per_bin)).sum(axis=0)


def simulated_kev_per_bin(config: Config) -> float:
    """A design that is not calibrated still simulates sources, on a nominal scale."""
    if config.filters and config.readout:
        return config.filters.codes_per_channel / config.readout.codes_per_kev
    return config.kev_per_bin or FULL_SCALE_KEV / SPECTRUM_BINS


def load_library(folder: Path, config: Config) -> dict[str, np.ndarray]:
    """A folder's spectra in the design's bins. Counts that a subtraction left negative are zero."""
    library, width = {}, simulated_kev_per_bin(config)
    edges = np.arange(config.channels + 1) * width
    for name, spectrum in read_library(folder).items():
        counts = rebin(replace(spectrum, counts=np.maximum(spectrum.counts, 0)), edges)
        if not counts[1:].sum() > 0:
            raise PulsegateError(
                f"{folder}: {name} has no counts between {width:.3g} and "
                f"{edges[-1]:.0f} keV, the design's range (kev_per_bin)"
            )
        library[name] = np.maximum(counts, 0) / counts.sum()
    return library


def named_spectrum(
    source: str, config: Config, library: Mapping[str, np.ndarray] | None = None
) -> np.ndarray:
    """The spectrum of `Cs-137`, of `Cs-137+Co-60` (equal counts) or of `3*Cs-137+Co-60`."""
    width = simulated_kev_per_bin(config)
    if library:
        return mixture(source, library, library.__getitem__)
    return mixture(source, LINES, lambda name: synthesize(LINES[name], Response(), width))


def emitted_spectrum(source: str, readout: Readout) -> tuple[np.ndarray, float]:
    """Likewise for a readout, on a grid that resolves its lines, and that grid's keV a bin."""
    nuclides, named = LINES | X_RAYS, source.lower()
    top = max(max(nuclides[name]) if name.lower() in named else 1 for name in nuclides)
    width = (1.05 * top + 4 * readout.fwhm_at_1_mev_kev * np.sqrt(top / 1000)) / FINE_BINS
    response = Response(
        noise_fwhm_kev=width,  # the readout adds its own
        fwhm_at_1_mev_kev=readout.fwhm_at_1_mev_kev,
        window_kev=min(Response.window_kev, top / 4),
    )

    def spectrum(name: str) -> np.ndarray:
        return synthesize(nuclides[name], response, width, FINE_BINS)

    return mixture(source, nuclides, spectrum), float(width)


def mixture(source: str, names: Iterable[str], spectrum: Callable[[str], np.ndarray]) -> np.ndarray:
    """The spectra that `source` names, in its proportions, summing to 1."""
    known, parts = {name.lower(): name for name in names}, []
    for term in source.split("+"):
        factor, _, given = term.rpartition("*")
        name = known.get(given.strip().lower())
        if name is None:
            raise PulsegateError(f"no source {given!r}: choose from {', '.join(known.values())}")
        try:
            weight = float(factor or 1)
        except ValueError:
            weight = np.nan
        if not 0 < weight < np.inf:
            raise PulsegateError(f"the weight in {term!r} must be a positive number")
        counts = spectrum(name)
        if not counts[1:].sum() > 0:
            raise PulsegateError(f"{name} has no counts in this design's energy range")
        parts.append(weight * counts / counts.sum())
    return np.sum(parts, axis=0) / np.sum(parts)


def random_spectrum(rng: np.random.Generator, zoom: float = 1.0) -> np.ndarray:
    """One to three nuclides or random line sets in a random detector, summing to 1.

    With a `zoom` above 1, the lower part of that spectrum is stretched over all the bins.
    """
    response = Response.random(rng)
    kev_per_bin = FULL_SCALE_KEV / SPECTRUM_BINS * rng.normal(1, 0.004)
    if rng.random() < 0.3:
        return _bare_lines(rng)
    if rng.random() < 0.04:  # hardly any lines
        response = replace(response, fwhm_at_1_mev_kev=log_uniform(rng, 100, 1000))
    parts = [
        synthesize(_random_lines(rng), response, kev_per_bin) for _ in range(rng.integers(1, 4))
    ]
    spectrum = sum(part / part.sum() * log_uniform(rng, 0.1, 1) for part in parts)
    spectrum = spectrum / np.sum(spectrum)
    if rng.random() < 0.5:  # bremsstrahlung and background
        spectrum += _background(rng, 600) * log_uniform(rng, 0.01, 3)
    if rng.random() < 0.6:  # small pulses, many of them under any threshold
        rising = np.maximum(_BINS, 1) ** -rng.uniform(0.4, 1)
        rising *= np.exp(-_BINS / log_uniform(rng, 6, 50))
        rising[0] *= log_uniform(rng, 0.01, 0.3)
        spectrum += rising / rising.sum() * spectrum.sum() * log_uniform(rng, 0.02, 2.5)
    spectrum = np.interp(_BINS / zoom, _BINS, spectrum) + 1e-12
    if rng.random() < 0.25:  # a discriminator
        spectrum *= ndtr(2 * (_BINS - log_uniform(rng, 1, 30))) + 1e-9
    if rng.random() < 0.3:  # a measured spectrum is as rough as its own counting noise
        spectrum = rng.poisson(spectrum / spectrum.sum() * log_uniform(rng, 4e3, 2e6))
    return spectrum / spectrum.sum()


def _background(rng: np.random.Generator, longest: float) -> np.ndarray:
    """A continuum that sums to 1, and falls by e over `longest` bins or fewer."""
    falling = np.exp(-_BINS / log_uniform(rng, longest / 40, longest))
    smooth = falling * ndtr(_BINS / rng.uniform(3, 40) - 1)
    return np.asarray(smooth / smooth.sum())


def _bare_lines(rng: np.random.Generator) -> np.ndarray:
    """Lines with no tails. Some have no continuum either, so a sum peak has nowhere to hide."""
    count = int(log_uniform(rng, 1, 12))
    centres = 4 + (SPECTRUM_BINS - 8) * rng.random(count) ** 1.5
    areas = rng.dirichlet(np.ones(count))
    # Some have a weaker neighbour, which is no tail, or a line near their sum peak.
    offsets = rng.choice([-1, 1], count) * rng.uniform(2, 12, count)
    others = np.where(rng.random(count) < 0.7, centres, 2 * centres) + offsets
    weaker = areas * (rng.random(count) < 0.5) * 0.03 ** rng.random(count)
    edges = np.arange(SPECTRUM_BINS + 1) - np.r_[centres, others][:, None]
    spectrum = np.r_[areas, weaker] @ np.diff(ndtr(edges / log_uniform(rng, 0.2, 2)))
    if rng.random() < 0.75:
        spectrum += _background(rng, 3000) * log_uniform(rng, 0.05, 5)
    return spectrum / spectrum.sum()


def _random_lines(rng: np.random.Generator) -> Mapping[float, float]:
    if rng.random() < 0.3:
        return list(LINES.values())[rng.integers(len(LINES))]
    top = log_uniform(rng, 60, 3000)
    lines = {}
    for _ in range(int(log_uniform(rng, 1, 25))):
        low = rng.random() < 0.4
        energy = log_uniform(rng, 8, top) if low else rng.uniform(20, min(top, FULL_SCALE_KEV))
        lines[energy] = rng.lognormal(0, 1.6)
    if rng.random() < 0.6:  # an element's K X-rays: two alpha lines and two beta lines
        alpha, strength = rng.uniform(15, 100), max(lines.values()) * log_uniform(rng, 0.02, 3)
        split = 1 - alpha * 4e-4
        for ratio, share in ((1, 1), (split, 0.56), (1.13, 0.32), (1.16, 0.08)):
            lines[alpha * ratio] = strength * share
    return lines


def random_mixture(library: Mapping[str, np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """One of the library's spectra, two in equal parts, or up to four in random parts."""
    spectra = [counts / counts.sum() for counts in library.values()]
    kind = rng.random()
    if kind < 0.8:
        weights = np.ones(1 if kind < 0.4 else 2)
    else:
        weights = rng.dirichlet(np.ones(rng.integers(2, 5)))
    chosen = rng.integers(len(spectra), size=len(weights))
    return weights @ np.array([spectra[i] for i in chosen]) / weights.sum()
