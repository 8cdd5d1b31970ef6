"""Detectors with real defects through `train --data`, and then at high rates.

usage: gamma_detectors.py [TABLE...]

$PULSEGATE_DATA holds waveforms/legend-testdata and waveforms/redpitaya-daq.
"""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import curve_fit

import pulsegate
from doc_tables import ROOT, data_folder, publish_tables
from fixed_trapezoids import trapezoids
from pulsegate.designs import Design
from pulsegate.files.recordings import Recording, open_recording
from pulsegate.instruments import open_design
from pulsegate.instruments.gamma.config import Config, filters_of
from pulsegate.instruments.gamma.events import Events
from pulsegate.instruments.gamma.firmware.frames import flags_in
from pulsegate.instruments.gamma.firmware.processor import Processor
from pulsegate.instruments.gamma.firmware.records import segments_of_records
from pulsegate.instruments.gamma.training.calibration import calibrate
from pulsegate.instruments.gamma.training.check_report import check_rows, check_summary
from pulsegate.instruments.gamma.training.lines import Wishes

sys.path.append(str(ROOT / "tests"))
from support.detectors import DRIFT_DETECTOR, GERMANIUM, Detector, net_region, scintillator

WORK = ROOT / "build" / "benchmarks"
RED_PITAYA = "waveforms/redpitaya-daq/coincidence/waveforms.npy"
LEGEND = "waveforms/legend-testdata/LDQTA_r117_20200110T105115Z_cal_geds_raw.lh5"
SAMPLES, FRAME = 24_000_000, 2_000_000  # of a piece of a stream; its first frame is left out

# No choice of `train` was tuned on these constants, as some were on those of the tests.
COAXIAL = GERMANIUM.but(
    codes_per_kev=1.4,
    tails=((0.973, 60_000), (0.027, 9000)),
    noise_codes=2.2,
    drift_ns=(110, 330),
    current_noise_codes=0.01,
)
CRYSTALS = {
    "NaI": {"light": ((0.86, 230), (0.11, 1500), (0.03, 1.5e5)), "quanta_per_kev": 9},
    "CsI": {"light": ((0.58, 680), (0.39, 3340), (0.03, 2e5)), "quanta_per_kev": 5},
}
SILICON = DRIFT_DETECTOR.but(
    codes_per_kev=150, noise_codes=9.5, drift_ns=(30, 120), current_noise_codes=0.08
)

Rows = Iterator[dict[str, object]]


def low_rate(detector: Detector, cps: float, work: Path) -> tuple[Path, list[float]]:
    """A recording to train on, and its strong lines."""
    np.save(path := work / "low-rate.npy", detector.record(cps, 40_000_000, seed=100).codes)
    Path(f"{path}.yaml").write_text(f"sample_rate_hz: {1e9 / detector.sample_ns}")
    return path, [kev for kev, share in detector.lines.items() if share > 0.05]


def trained(name: str, detector: Detector, work: Path) -> Design[Config]:
    """`train gamma --data --line` with no other option. The folder is kept between runs."""
    if not ((folder := WORK / f"gamma-{name}") / "trained.json").exists():
        path, lines = low_rate(detector, 1e4, work)
        started = sum(os.times()[:4])
        pulsegate.train("gamma", data=path, line=lines, out=folder)
        print(f"trained in {sum(os.times()[:4]) - started:.0f} CPU seconds", flush=True)
    return open_design(folder)


def learned(recording: Recording, lines: Sequence[float] = ()) -> tuple[Config, dict[str, Any]]:
    """The filters and the self-check of `train gamma --data`, which come before the network."""
    found = calibrate(open_design("gamma").config, [recording], Wishes(tuple(lines)))
    assert found.check
    return found.config, check_summary(found.config, found.check)


def learned_from(detector: Detector, cps: float, work: Path) -> tuple[Config, dict[str, Any]]:
    path, lines = low_rate(detector, cps, work)
    return learned(open_recording(path), lines)


