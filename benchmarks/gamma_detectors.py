"""Detectors with real defects through `train --data`, and then at high rates.

usage: gamma_detectors.py [TABLE...]

$PULSEGATE_DATA holds waveforms/legend-testdata and waveforms/redpitaya-daq.
"""

import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import curve_fit

import pulsegate
from doc_tables import ROOT, publish_tables
from fixed_trapezoids import trapezoids
from pulsegate.files.recordings import open_recording
from pulsegate.instruments import open_design
from pulsegate.instruments.gamma.training.check_report import check_rows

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

Rows = Iterator[dict[str, object]]


def trained(name: str, detector: Detector, cps: float, **options: Any) -> Any:
    """`train gamma --data` on a low-rate stream, with no edits. The folder is kept between runs."""
    folder, stream = WORK / f"gamma-{name.replace(' ', '-')}", WORK / "low-rate.npy"
    if not (folder / "trained.json").exists():
        WORK.mkdir(parents=True, exist_ok=True)
        np.save(stream, detector.record(cps, 40_000_000, seed=100).codes)
        Path(f"{stream}.yaml").write_text(f"sample_rate_hz: {1e9 / detector.sample_ns}")
        started = sum(os.times()[:4])
        lines = [kev for kev, share in detector.lines.items() if share > 0.05]
        pulsegate.train("gamma", data=stream, line=lines, out=folder, **options)
        print(f"{name}: trained in {sum(os.times()[:4]) - started:.0f} CPU seconds", flush=True)
        stream.unlink()
    return open_design(folder)


def briefly_trained(name: str, detector: Detector, cps: float) -> Any:
    """The tables are of the classical spectrum, so the network's training is cut short."""
    return trained(name, detector, cps, frames=16, steps=2)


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
    design: Any,
    detector: Detector,
    cps: float,
    pieces: int = 1,
    beside_trapezoids: bool = False,
    disturb: Callable[[np.ndarray], np.ndarray] | None = None,
) -> Measurement:
    config, edges = design.config, design.config.edges_kev
    counts, variance, truth = np.zeros((3, config.channels))
    kev = (edges[1:] + edges[:-1]) / 2
    found = Measurement(kev, counts, variance, truth, np.zeros(0), 0, set(), {})
    for seed in range(pieces):
        signal = detector.record(cps, SAMPLES, seed)
        codes = (
            signal.codes + np.rint(disturb(np.arange(SAMPLES))).astype(int)
            if disturb
            else signal.codes
        )
        ran = pulsegate.run(
            design.folder, codes, frame_samples=FRAME, force=True, method="classical"
        )
        frames, events = ran["frame_columns"], ran["event_columns"]
        counts, sigma = (
            ran["columns"][key].reshape(-1, config.channels)[1:] for key in ("counts", "sigma")
        )
        live = frames["live_time_s"][1:].sum() / frames["real_time_s"][1:].sum()
        kept = (events["flags"] == 0) & (events["sample"] >= FRAME)
        found.counts += counts.sum(axis=0)
        found.variance += (sigma**2).sum(axis=0)
        found.truth += live * np.histogram(signal.kev[signal.times >= FRAME], edges)[0]
        found.lone = np.append(found.lone, events["energy_kev"][kept])
        found.pulses += int((signal.times >= FRAME).sum())
        found.flags |= {flag for flag, at in ran["flagged_frames"].items() if at != [0]}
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


def germanium(_: Path) -> Rows:
    """`train gamma --data` on 0.4 s at 10 kcps, then `run` on 0.44 to 0.88 s of new samples. The
    simulator shares no code with pulsegate's. The preamplifier decays in 60 us, with 2.7% of each
    step in 9 us. Lines are at 122, 344, 662 and 1332 keV. In brackets are floating-point trapezoids
    that know the true response and every pulse's time: the FWHM in keV of the sharpest that keeps a
    tenth of the pulses, and the pulses kept by the fastest that is as sharp as the core at 662 keV.
    """
    design = trained("germanium", COAXIAL, 1e4)
    for cps, pieces in (1e5, 4), (5e5, 2):
        found = measure(design, COAXIAL, cps, pieces, beside_trapezoids=True)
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


def scintillators(_: Path) -> Rows:
    """Each design is run for 0.44 s at the rate that `train` stated for it. NaI has components of
    250 ns and 1.2 us, CsI of 750 ns and 3 us, and both have afterglow. Lines are at 122, 662 and
    1332 keV. The spectrum is the classical one.
    """
    for crystal in "NaI", "CsI":
        for readout in "photomultiplier", "SiPM", "preamplifier", "shaping amplifier":
            yield scintillator_row(crystal, readout)


def scintillator_row(crystal: str, readout: str) -> dict[str, object]:
    detector = scintillator(crystal, readout)
    design = briefly_trained(f"{crystal} {readout}", detector, 1e4 if crystal == "NaI" else 4e3)
    check = design.learned["self_check"]
    found = measure(design, detector, check["highest_rate_cps"], pieces=2)
    return {
        "Detector": f"{crystal}, {readout}",
        "Sections": len(design.config.filters.sections),
        "Threshold, keV": f"{check['threshold_kev']:.0f}",
        "Stated rate, kcps": f"{check['highest_rate_cps'] / 1000:,.0f}",
        "Pulses kept": f"{len(found.lone) / found.pulses:.0%}",
        "FWHM at 662 keV": f"{peak(found.lone, 661.66, 110)[1]:.0f}",
        "Area errors, %": found.areas(detector.lines, lambda kev: 3.2 * np.sqrt(kev)),
    }


