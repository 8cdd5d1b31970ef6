"""`train` tests the finished design on the detector's own pulses, added up to higher rates."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypedDict

import numpy as np

from pulsegate.errors import PulsegateError

from ..config import Config, filters_of
from ..events import Events, reason
from ..firmware.frames import flags_in
from ..firmware.processor import Processor
from ..reference.sums import Evidence
from ..signals.library import Library
from ..signals.readout import Emission, Piece, Simulation
from ..signals.survey import spread

AREA_ERROR = 0.02  # a rate holds if every line's area is this near
MISREAD = 0.06  # at the lowest rate, an error of this size refuses the design
LOADS = (0.01, 0.03, 0.06, 0.1, 0.15, 0.21, 0.28, 0.36, 0.46, 0.6, 0.8, 1.0)  # pulses in one's time
LINES = (0.13, 0.47, 0.8)  # shares of the largest pulses; no sum of two falls on a third
LINE_SHARE = 0.2  # of the pulses, in each
_PULSES = 250_000  # at the higher rates; fewer are lost at the lower ones, and so fewer will do
MOST_SAMPLES = 1 << 26  # at one rate
_PIECE_SAMPLES = 1 << 21
_BINS = 16384


Estimate = tuple[np.ndarray, np.ndarray]  # a frame's counts and their variance
Estimator = Callable[[Sequence[Any]], list[Estimate]]


def classical(frames: Sequence[Any]) -> list[Estimate]:
    return [(frame.sums.counts(), frame.sums.variance) for frame in frames]


class Trial(TypedDict):
    """One rate. Heights are in codes."""

    rate: float  # pulses a sample
    lines: list[float]
    fwhm: list[float]
    area_error: list[float]
    area_sigma: list[float]
    kept: float  # the share of the pulses that were counted
    flags: list[str]
    holds: bool


class Check(TypedDict):
    threshold: float  # the height that half of the pulses are counted at
    heights: list[float]
    efficiency: list[float]
    trials: list[Trial]
    highest_rate: float


@dataclass(frozen=True)
class Bench:
    processor: Processor
    library: Library
    heights: np.ndarray  # of the recording's lone pulses
    rng: np.random.Generator
    # Frames that have been made, so that another estimator can be checked on them at no cost.
    made: dict[tuple[float, ...], list[tuple[Piece, Evidence]]] = field(default_factory=dict)

    @property
    def config(self) -> Config:
        return self.processor.config

    @property
    def top(self) -> float:
        return min(
            float(np.quantile(self.heights, 0.995)),
            0.9 * filters_of(self.config).full_scale_codes,
            1.5 * self.library.largest,
        )

    def frames(
        self, rate: float, samples: int, shares: np.ndarray, width: float
    ) -> list[tuple[Piece, Evidence]]:
        """After a frame in which the filters settle. `shares` are of heights in bins of `width`."""
        if (key := (rate, samples, width)) in self.made:
            return self.made[key]
        config, keys, readout = self.config, filters_of(self.config), self.config.readout
        assert readout
        simulation = Simulation(readout, config.adc, self.rng, self.library)
        emission = Emission.of(shares, width / readout.codes_per_kev)
        settling = min(4 * (keys.baseline_samples + keys.rate_memory) + 8192, _PIECE_SAMPLES)
        lengths = [settling, *[_PIECE_SAMPLES] * -(-samples // _PIECE_SAMPLES)]
        made: list[Piece] = []

        def codes(length: int) -> np.ndarray:
            piece = simulation.next(length, rate, emission)
            made.append(
                Piece(piece.codes[:0], piece.times, piece.energies_kev * readout.codes_per_kev)
            )
            return piece.codes

        found = list(self.processor.evidence(map(codes, lengths), hold_gain=0, most_starts=0))
        return self.made.setdefault(key, list(zip(made, found, strict=True))[1:])

    def matched(self, frames: list[tuple[Piece, Evidence]]) -> tuple[np.ndarray, np.ndarray]:
        """Each pulse's true height, and the height of its lone event; NaN if it has none."""
        keys = filters_of(self.config)
        times, true = (
            np.concatenate([getattr(p, n) for p, _ in frames]) for n in ("times", "energies_kev")
        )
        events = Events.joined([found.events for _, found in frames])
        events = events[events.reasons & ~reason("over_range") == 0]
        measured = np.full(len(true), np.nan)
        if len(events) and len(times) > 1:
            later = np.searchsorted(times, events.time).clip(1, len(times) - 1)
            nearest = later - (events.time - times[later - 1] < times[later] - events.time)
            near = (
                np.abs(times[nearest] - events.time)
                < keys.single_samples + keys.slow_segment_samples
            )
            measured[nearest[near]] = events.channel[near] * keys.codes_per_channel
        return true, measured


