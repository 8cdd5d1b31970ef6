"""Germanium and LaBr3 through `train --data`, beside fixed trapezoids with pile-up rejection.

usage: gamma_detectors.py DATA [TABLE...]      (DATA holds waveforms/legend-testdata)
"""

import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import curve_fit

import pulsegate
from doc_tables import ROOT, publish
from fixed_trapezoids import Shaping, Trapezoids
from pulsegate.designs import Design, load_design
from pulsegate.files.recordings import open_recording
from pulsegate.firmware.dsp.reference import HEIGHT_BITS
from pulsegate.instruments.gamma.config import Config
from pulsegate.instruments.gamma.filter_settings import filters_of
from pulsegate.instruments.gamma.firmware.filter_emulation import (
    Processor,
    events_in,
    pulses_in,
    record_settings,
)
from pulsegate.instruments.gamma.firmware.filter_frames import frames_in
from pulsegate.instruments.gamma.signals.readout import Emission, Simulation
from pulsegate.instruments.gamma.signals.readouts import SETUPS, Setup

PAGE, WORK = "gamma-filters.md", ROOT / "build" / "benchmarks"
# Of these lines, training sees only caesium's and cobalt's, and on another continuum.
LINES = {122: 0.12, 344: 0.10, 662: 0.15, 1173: 0.05, 1332: 0.045}
SUM_PEAKS = (244, 466, 784, 1006)
CALIBRATION = [661.657, 1173.228, 1332.492]
LOW_CPS = {"hpge": 1e4, "hpge-reset": 1e4, "labr3": 1e5, "labr3-250": 1e5}
LEGEND = "waveforms/legend-testdata/LDQTA_r117_20200110T105115Z_cal_geds_raw.lh5"


@cache
def trained(detector: str) -> Design[Config]:
    """`train gamma --data` on a low-rate stream, with no edits. The folder is kept between runs."""
    folder, stream = WORK / f"gamma-{detector}", WORK / f"{detector}.npy"
    if not (folder / "trained.json").exists():
        pulsegate.generate(
            "gamma", out=stream, detector=detector, rate_cps=LOW_CPS[detector], frames=32
        )
        pulsegate.train("gamma", data=stream, line=CALIBRATION, out=folder)
    return load_design(folder, lambda _: Config)


def emission(setup: Setup, lines: Mapping[int, float] = LINES) -> Emission:
    """Gaussian lines on a continuum that falls from 20 to 1320 keV."""
    kev = (np.arange(16384) + 0.5) * 0.1
    shares = np.exp(-kev / 600) * ((kev > 20) & (kev < 1320))
    shares *= (1 - sum(lines.values())) / shares.sum()
    for line, share in lines.items():
        peak = np.exp(-0.5 * ((kev - line) * 2.355 / true_fwhm(setup, line)) ** 2)
        shares += share * peak / peak.sum()
    return Emission.of(shares, 0.1)


def true_fwhm(setup: Setup, kev: float) -> float:
    return setup.readout.fwhm_at_1_mev_kev * float(np.sqrt(kev / 1000))


