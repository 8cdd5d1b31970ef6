"""A gamma core's spectra of sources whose every pulse is known, and the truth to hold them to."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.signal import fftconvolve

from pulsegate.firmware.packets import decode
from pulsegate.instruments.gamma.commands.running import frame_spectrum
from pulsegate.instruments.gamma.events import Events
from pulsegate.instruments.gamma.firmware.frames import frames_in
from pulsegate.instruments.gamma.firmware.list_mode import events_in
from pulsegate.instruments.gamma.firmware.processor import Processor
from pulsegate.instruments.gamma.signals.readout import Simulation
from pulsegate.instruments.gamma.training import trials

_FINE = 4  # steps in a channel


@dataclass(frozen=True)
class Source:
    """Lines, by keV and share. The rest is a continuum that falls by e in `scale` keV."""

    lines: dict
    low: float
    top: float
    scale: float

    def draw(self, count, rng, sigma_at_1_kev):
        shares = [*self.lines.values(), 1 - sum(self.lines.values())]
        kev = rng.choice([*self.lines, 0.0], count, p=shares)
        reach = np.expm1((self.low - self.top) / self.scale)
        kev = np.where(kev > 0, kev, self.low - self.scale * np.log1p(reach * rng.random(count)))
        return kev + sigma_at_1_kev * np.sqrt(kev) * rng.standard_normal(count)


@dataclass(frozen=True)
class Measurement:
    spectra: dict  # each method's frames
    arrived: np.ndarray  # the pulses of the live time, as the energy filter blurs them
    expected: np.ndarray  # their mean for each second of live time

    def total(self, method):
        first, *others = self.spectra[method]
        return sum(others, first)


def measure(design, detector, source, cps, frames, methods=("network", "classical"), **options):
    """Through the whole core, after frames in which it settles.

    `detector` is one of support.detectors, or None for the design's own simulator.
    """
    config, rng = design.config, np.random.default_rng(options.get("seed", 0))
    length, rate = options.get("samples", config.frame_samples), cps * config.sample_period_s
    settling = -(-12 * config.filters.baseline_samples // length)
    processor = Processor.whole(design)
    feeds = {
        name: processor.start(["pulses"], corrected=int(name == "network"), most_starts=0)
        for name in methods
    }
    spectra, events, durations, times, kev = {name: [] for name in methods}, [], [], [], []
    sigma, record = _recorder(config, detector, rng)
    for number in range(settling + frames):
        at = np.sort(rng.uniform(0, length, rng.poisson(rate * length)))
        energies = source.draw(len(at), rng, sigma)
        codes = record(length, at, energies)
        for name, feed in feeds.items():
            beats = feed(codes)
            packets = decode(processor.core.stream("results"), beats["results"])
            [frame] = frames_in(config, None, packets)
            spectra[name].append(frame_spectrum(frame, design, config.sample_period_s, False))
        events.append(events_in(beats["events"], (number + 1) * length))
        durations.append(trials.durations_in(beats))
        times.append(at + number * length)
        kev.append(energies)

    def channels(kev):
        return np.interp(
            kev, config.kev(np.arange(2 * config.channels)), range(2 * config.channels)
        )

    durations, times, true = (np.concatenate(x[settling:]) for x in (durations, times, kev))
    lone = trials.lone_errors(
        config.filters, Events.joined(events[settling:]), durations, times, channels(true)
    )
    spectra = {name: found[settling:] for name, found in spectra.items()}
    live_s = sum(frame.live_time_s for frame in spectra[methods[0]])
    arrived = _blurred(config, channels(true), *lone) * live_s / (frames * length)
    many = channels(source.draw(options.get("draws", 1000), rng, sigma))
    expected = _blurred(config, many, *lone) * cps / len(many)
    return Measurement(spectra, arrived / config.sample_period_s, expected)


def _recorder(config, detector, rng):
    """A line's own sigma at 1 keV, and a function that gives the codes of a frame's pulses."""
    if detector is None:
        simulation = Simulation(config.readout, config.adc, rng)
        sigma = config.readout.fwhm_at_1_mev_kev / 2.355 / np.sqrt(1000)
        return sigma, lambda *pulses: simulation.of_pulses(*pulses).codes
    # The energies that it is given hold all that is not the signal's own noise.
    exact = replace(detector, spread_at_662=0)
    sigma = detector.spread_at_662 * np.sqrt(662)
    if not detector.light:
        sigma, exact = detector.quanta_per_kev**-0.5, replace(exact, quanta_per_kev=np.inf)
    return sigma, lambda n, at, kev: exact.record(0, n, rng.integers(1 << 30), at, kev).codes


def _blurred(config, true, heights, errors):
    """Pulses of each band of heights take the errors that the lone ones there have."""
    size, reach = _FINE * config.channels, _FINE * config.channels // 16
    edges = np.r_[0, np.geomspace(config.channels / 256, config.channels, 40), np.inf]
    fine, result = np.histogram(true, size, (0, config.channels))[0], np.zeros(size)
    band = np.searchsorted(edges, (np.arange(size) + 0.5) / _FINE) - 1
    for number, (first, end) in enumerate(np.searchsorted(heights, np.c_[edges[:-1], edges[1:]])):
        steps = np.rint(_FINE * errors[max(first - 20, 0) : end + 20]).astype(int)
        if fine[band == number].any():
            kernel = np.bincount(steps.clip(-reach, reach) + reach, minlength=2 * reach + 1)
            result += fftconvolve(fine * (band == number), kernel / len(steps), "same")
    return result.reshape(-1, _FINE).sum(1)


def misplaced(config, counts, truth):
    counts, truth = (x.reshape(trials.BINS, -1).sum(1) for x in (counts, truth))
    return trials.misplaced(counts, truth, trials.blurring(config))


def pulls(spectrum, truth, first):
    """By width, those of every region from channel `first` up that has 30 counts' worth or more."""
    parts = spectrum.counts - truth, spectrum.total_variance, spectrum.variance
    error, variance, size = (np.append(0, np.cumsum(x[first:])) for x in parts)
    found = {}
    for width in 4 ** np.arange(int(np.log2(len(error)) + 1) // 2):
        e, v, n = (x[width:] - x[:-width] for x in (error, variance, size))
        enough = n >= 30 * spectrum.variance.sum() / spectrum.counts.sum()
        found[int(width)] = e[enough] / np.sqrt(v[enough])
    return found