def normalised(processor: Processor, library: Library, heights: np.ndarray) -> Library:
    """With pulses that the firmware reads at just their height, as calibration would make it."""
    bench, keys = (
        Bench(processor, library, heights, np.random.default_rng(0)),
        filters_of(processor.config),
    )
    rate = 0.1 / (keys.single_samples + 2 * keys.mean_samples + (keys.decay_samples or 0) / 20)
    true, measured = bench.matched(
        bench.frames(rate, _PIECE_SAMPLES, np.arange(100) >= 50, bench.top / 100)
    )
    ratios = (measured / true)[np.isfinite(measured)]
    gain = np.float32(np.median(ratios) if len(ratios) else 1)
    return replace(library, heads=library.heads / gain, tail=library.tail / gain)


def self_check(bench: Bench, estimator: Estimator = classical) -> Check:
    """Raises if even a low rate is misread."""
    keys = filters_of(bench.config)
    length = keys.typical_samples + keys.gap_samples
    centres, efficiency = _efficiency(bench, LOADS[0] / length)
    threshold = float(np.interp(0.5, np.maximum.accumulate(efficiency) + 1e-9 * centres, centres))
    trials: list[Trial] = []
    for load in LOADS:
        if (trial := _trial(bench, min(load / length, 0.4), load, threshold, estimator)) is None:
            break
        trials.append(trial)
        trial["holds"] = not trial["flags"] and _trend(trials) <= AREA_ERROR
        if trial["flags"] or _beyond(trial, AREA_ERROR):
            trial["holds"] = False
            if len(trials) > 1:
                break
    lowest = trials[0] if trials else None
    if not lowest or lowest["flags"] or _beyond(lowest, MISREAD):
        errors = ", ".join(f"{error:+.0%}" for error in lowest["area_error"]) if lowest else ""
        raise PulsegateError(
            "the filters that were learned misread the recording's own pulses even at a low rate"
            + (
                f": frames are flagged {', '.join(lowest['flags'])}"
                if lowest and lowest["flags"]
                else ""
            )
            + (f", and three lines' areas are off by {errors}" if lowest else "")
        )
    highest = max((trial["rate"] for trial in trials if trial["holds"]), default=lowest["rate"])
    if any(trial["holds"] for trial in trials):
        for trial in trials:  # a miss below a rate that holds was chance
            trial["holds"] = trial["rate"] <= highest
    return Check(
        threshold=threshold,
        heights=centres.tolist(),
        efficiency=efficiency.tolist(),
        trials=trials,
        highest_rate=highest,
    )


def _beyond(trial: Trial, error: float) -> bool:
    """Whether a line's area is further off than that, and not by chance."""
    return bool((np.abs(trial["area_error"]) > error + 3 * np.array(trial["area_sigma"])).any())


def _trend(trials: list[Trial]) -> float:
    """The worst line's error at the last rate, from a parabola through zero and all the trials."""
    rates = np.array([trial["rate"] for trial in trials]) / trials[-1]["rate"]
    errors, sigmas = (
        np.array([trial[key] for trial in trials]).T for key in ("area_error", "area_sigma")
    )
    powers = np.column_stack([rates, rates**2][: 1 + (len(trials) > 3)])
    fits = (
        np.linalg.lstsq(powers / s[:, None], e / s, rcond=None)[0]
        for e, s in zip(errors, sigmas, strict=True)
    )
    return max(abs(float(fit.sum())) for fit in fits)


def _efficiency(bench: Bench, rate: float) -> tuple[np.ndarray, np.ndarray]:
    """The share of the pulses of each height that are counted, over that of the large ones."""
    keys = filters_of(bench.config)
    least = (
        min(keys.threshold_codes, keys.slow_threshold_codes if keys.slow_samples else np.inf) / 3
    )
    bounds = np.geomspace(least, min(40 * keys.threshold_codes, bench.top), 25)
    grid = (np.arange(_BINS) + 0.5) * bounds[-1] / _BINS
    samples = min(round(6000 / rate), MOST_SAMPLES)
    true, measured = bench.matched(
        bench.frames(rate, samples, (grid > least) / grid, bounds[-1] / _BINS)
    )
    given, found = (np.histogram(x, bounds)[0] for x in (true, true[np.isfinite(measured)]))
    share = found / given.clip(1)
    return np.sqrt(bounds[1:] * bounds[:-1]), (share / max(share[-4:].mean(), 1e-3)).clip(0, 1)