@dataclass(frozen=True)
class Measurement:
    setup: Setup
    kev: np.ndarray
    pulses: int  # that arrived
    kept: int  # that the core counted
    truth: np.ndarray  # of the live time
    ours: np.ndarray
    variance: np.ndarray
    trapezoids: Mapping[Shaping, np.ndarray]  # as counted

    def trapezoid(self, shaping: Shaping) -> np.ndarray:
        return self.trapezoids[shaping] * self.truth.sum() / self.trapezoids[shaping].sum()

    def net(self, counts: np.ndarray, line: float, signs: int = -1) -> float:
        """A region of 2.5 FWHM, or 5 keV, less the continuum in as much again beside it."""
        reach = max(1.25 * true_fwhm(self.setup, line), 2.5)
        inside, around = (np.abs(self.kev - line) < n * reach for n in (1, 2))
        beside = around & ~inside
        return float(
            counts[inside].sum() + signs * counts[beside].sum() * inside.sum() / beside.sum()
        )

    def areas(self, counts: np.ndarray) -> str:
        errors = [100 * (self.net(counts, line) / self.net(self.truth, line) - 1) for line in LINES]
        return f"{min(errors):+.1f} to {max(errors):+.1f}"

    def sum_peaks(self, counts: np.ndarray) -> float:
        return sum(self.net(counts - self.truth, line) for line in SUM_PEAKS)

    def fwhm(self, counts: np.ndarray, line: float = 662) -> float:
        """Of a Gaussian fitted on a straight continuum."""
        width = max(true_fwhm(self.setup, line), 1.5)
        near = np.abs(self.kev - line) < 3.5 * width

        def peak(
            x: np.ndarray, top: float, centre: float, sigma: float, *base: float
        ) -> np.ndarray:
            return top * np.exp(-0.5 * ((x - centre) / sigma) ** 2) + base[0] + base[1] * x

        x, y = self.kev[near] - line, counts[near]
        guess = y.max(), x[y.argmax()], width / 2.355, 0, 0
        try:
            top, _, sigma, *_ = curve_fit(peak, x, y, guess)[0]
        except RuntimeError:
            return np.inf
        # Far less than the line's area is no fit of the line.
        return (
            2.355 * abs(sigma) if top * abs(sigma) / (x[1] - x[0]) > 0.01 * counts.sum() else np.inf
        )

    def sharpest(self) -> Shaping:
        enough = [s for s, counts in self.trapezoids.items() if counts.sum() > 0.02 * self.pulses]
        return min(enough, key=lambda shaping: self.fwhm(self.trapezoids[shaping]))

    def fastest_as_sharp(self) -> Shaping | None:
        """Of the trapezoids whose line is no wider than the core's, the one that keeps the most."""
        width = self.fwhm(self.ours)
        sharp = [
            s
            for s, counts in self.trapezoids.items()
            if counts.sum() > 0.02 * self.pulses and self.fwhm(counts) <= width
        ]
        return max(sharp, key=lambda shaping: self.trapezoids[shaping].sum(), default=None)

    def kept_by(self, shaping: Shaping | None) -> str:
        return f"{self.trapezoids[shaping].sum() / self.pulses:.1%}" if shaping else "none is"


