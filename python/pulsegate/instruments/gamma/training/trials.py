"""With filters: frames of the detector's own pulses at high rates, whose true spectrum is known."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from pulsegate.firmware.beats import bit_field
from pulsegate.firmware.core import Word
from pulsegate.firmware.dsp.reference import HEIGHT_BITS
from pulsegate.parallel import in_order

from ..config import Config, filters_of
from ..detector_config import Filters
from ..events import Events
from ..firmware.frames import flags_in
from ..firmware.processor import EVIDENCE, Beats, Processor
from ..reference.sums import Sums
from ..signals import sources
from ..signals.library import Library
from ..signals.readout import Emission, Simulation

BINS = 512  # that a trial's spectra are merged into
PULSES, MOST_SAMPLES = 40_000, 3 << 19  # in a trial
BLUR = 1.2  # line widths; it leaves errors of area, and takes out those of a line's shape
_BASELINE_SAMPLES = 1 << 14  # a longer memory comes to the same baseline, only later
_FINE_BINS = 4096


@dataclass(frozen=True)
class Source:
    shares: np.ndarray  # of the pulses, in equal bins up to full scale
    rate: float


@dataclass(frozen=True)
class Trial:
    matrix: np.ndarray
    counters: dict[str, int]
    sums: Sums
    truth: np.ndarray  # the pulses of the live time, as the energy filter blurs them


def trials(
    config: Config, pulses: Library | None, given: list[Source], seed: list[int]
) -> Iterator[Trial | None]:
    """None for a frame that the core flags. Each has its own seed, so threads can share them."""
    memory = min(filters_of(config).baseline_samples, _BASELINE_SAMPLES)
    processor = Processor.front_end(config.with_filters(baseline_samples=memory))
    jobs = [(source, np.random.default_rng([*seed, row])) for row, source in enumerate(given)]
    made = in_order(lambda job: _trial(processor, pulses, *job), jobs)
    yield from tqdm(made, "simulating", len(jobs), unit="frame", disable=None)


def _trial(
    processor: Processor, pulses: Library | None, source: Source, rng: np.random.Generator
) -> Trial | None:
    config, filters, readout = (
        processor.config,
        filters_of(processor.config),
        processor.config.readout,
    )
    assert readout
    kev_per_channel, rate = sources.simulated_kev_per_bin(config), source.rate
    emission = Emission.of(source.shares, kev_per_channel * config.channels / len(source.shares))
    memory = readout.coupling_samples or readout.decay_samples or 0
    if readout.kind == "rc":  # at a higher rate the tails would hold it over the ceiling
        room = 0.7 * abs(filters.ceiling - config.adc.baseline)
        rate = min(rate, room / (memory * emission.mean_kev * readout.codes_per_kev))
    settling = min(5 * memory, 1 << 18) + 12 * max(filters.rate_memory, filters.baseline_samples)
    lengths = [16 * math.ceil(n / 16) for n in (settling, min(PULSES / rate, MOST_SAMPLES))]

    simulation = Simulation(readout, config.adc, rng, pulses)
    pieces = [simulation.next(length, rate, emission) for length in lengths]
    feed = processor.start([*EVIDENCE, "pulses"], hold_gain=0, most_starts=0)
    _, beats = (feed(piece.codes) for piece in pieces)
    found, piece = processor.evidence_in(beats, sum(lengths)), pieces[1]
    true = piece.energies_kev / kev_per_channel
    heights, errors = lone_errors(filters, found.events, durations_in(beats), piece.times, true)
    if flags_in(found.counters) or len(heights) < 2:
        return None
    # Each pulse takes the error of the lone one that is nearest to it in height.
    true = np.sort(true)
    read = true + errors[np.searchsorted((heights[1:] + heights[:-1]) / 2, true)]
    truth = np.bincount((read.clip(0) * BINS / config.channels).astype(int), minlength=BINS)[:BINS]
    live = found.counters["live_samples"] / lengths[1]
    return Trial(found.matrix, found.counters, found.sums.merged(BINS), live * truth)


def durations_in(beats: Beats) -> np.ndarray:
    """Of each event, from the beats of the stream `pulses`."""
    durations = bit_field(beats["pulses"], HEIGHT_BITS, Word(12))
    return durations[durations > 0]


def lone_errors(
    filters: Filters, events: Events, durations: np.ndarray, times: np.ndarray, heights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The true heights of the counted pulses that really were alone, ascending, and their errors.

    Heights are in channels. These errors are the energy filter's, and no correction undoes them.
    """
    before = filters.trigger_samples + filters.lead_samples + filters.gap_samples
    first = np.searchsorted(times, events.start - before)
    end = np.searchsorted(times, events.start + durations + filters.gap_samples)
    alone = (events.weight > 0) & (end - first == 1)
    true = heights[first[alone]]
    order = np.argsort(true)
    return true[order], (events.channel[alone] - true)[order]