def drift_detector(_: Path) -> Rows:
    """A silicon drift detector on a reset preamplifier, at 80 MS/s. The lowest line is at ten times
    the FWHM of the best trapezoid's noise. The spectrum is the classical one.
    """
    design = briefly_trained("drift", DRIFT_DETECTOR, 2e4)
    signal = DRIFT_DETECTOR.but(lines={0.3: 1}, quanta_per_kev=1e9)
    noise = min(
        peak(kev, 0.3, 0.1)[1]
        for rise, kev in trapezoids(signal, signal.record(2e4, 4_000_000), 0)
        if rise > 30
    )
    soft = round(10 * noise, 3)
    detector = DRIFT_DETECTOR.but(lines={soft: 0.05, **DRIFT_DETECTOR.lines})
    for cps, pieces in (1e5, 2), (5e5, 1), (1e6, 1):
        found = measure(design, detector, cps, pieces)
        shift, fwhm = peak(found.lone, 5.899, 0.25)
        areas = found.areas(DRIFT_DETECTOR.lines, lambda kev: 0.06 + 0.035 * kev)
        near = np.abs(found.kev - soft) < 3 * noise  # a side band would reach under the threshold
        yield {
            "Rate": f"{cps / 1000:,.0f} kcps",
            "Mn's shift, eV": f"{1000 * shift:+.1f}",
            "Its FWHM, eV": f"{1000 * fwhm:.0f}",
            f"Counted at {1000 * soft:.0f} eV": f"{found.counts @ near / (found.truth @ near):.0%}",
            "Area errors at 525, 1,740 and 5,899 eV, %": areas,
        }


def disturbances(_: Path) -> Rows:
    """The germanium design at 300 kcps for 0.22 s, on a detector that has changed."""
    design, [(share, decay), second] = trained("germanium", COAXIAL, 1e4), COAXIAL.tails
    cases: dict[str, tuple[dict[str, Any], Any]] = {
        "None": ({}, None),
        "Decay time 10% shorter": ({"tails": ((share, 0.9 * decay), second)}, None),
        "Baseline steps by 200 codes": ({}, lambda n: 200 * (n > SAMPLES // 2)),
        "50 Hz hum of 20 codes": ({}, lambda n: 20 * np.sin(np.pi * 1e-6 * n)),
        "Twice the noise": ({"noise_codes": 2 * COAXIAL.noise_codes}, None),
    }
    for name, (changes, disturb) in cases.items():
        found = measure(design, COAXIAL.but(**changes), 3e5, disturb=disturb)
        width, areas = peak(found.lone, 661.66, 3)[1], found.areas(COAXIAL.lines, lambda _: 4)
        yield {"Change": name, "FWHM at 662 keV": f"{width:.2f}", "Area errors, %": areas}


def legend(_: Path) -> Rows:
    """The 100 real records of 17 germanium detectors in LEGEND's test file train one design. Each
    record is then changed, and its height compared with that of the whole record.
    """
    path, folder = Path(os.environ["PULSEGATE_DATA"]) / LEGEND, WORK / "gamma-legend"
    if not (folder / "trained.json").exists():
        pulsegate.train("gamma", data=path, channel="all", out=folder, frames=16, steps=2)
    records = open_recording(path, "all").codes().astype(int)

    def channels(rows: np.ndarray) -> np.ndarray:
        events, found = pulsegate.run(folder, rows)["event_columns"], np.full(len(rows), np.nan)
        lone = (events["flags"] == 0) & (np.bincount(events["record"])[events["record"]] == 1)
        found[events["record"][lone]] = events["channel"][lone]
        return found

    whole = channels(records)
    tallest = records[np.nanargmax(whole)]
    tail = (tallest - round(tallest[:2000].mean()))[-2000:]
    cases = {
        "With 300 samples before the pulse": records[:, 2450:],
        "On the tallest pulse's tail": records[:, 1800:3800] + tail,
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
    """The self-check of `train gamma-redpitaya --data` on real scintillator records from
    redpitaya-daq (G. Quast and contributors): their own pulses, added up to each rate.
    """
    np.save(path := work / "records.npy", np.load(Path(os.environ["PULSEGATE_DATA"]) / RED_PITAYA))
    Path(f"{path}.yaml").write_text("sample_rate_hz: 3906250")
    out = work / "design"
    check = pulsegate.train("gamma-redpitaya", data=path, channel="0", out=out, frames=16, steps=2)
    yield from map(dict, check_rows(open_design(out).config, check))


TABLES = {
    "germanium": germanium,
    "scintillators": scintillators,
    "drift_detector": drift_detector,
    "disturbances": disturbances,
    "legend": legend,
    "red_pitaya": red_pitaya,
}

if __name__ == "__main__":
    publish_tables("gamma-detectors.md", TABLES)