def frames_of(
    setup: Setup, lines: Mapping[int, float], cps: float | Sequence[float], samples: int, seed: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each frame's codes and energies. With several rates, each has an equal part of a frame."""
    simulation = Simulation(setup.readout, setup.adc, np.random.default_rng(seed))
    source, rates = emission(setup, lines), np.atleast_1d(cps) * setup.sample_period_s
    while True:
        pieces = [simulation.next(samples // len(rates), rate, source) for rate in rates]
        codes, energies = zip(*((piece.codes, piece.energies_kev) for piece in pieces), strict=True)
        yield np.concatenate(codes), np.concatenate(energies)


def measure(
    detector: str,
    cps: float | Sequence[float],
    frames: int,
    *,
    lines: Mapping[int, float] = LINES,
    changes: Mapping[str, float] | None = None,
    disturb: Callable[[np.ndarray], np.ndarray] | None = None,
    rises: Sequence[int] = (),
    memories: Sequence[int] = (0,),
    frame_samples: int | None = None,
    **settings: int,
) -> Measurement:
    """One stream through the whole core, without the first frame, in which it builds up."""
    design, nominal = trained(detector), SETUPS[detector]
    config, filters, edges = design.config, filters_of(design.config), design.config.edges_kev
    assert edges is not None
    setup = replace(nominal, readout=nominal.readout.model_copy(update=changes or {}))
    longest = filters.single_samples - filters.overlap_samples
    flats = {max(1, longest - cut * max(1, longest // 12)) for cut in range(4)}
    trapezoids = Trapezoids(nominal, filters, edges, product(rises, flats, memories))
    processor, length = Processor.whole(design), frame_samples or config.frame_samples
    feed, totals = processor.start(["pulses"], **settings), np.zeros((3, config.channels))
    truth, ours, variance = totals
    pulses = kept = 0
    for index, (codes, energies) in zip(
        range(frames + 1), frames_of(setup, lines, cps, length, int(np.sum(cps))), strict=False
    ):
        if disturb:
            codes = (
                (codes + disturb(index * length + np.arange(length)))
                .round()
                .clip(0, setup.adc.highest)
                .astype(codes.dtype)
            )
        beats = feed(codes)
        [result] = frames_in(config, processor.core, beats["results"])
        if index == 0:
            continue
        assert not result.flags, result.flags
        live = result.live_samples / length
        truth += live * np.histogram(energies, config.channels, (edges[0], edges[-1]))[0]
        ours += result.counts
        variance += np.asarray(result.variance)
        pulses, kept = pulses + len(energies), kept + int(str(result.columns["isolated_pulses"]))
        if rises:
            found = beats["pulses"][: len(beats["events"])] >> HEIGHT_BITS
            start = beats["events"] % 2**36 - index * length
            trapezoids.add(codes, start, found & 0xFFF, found >> 12)
    kev = (edges[1:] + edges[:-1]) / 2
    return Measurement(setup, kev, pulses, kept, truth, ours, variance, trapezoids.counts)


def versus(name: str, found: Measurement) -> dict[str, object]:
    best, equal = found.sharpest(), found.fastest_as_sharp()
    theirs = found.trapezoid(equal or best)
    sums = found.sum_peaks(theirs)
    doubt = np.sqrt(sum(found.net(found.variance, line, 1) for line in SUM_PEAKS))
    return {
        "Stream": name,
        "FWHM": f"{found.fwhm(found.ours):.3f} ({found.fwhm(found.trapezoids[best]):.3f})",
        "Pulses kept": f"{found.kept / found.pulses:.1%} ({found.kept_by(equal)})",
        "Area error, %": f"{found.areas(found.ours)} ({found.areas(theirs)})",
        "Sum peaks, counts": f"{found.sum_peaks(found.ours):,.0f} ± {doubt:.0f} ({sums:,.0f})",
    }


def rates() -> None:
    slow = np.unique(np.geomspace(10, 1000, 49).round().astype(int)).tolist()
    quick = range(1, 15)
    streams = {
        "LaBr3, 1 Mcps": lambda: measure("labr3", 1e6, 32, rises=quick),
        "LaBr3, 10 Mcps": lambda: measure("labr3", 1e7, 40, rises=quick),
        "LaBr3 at 250 MS/s, 10 Mcps": lambda: measure("labr3-250", 1e7, 20, rises=quick[:7]),
        "HPGe, 10 kcps": lambda: measure("hpge", 1e4, 60, rises=slow[30::2]),
        "HPGe, 100 kcps": lambda: measure("hpge", 1e5, 24, rises=slow[22:40]),
        "HPGe, 500 kcps": lambda: measure("hpge", 5e5, 72, rises=slow[16:32]),
        "HPGe, reset, 1 Mcps": lambda: measure("hpge-reset", 1e6, 24, rises=slow[11:27]),
    }
    publish(PAGE, "rates", [versus(name, measured()) for name, measured in streams.items()])
    print(f"true FWHM at 662 keV: {[true_fwhm(SETUPS[name], 662) for name in ('hpge', 'labr3')]}")


def network() -> None:
    rows = []
    for name, detector, cps in (
        ("LaBr3, 10 Mcps", "labr3", 1e7),
        ("LaBr3, 25 Mcps", "labr3", 2.5e7),
        ("HPGe, reset, 1 Mcps", "hpge-reset", 1e6),
        ("HPGe, reset, 2.5 Mcps", "hpge-reset", 2.5e6),
    ):
        row: dict[str, object] = {"Stream": name}
        for method, corrected in (("classical", 0), ("network", 1)):
            found = measure(detector, cps, 4, corrected=corrected)
            regions = (found.ours - found.truth).reshape(32, -1).sum(axis=1)
            row[f"Area error, %, {method}"] = found.areas(found.ours)
            row[f"Counts misplaced, {method}"] = f"{np.abs(regions).sum() / found.truth.sum():.1%}"
        rows.append(row)
    publish(PAGE, "network", rows)
    training = [
        {
            "Detector": name,
            "CPU minutes": f"{design.provenance['cpu_seconds'] / 60:.1f}",
            **{
                f"{title}, {method}": f"{max(errors[kind]):.1f}"
                for title, kind in (("Random spectra", "regions"), ("Na-22", "one_source_regions"))
                for method, errors in design.learned["held_out_error"].items()
            },
            "Default": filters_of(design.config).method,
        }
        for name, design in ((name, trained(name)) for name in LOW_CPS)
    ]
    publish(PAGE, "training", training)


def disturbances() -> None:
    cases: dict[str, dict[str, Any]] = {
        "None": {},
        "Decay time 2% longer": {"changes": {"decay_samples": 5100}},
        "Decay time 10% shorter": {"changes": {"decay_samples": 4500}},
        "Baseline steps by 200 codes": {"disturb": lambda n: 200 * (n > 16_000_000)},
        "50 Hz hum of 20 codes": {"disturb": lambda n: 20 * np.sin(np.pi * 1e-6 * n)},
        "Noise 1.5 times as large": {"changes": {"noise_codes": 3}},
        "Half of each frame at 20 kcps, half at 500": {"cps": [2e4, 5e5]},
        "A beam on for 1 ms at 500 kcps, and off for 1 ms": {"cps": [5e5, 0] * 20},
    }
    rows = []
    for name, case in cases.items():
        found = measure("hpge", case.pop("cps", 3e5), **case, frames=8, rises=[100], memories=[256])
        pair = found.ours, found.trapezoid(found.sharpest())
        rows.append(
            {
                "Change": name,
                "FWHM": "{:.2f} ({:.2f})".format(*map(found.fwhm, pair)).replace("inf", "no line"),
                "Area error, %": "{} ({})".format(*map(found.areas, pair)),
            }
        )
    publish(PAGE, "disturbances", rows)


def pulls() -> None:
    rows = []
    for name, detector, cps, frames, samples in (
        ("HPGe, 3 counts a frame", "hpge", 3e3, 500, 100_000),
        ("HPGe, 500 kcps", "hpge", 5e5, 6, None),
        ("LaBr3, 10 Mcps", "labr3", 1e7, 2, None),
    ):
        found = measure(detector, cps, frames, frame_samples=samples)
        source = emission(found.setup)
        edges = np.append(found.kev, 2 * found.kev[-1] - found.kev[-2]) - np.diff(found.kev)[0] / 2
        below = np.interp(
            edges / 0.1, np.arange(len(source.shares) + 1), np.append(0, source.shares.cumsum())
        )
        seconds = (
            frames
            * (samples or trained(detector).config.frame_samples)
            * found.setup.sample_period_s
        )
        expected = np.diff(below) * cps * seconds * found.truth.sum() / found.pulses
        # Regions of equal counts, clear of the threshold and of the lines' flanks.
        clear = (found.kev > 60) & (found.kev < 1300)
        for line in LINES:
            clear &= np.abs(found.kev - line) > max(4, 2 * true_fwhm(found.setup, line))
        region = (np.cumsum(expected * clear) / (expected * clear).sum() * 39.999).astype(int)[
            clear
        ]
        error, variance = (
            np.bincount(region, x[clear]) for x in (found.ours - expected, found.variance)
        )
        pull = error / np.sqrt(variance)
        rows.append(
            {
                "Stream": name,
                "Area error, %": found.areas(found.ours),
                "Rms pull": f"{np.sqrt(np.mean(pull**2)):.2f}",
                "Largest": f"{np.abs(pull).max():.1f}",
            }
        )
    publish(PAGE, "pulls", rows)


def legend() -> None:
    from dspeed.processors import pole_zero, trap_norm

    path, folder = Path(sys.argv[1]) / LEGEND, WORK / "gamma-legend"
    if not (folder / "trained.json").exists():
        pulsegate.train("gamma", data=path, channel="all", out=folder, frames=16, steps=2)
    config = load_design(folder, lambda _: Config).config
    filters, processor, pulses = filters_of(config), Processor.front_end(config), []
    for record in open_recording(path, "all").samples:
        settings = record_settings(record)
        beats = processor.start(["pulses"], **settings)(record)
        events = events_in(beats["events"], len(record))
        if events.reasons.tolist() == [0]:
            trace = record.astype(np.float64) - settings["baseline"]
            cancelled = pole_zero(trace, filters.decay_samples, np.empty_like(trace))
            flat = int(pulses_in(beats["pulses"])[1][0]) - filters.overlap_samples
            edge = int(events.time[0]) - filters.lead_samples
            pulses.append((cancelled, edge, flat, events.channel[0] * filters.codes_per_channel))
    rows, rise = [], filters.mean_samples
    longest = int(np.quantile([flat for _, _, flat, _ in pulses], 0.9))
    for name, fixed in (
        ("Each pulse's own, as in the core", None),
        (f"{longest} samples for all", longest),
    ):
        errors = np.zeros(len(pulses))
        for i, (cancelled, edge, own, height) in enumerate(pulses):
            shaped = trap_norm(cancelled, rise, fixed or own, np.empty_like(cancelled))
            errors[i] = 100 * (height / shaped[edge + (fixed or own) + rise - 1] - 1)
        rows.append(
            {
                "dspeed's flat top": name,
                "Records with one lone pulse": len(pulses),
                "Rms difference, %": f"{np.sqrt(np.mean(errors**2)):.3f}",
                "Median size, %": f"{np.median(np.abs(errors)):.3f}",
                "Largest, %": f"{np.abs(errors).max():.2f}",
            }
        )
    publish(PAGE, "legend", rows)


TABLES = {table.__name__: table for table in (rates, network, disturbances, pulls, legend)}

if __name__ == "__main__":
    WORK.mkdir(parents=True, exist_ok=True)
    for chosen in sys.argv[2:] or TABLES:
        started = time.process_time()
        TABLES[chosen]()
        print(f"{chosen}: {time.process_time() - started:.0f} CPU seconds")