def lowest_share(config: Config) -> float:
    """Of full scale: spectra are judged from here up, where the trigger finds every pulse."""
    return min(2 * filters_of(config).threshold_codes / filters_of(config).full_scale_codes, 0.2)


def line_widths(config: Config, places: np.ndarray) -> np.ndarray:
    """A line's FWHM at each place. Both are shares of full scale."""
    filters, readout = filters_of(config), config.readout
    assert readout
    top_kev = filters.full_scale_codes / readout.codes_per_kev
    own = readout.fwhm_at_1_mev_kev * np.sqrt(places * top_kev / 1000) / top_kev
    return np.hypot(own, filters.noise_codes / filters.full_scale_codes)


def blurring(config: Config) -> np.ndarray:
    """The matrix that blurs a trial's spectrum from the right, and leaves out its lowest bins."""
    places = (np.arange(BINS) + 0.5) / BINS
    sigma = BLUR * np.maximum(line_widths(config, places), 0.8 / BINS)
    spread = np.exp(-0.5 * ((places - places[:, None]) / sigma[:, None]) ** 2)
    return np.asarray(
        spread / spread.sum(1, keepdims=True) * (places > lowest_share(config))[:, None]
    )


def misplaced(counts: np.ndarray, truth: np.ndarray, blur: np.ndarray) -> float:
    """The blurred spectrum's errors, added up without their signs, over the true counts."""
    return float(np.abs((counts - truth) @ blur).sum() / max((truth @ blur).sum(), 1))


def spectrum_of(
    config: Config, lines: Iterable[tuple[float, float]], top: float, scale: float, low: float
) -> np.ndarray:
    """Lines, by place and share. The rest falls by e in `scale`, and runs from `low` to `top`."""
    places, shares = (np.arange(_FINE_BINS) + 0.5) / _FINE_BINS, np.zeros(_FINE_BINS)
    for place, share in lines:
        sigma = max(float(line_widths(config, np.array(place))) / 2.355, 1 / _FINE_BINS)
        peak = np.exp(-0.5 * ((places - place) / sigma) ** 2)
        shares += share * peak / peak.sum()
    continuum = np.exp((low - places) / scale) * (places > low) * (places < max(top, low + 0.01))
    return np.asarray(shares + max(1 - shares.sum(), 0) * continuum / continuum.sum())


def random_spectrum(config: Config, rng: np.random.Generator) -> np.ndarray:
    """Up to eight lines on a continuum, which reach over any part of the range.

    Few lines and a thin continuum are common, as they are in calibration sources.
    """
    low, count = lowest_share(config), int(sources.log_uniform(rng, 1, 9))
    top = sources.log_uniform(rng, max(0.08, 2 * low), 0.95)
    places = 0.7 * low + (top - low) * rng.random(count) ** 1.3
    shares = (1 - 0.9 * rng.random() ** 2) * rng.dirichlet(np.full(count, 0.7))
    ends = top * rng.uniform(0.6, 1.1), top * sources.log_uniform(rng, 0.1, 4.5)
    return spectrum_of(config, zip(places, shares, strict=True), *ends, low * rng.uniform(0.3, 1))