@dataclass
class Measurement:
    kev: np.ndarray  # of each channel
    counts: np.ndarray
    variance: np.ndarray
    truth: np.ndarray  # what a perfect measurement would count in the live time
    lone: np.ndarray  # the energies of the pulses that were counted
    pulses: int
    flags: set[str]
    trapezoids: dict[int, np.ndarray]

    def area_error(self, line: float, reach: float) -> tuple[float, float]:
        """In percent, and the sigma that the lost pulses give it."""
        region = net_region(self.kev, line, reach)
        area, extra = region @ self.truth, region**2 @ (self.variance - self.truth)
        return 100 * (region @ self.counts / area - 1), 100 * np.sqrt(max(extra, 0)) / area

    def areas(self, lines: Any, reach: Callable[[float], float]) -> str:
        errors = (self.area_error(line, reach(line)) for line in lines)
        flagged = f" (flagged {', '.join(self.flags)})" if self.flags else ""
        return ", ".join(f"{error:+.1f} ± {sigma:.1f}" for error, sigma in errors) + flagged


def measure(
    config: Config,
    detector: Detector,
    cps: float,
    pieces: int = 1,
    beside_trapezoids: bool = False,
    disturb: Callable[[np.ndarray], np.ndarray] | None = None,
) -> Measurement:
    """The firmware's classical spectrum."""
    processor, edges = Processor.front_end(config), config.kev(np.arange(config.channels + 1))
    counts, variance, truth = np.zeros((3, config.channels))
    kev = (edges[1:] + edges[:-1]) / 2
    found = Measurement(kev, counts, variance, truth, np.zeros(0), 0, set(), {})
    for seed in range(pieces):
        signal = detector.record(cps, SAMPLES, seed)
        codes = signal.codes
        if disturb:
            codes = codes + np.rint(disturb(np.arange(SAMPLES))).astype(int)
        _, *frames = processor.evidence(codes.reshape(-1, FRAME))
        live = sum(frame.counters["live_samples"] for frame in frames) / (SAMPLES - FRAME)
        events = Events.joined([frame.events for frame in frames])
        found.counts += sum(frame.sums.counts() for frame in frames)
        found.variance += sum(frame.sums.variance for frame in frames)
        found.truth += live * np.histogram(signal.kev[signal.times >= FRAME], edges)[0]
        found.lone = np.append(found.lone, config.kev(events.channel[events.reasons == 0]))
        found.pulses += int((signal.times >= FRAME).sum())
        found.flags |= {flag for frame in frames for flag in flags_in(frame.counters)}
        for rise, kev in trapezoids(detector, signal, FRAME) if beside_trapezoids else ():
            found.trapezoids[rise] = np.append(found.trapezoids.get(rise, []), kev)
    return found


def peak(kev: np.ndarray, line: float, reach: float) -> tuple[float, float]:
    """The place and FWHM of a Gaussian that is fitted on a flat continuum."""
    counts, edges = np.histogram(kev - line, 60, (-reach, reach))

    def shape(x: np.ndarray, top: float, centre: float, sigma: float, floor: float) -> np.ndarray:
        return top * np.exp(-0.5 * ((x - centre) / sigma) ** 2) + floor

    x = (edges[1:] + edges[:-1]) / 2
    _, centre, sigma, _ = curve_fit(
        shape, x, counts, (counts.max(), x[counts.argmax()], reach / 6, 0)
    )[0]
    return centre, 2.355 * abs(sigma)


def germanium(work: Path) -> Rows:
    """`train gamma --data` on 0.4 s at 10 kcps, then the core on 1.1 s of new samples. The
    simulator shares no code with pulsegate's. The preamplifier decays in 60 us, with 2.7% of each
    step in 9 us. Lines are at 122, 344, 662 and 1332 keV. In brackets are floating-point trapezoids
    that know the true response and every pulse's time: the FWHM in keV of the sharpest that keeps a
    tenth of the pulses, and the pulses kept by the fastest that is as sharp as the core at 662 keV.
    """
    config = trained("germanium", COAXIAL, work).config
    for cps, pieces in (1e5, 5), (5e5, 5):
        found = measure(config, COAXIAL, cps, pieces, beside_trapezoids=True)
        usable = [kev for kev in found.trapezoids.values() if len(kev) > 0.1 * found.pulses]
        row: dict[str, object] = {"Rate": f"{cps / 1000:.0f} kcps"}
        for line in 122.06, 661.66:
            ours, theirs = peak(found.lone, line, 3)[1], [peak(kev, line, 3)[1] for kev in usable]
            row[f"FWHM at {line:.0f} keV"] = f"{ours:.3f} ({min(theirs):.3f})"
        as_sharp = [
            len(kev)
            for kev, width in zip(usable, theirs, strict=True)
            if width <= max(ours, min(theirs))
        ]
        row["Pulses kept"] = (
            f"{len(found.lone) / found.pulses:.1%} ({max(as_sharp) / found.pulses:.1%})"
        )
        row["Largest shift, keV"] = (
            f"{max(abs(peak(found.lone, line, 3)[0]) for line in COAXIAL.lines):.2f}"
        )
        yield row | {"Area errors, %": found.areas(COAXIAL.lines, lambda _: 4)}