def _trial(
    bench: Bench, rate: float, load: float, threshold: float, estimator: Estimator
) -> Trial | None:
    """Three lines, on the recording's own spectrum with its lines smoothed away."""
    config, keys, readout = bench.config, filters_of(bench.config), bench.config.readout
    assert readout
    # Where an RC preamplifier's tails would fill the ADC's range, the pulses are made smaller.
    room, mean = (
        abs(keys.ceiling - config.adc.baseline),
        0.3 * bench.top + 0.4 * bench.heights.mean(),
    )
    scale = (
        min(1.0, 0.5 * room / (rate * mean * keys.decay_samples))
        if keys.track_decay and keys.decay_samples
        else 1.0
    )
    top = scale * bench.top
    if scale < 0.15:
        return None
    width, lines = (
        1.25 * top / _BINS,
        np.maximum(np.multiply(LINES, top), min(3 * threshold, 0.3 * top)),
    )
    grid = (np.arange(_BINS) + 0.5) * width
    blurred = (
        scale * bench.rng.choice(bench.heights, 200_000) * bench.rng.lognormal(0, 0.25, 200_000)
    )
    shares = (
        np.histogram(blurred, _BINS, (0, _BINS * width))[0] / len(blurred) * (1 - 3 * LINE_SHARE)
    )
    own = readout.fwhm_at_1_mev_kev * np.sqrt(lines * readout.codes_per_kev / 1000)
    own = own.clip(2 * width, 0.12 * lines)
    for line, fwhm in zip(lines, own, strict=True):
        peak = np.exp(-0.5 * ((grid - line) * 2.355 / fwhm) ** 2)
        shares += LINE_SHARE * peak / peak.sum()

    pulses = _PULSES * min(1, 0.03 + 4 * load)
    frames = bench.frames(rate, min(round(pulses / rate), MOST_SAMPLES), shares, width)
    true, measured = bench.matched(frames)
    channels = (np.arange(keys.channels) + 0.5) * keys.codes_per_channel
    truth = sum(
        np.histogram(piece.energies_kev, keys.channels, (0, keys.full_scale_codes))[0]
        * (found.counters["live_samples"] / found.counters["samples"])
        for piece, found in frames
    )
    counts, variance = np.sum(estimator([found for _, found in frames]), axis=0)
    widths, errors, sigmas = [], [], []
    for line, fwhm in zip(lines, own, strict=True):
        misses = (measured - true)[np.isfinite(measured) & (np.abs(true - line) < fwhm)]
        misses = misses if len(misses) > 8 else np.zeros(1)
        blur = 2.355 * min(
            spread(misses), 1.48 * float(np.median(np.abs(misses - np.median(misses))))
        )
        widths.append(float(np.hypot(fwhm, blur)))
        reach = max(
            np.clip(0.25 * line, 1.25 * widths[-1], 2.5 * widths[-1]), 2 * keys.codes_per_channel
        )
        net = _net_region(channels, line, min(reach, 0.4 * line))
        area = max(float(net @ truth), 1)
        errors.append(float(net @ counts) / area - 1)
        # Besides the pulses that are lost, some stray over the region's edges.
        stray = 0.1 * np.abs(net) @ truth * min(widths[-1] / reach, 1) ** 2 * (blur / widths[-1])
        sigmas.append(float(np.sqrt(max(net**2 @ (variance - truth), 0) + stray + 1) / area))
    flags = sorted({flag for _, found in frames for flag in flags_in(found.counters)})
    return Trial(
        rate=rate,
        lines=lines.tolist(),
        fwhm=widths,
        area_error=errors,
        area_sigma=sigmas,
        kept=float(np.isfinite(measured).mean()),
        flags=flags,
        holds=False,
    )


def _net_region(heights: np.ndarray, line: float, reach: float) -> np.ndarray:
    distance = np.abs(heights - line)
    inside, beside = distance < reach, (distance >= reach) & (distance < 1.6 * reach)
    return np.asarray(inside - beside * inside.sum() / max(beside.sum(), 1))