def scintillators(work: Path) -> Rows:
    """The classical spectrum, for 0.44 s at the rate that the self-check states for it. NaI has
    components of 230 ns and 1.5 us, CsI of 680 ns and 3.3 us, and both have afterglow. Lines are at
    122, 662 and 1332 keV, and their regions reach 35, 82 and 117 keV to each side at any rate.
    """
    for crystal in "NaI", "CsI":
        for readout in "photomultiplier", "SiPM", "preamplifier", "shaping amplifier":
            yield scintillator_row(crystal, readout, work)


def scintillator_row(crystal: str, readout: str, work: Path) -> dict[str, object]:
    detector = scintillator(crystal, readout).but(**CRYSTALS[crystal])
    config, check = learned_from(detector, 1e4 if crystal == "NaI" else 4e3, work)
    found = measure(config, detector, check["highest_rate_cps"], pieces=2)
    return {
        "Detector": f"{crystal}, {readout}",
        "Sections": len(filters_of(config).sections),
        "Threshold, keV": f"{check['threshold_kev']:.0f}",
        "Stated rate, kcps": f"{check['highest_rate_cps'] / 1000:,.0f}",
        "Pulses kept": f"{len(found.lone) / found.pulses:.0%}",
        "FWHM at 662 keV": f"{peak(found.lone, 661.66, 110)[1]:.0f}",
        "Area errors, %": found.areas(detector.lines, lambda kev: 3.2 * np.sqrt(kev)),
    }


def sodium_iodide(work: Path) -> Rows:
    """The first of those detectors through the whole of `train`, and then `run` with its defaults
    for 0.96 s at the rate that `train` stated.
    """
    detector = scintillator("NaI", "photomultiplier").but(**CRYSTALS["NaI"])
    design = trained("sodium-iodide", detector, work)
    assert design.folder
    cps, edges = design.learned["self_check"]["highest_rate_cps"], design.config.edges_kev
    assert edges is not None
    kev = (edges[1:] + edges[:-1]) / 2
    counts, variance, truth = np.zeros((3, len(kev)))
    found = Measurement(kev, counts, variance, truth, np.zeros(0), 0, set(), {})
    for seed in range(4):
        signal = detector.record(cps, SAMPLES, seed)
        ran: Any = pulsegate.run(design.folder, signal.codes, summed=True)
        found.counts += ran["columns"]["counts"]
        found.variance += ran["columns"]["sigma"] ** 2 - ran["columns"]["systematic"] ** 2
        live = ran["live_time_s"] / (SAMPLES * design.config.sample_period_s)
        found.truth += live * np.histogram(signal.kev, edges)[0]
        found.flags |= set(ran["flagged_frames"])
    yield {
        "Method": ran["method"],
        "Stated rate, kcps": f"{cps / 1000:,.0f}",
        "Area errors, %": found.areas(detector.lines, lambda kev: 3.2 * np.sqrt(kev)),
    }


def drift_detector(work: Path) -> Rows:
    """A silicon drift detector on a reset preamplifier, at 80 MS/s. The lowest line is at ten times
    the FWHM of the best trapezoid's noise. The spectrum is the classical one. That line and a part
    of the continuum, about 8% of all pulses, are under the fast threshold. One that comes near
    a larger pulse adds to it, and takes a narrow line's count out of its region.
    """
    config, _ = learned_from(SILICON, 2e4, work)
    signal = SILICON.but(lines={0.3: 1}, quanta_per_kev=1e9)
    noise = min(
        peak(kev, 0.3, 0.1)[1]
        for rise, kev in trapezoids(signal, signal.record(2e4, 4_000_000), 0)
        if rise > 30
    )
    soft = round(10 * noise, 3)
    detector = SILICON.but(lines={soft: 0.05, **SILICON.lines})
    for cps, pieces in (1e5, 2), (5e5, 1), (1e6, 1):
        found = measure(config, detector, cps, pieces)
        shift, fwhm = peak(found.lone, 5.899, 0.25)
        areas = found.areas(SILICON.lines, lambda kev: 0.06 + 0.035 * kev)
        near = np.abs(found.kev - soft) < 3 * noise  # a side band would reach under the threshold
        yield {
            "Rate": f"{cps / 1000:,.0f} kcps",
            "Mn's shift, eV": f"{1000 * shift:+.1f}",
            "Its FWHM, eV": f"{1000 * fwhm:.0f}",
            f"Counted at {1000 * soft:.0f} eV": f"{found.counts @ near / (found.truth @ near):.0%}",
            "Area errors at 525, 1,740 and 5,899 eV, %": areas,
        }


def disturbances(work: Path) -> Rows:
    """The germanium design at 300 kcps for 0.22 s, on a detector that has changed."""
    config, [(share, decay), second] = trained("germanium", COAXIAL, work).config, COAXIAL.tails
    cases: dict[str, tuple[dict[str, Any], Any]] = {
        "None": ({}, None),
        "Decay time 10% shorter": ({"tails": ((share, 0.9 * decay), second)}, None),
        "Baseline steps by 200 codes": ({}, lambda n: 200 * (n > SAMPLES // 2)),
        "50 Hz hum of 20 codes": ({}, lambda n: 20 * np.sin(np.pi * 1e-6 * n)),
        "Twice the noise": ({"noise_codes": 2 * COAXIAL.noise_codes}, None),
    }
    for name, (changes, disturb) in cases.items():
        found = measure(config, COAXIAL.but(**changes), 3e5, disturb=disturb)
        width, areas = peak(found.lone, 661.66, 3)[1], found.areas(COAXIAL.lines, lambda _: 4)
        yield {"Change": name, "FWHM at 662 keV": f"{width:.2f}", "Area errors, %": areas}


def legend(_: Path) -> Rows:
    """The 100 real records of 17 germanium detectors in LEGEND's test file train one design. Each
    record is then changed, and its height compared with that of the whole record.
    """
    recording = open_recording(data_folder() / LEGEND, "all")
    processor, records = Processor.front_end(learned(recording)[0]), recording.codes().astype(int)

    def channels(rows: np.ndarray) -> np.ndarray:
        found = (events for events, _, _ in segments_of_records(processor, rows))
        return np.array([e.channel[0] if e.reasons.tolist() == [0] else np.nan for e in found])

    whole = channels(records)
    tallest = records[np.nanargmax(whole)]
    tail = (tallest - round(tallest[:2000].mean()))[-2000:] // 3  # more leaves no headroom
    cases = {
        "With 450 samples before the pulse": records[:, 2300:],
        "On a third of the tallest pulse's tail": records[:, 1800:3800] + tail,
    }
    for name, changed in cases.items():
        errors = np.abs(channels(changed) - whole) / np.nanmax(whole)
        yield {
            "Records": name,
            "Unflagged": f"{np.isfinite(errors).sum()} of {np.isfinite(whole).sum()}",
            "Median error, % of the tallest": f"{100 * np.nanmedian(errors):.3f}",
            "Largest": f"{100 * np.nanmax(errors):.2f}",
        }


def red_pitaya(work: Path) -> Rows:
    """The self-check of `train gamma --data` on real scintillator records from
    redpitaya-daq (G. Quast and contributors): their own pulses, added up to each rate.
    """
    np.save(path := work / "records.npy", np.load(data_folder() / RED_PITAYA))
    Path(f"{path}.yaml").write_text("sample_rate_hz: 3906250")
    yield from map(dict, check_rows(*learned(open_recording(path, "0"))))


TABLES = {
    "germanium": germanium,
    "scintillators": scintillators,
    "sodium_iodide": sodium_iodide,
    "drift_detector": drift_detector,
    "disturbances": disturbances,
    "legend": legend,
    "red_pitaya": red_pitaya,
}

if __name__ == "__main__":
    publish_tables("gamma-detectors.md", TABLES)
