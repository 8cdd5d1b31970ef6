"""An array at high rates: photons measured, true intensities, drift, size, RTL and speed.

PULSEGATE_DATA=FOLDER python benchmarks/tes_array.py [TABLE...]
"""

import os
import shutil
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import yaml

import pulsegate
import tes_busy_streams as busy
from commands import repeated
from doc_tables import publish_tables
from pulsegate import dispatch
from pulsegate.firmware.parts import part_resources
from pulsegate.flows.harness import Harness
from pulsegate.instruments.tes.config import Generator
from pulsegate.instruments.tes.firmware.core import MOST_ON_DEFAULT_PART, array_core
from pulsegate.instruments.tes.grades import NO_ROOM
from pulsegate.instruments.tes.signals.simulator import Detector, Simulated
from pulsegate.instruments.tes.verification.benches import array_trial
from pulsegate.tools.yosys import measure_area
from tes_common import DETECTORS, FWHM_PER_SIGMA, core_fwhm, recordings, tes_design
from tes_stream_baselines import Baselines

Row = dict[str, object]

RATES, PHOTONS = (0.3, 1), 5000  # in each stream
CHANNELS, DISTINCT = 240, 16


def detectors(work: Path) -> Iterator[tuple[str, busy.Source, Path]]:
    sources: dict[str, busy.Source] = {n: busy.Recorded(own) for n, own in recordings().items()}
    for name, source in (sources | {"electrothermal": busy.Electrothermal()}).items():
        (work / name).mkdir()
        yield name, source, busy.trained(source, work / name)


def photons(work: Path) -> Iterator[Row]:
    """Five lines from 2.7 to 8 keV, at random times. A recording's mean pulse is added to noise
    with the spectrum of its noise run; the electrothermal detector's pulses do not add linearly.
    Each design is trained and calibrated on 4,000 records of a quiet run, and the method was tuned
    on regress_chan3 and the electrothermal detector.

    "Right" is the share of 10,000 photons that get an energy within three of the firmware's quiet
    FWHMs of the truth, and "wrong" the share of the energies given that are further off. The
    firmware gives only its good ones. FWHMs are in eV, from the quartiles of the right ones. The
    baselines are in floating point, and are told every photon's time and its line's mean pulse.
    """
    for name, source, designs in detectors(work):
        baselines = Baselines(source)
        methods: dict[str, list[Callable[[busy.Busy], np.ndarray]]] = {
            "firmware": [lambda stream, own=designs: busy.Outcome.of(own, stream).error_ev],  # type: ignore[misc]
            "graded filters": [partial(baselines.graded, clear=clear) for clear in (2, 3, 6)],
            "earlier pulses taken away": [baselines.subtracted],
            "multi-pulse fit": [baselines.multi_pulse],
        }
        quiet = busy.stream(source, busy.QUIET, 600, 3)
        streams = {r: [busy.stream(source, r, PHOTONS, seed) for seed in (4, 5)] for r in RATES}
        reach = 0.0
        for method, variants in methods.items():
            width = core_fwhm(_given(variants[-1](quiet)))
            reach = reach or 3 * width
            row: Row = {"Detector": name, "Method": method, "Quiet FWHM": f"{width:.1f}"}
            for rate, each in streams.items():
                tried = [_given(np.concatenate([*map(own, each)])) for own in variants]
                errors = max(tried, key=lambda own: np.sum(np.abs(own) < reach))
                right = errors[np.abs(errors) < reach]
                row[f"Right at {rate}"] = f"{len(right) / (len(each) * PHOTONS):.1%}"
                row[f"Wrong at {rate}"] = f"{1 - len(right) / len(errors):.1%}"
                row[f"FWHM at {rate}"] = f"{core_fwhm(right):.1f}"
            yield row


def intensities(work: Path) -> Iterator[Row]:
    """The same detectors, with 100,000 photons at 1 pulse a record length and 30,000 at 0.3. Each
    line's good counts within 1% of its energy are divided by `efficiency`, and set against the
    photons that it had. The counting error is that of the weakest line. The last column is the most
    by which any line's median at any grade differs from its median at grade 0.
    """
    for name, source, designs in detectors(work):
        for rate, count in zip(RATES, (3, 10), strict=True):
            streams = (busy.stream(source, rate, 10_000, 10 + seed) for seed in range(count))
            sizes, each = zip(
                *((s.sizes, busy.Outcome.of(designs, s)) for s in streams), strict=True
            )
            true = np.unique_counts(np.concatenate(sizes)).counts
            errors = sum(own.intensities() for own in each) / true - 1
            efficiency = np.mean([own.channel["efficiency"] for own in each])
            yield {
                "Detector": name,
                "Rate": rate,
                "`efficiency`": f"{efficiency:.3f}",
                "Error of each line (%)": ", ".join(f"{100 * own:+.1f}" for own in errors),
                "Counting error (%)": f"{100 * np.sqrt((1 / efficiency - 1) / true.min()):.1f}",
                "Shift with grade (eV)": f"{_greatest_shift(each):.1f}",
            }


def _greatest_shift(each: tuple[busy.Outcome, ...]) -> float:
    given = [(own.size, own.columns["grade"], own.error_ev) for own in each]
    size, grade, error = np.concatenate(given, axis=1)
    groups = [
        [_given(error[(size == s) & (grade == g)]) for g in range(NO_ROOM)] for s in busy.LINES
    ]
    return max(
        abs(np.median(own) - np.median(line[0])) for line in groups for own in line if len(own)
    )


def _given(errors: np.ndarray) -> np.ndarray:
    return errors[~np.isnan(errors)]


def drift(work: Path) -> Iterator[Row]:
    """Generated detectors, trained with `--line TiKa MnKa CuKa` on 4,000 records through which the
    bath warms. The FWHM, in eV, is 2.355 times the rms error of 4,000 other Mn K-alpha records'
    good energies. "Uncorrected" puts the drifting run's heights on the steady run's scale.
    """

    def records(seed: int, **keys: object) -> Simulated:
        return Detector(Generator.model_validate(keys)).records(4000, np.random.default_rng(seed))

    def measured(made: Simulated) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        columns = pulsegate.run(work / "design", made.codes)["columns"]
        good = columns["good"]
        return columns["height"][good], columns["energy_ev"][good], made.energy_ev[good]

    for (name, keys), seen in product(DETECTORS.items(), (0.002, 0.005)):
        codes = records(1, **keys, bath_drift=seen).codes
        pulsegate.train("tes", codes, out=work / "design", line=["TiKa", "MnKa", "CuKa"])
        line = {**keys, "source": "mn-kalpha", "fault_fraction": 0}
        steady, drifting = (measured(records(2, **line, bath_drift=own)) for own in (0, 0.005))
        plain = np.polyval(np.polyfit(*steady[:2], 1), drifting[0])
        errors = steady[1] - steady[2], drifting[1] - drifting[2], plain - drifting[2]
        widths = [FWHM_PER_SIGMA * own.std() for own in errors]
        yield {
            "Detector": name,
            "Drift in training": f"{seen:.1%}",
            "Steady": f"{widths[0]:.2f}",
            "With a drift of 0.5%": f"{widths[1]:.2f} ({widths[1] / widths[0] - 1:+.0%})",
            "Uncorrected": f"{widths[2]:.1f}",
            "Kept": f"{len(plain) / 4000:.1%}",
        }


def size(work: Path) -> Iterator[Row]:
    """By Yosys, which has delays only for 7-series parts. No vendor tool has placed these cores."""
    for design in (
        tes_design("tes-array"),
        tes_design("tes", array={"channels": MOST_ON_DEFAULT_PART}),
    ):
        part = design.config.target.part
        area, there = measure_area(array_core(design)), part_resources(part)
        row: Row = {"Channels": design.config.array.channels, "Part": part}
        for name in ("lut", "dsp", "bram36", "uram"):
            row[name.upper()] = f"{area.resources.get(name, 0):,g} of {there.get(name, 0):,}"
        yield row | {"Logic delay (ns)": area.logic_delay_ns or ""}


def rtl(work: Path) -> Iterator[Row]:
    """240 channels in Verilator, which take turns among 16 generated detectors that differ by up to
    30% in gain, rise, decay and noise. An ADC that cannot wait gives a sample a clock. Each
    scenario fails at a stall, a difference from the emulator or a loss that is not counted; only
    the last stalls, by design. The pulses at random times come at 1 a record length.
    """
    config, data, designs = (
        _config(work, generator={"channel_spread": 0.3}),
        work / "data",
        work / "d",
    )
    for number in range(DISTINCT):
        pulsegate.generate(config, out=data / f"run_chan{number}.ljh", records=1000, seed=number)
    pulsegate.train(config, data, out=designs, jobs=1)
    for number in range(DISTINCT, CHANNELS):
        like, name = f"run_chan{number % DISTINCT}", f"run_chan{number}"
        shutil.copytree(designs / like, designs / name)
        os.link(data / f"{like}.ljh", data / f"{name}.ljh")
    trial = array_trial(dispatch.design_for("sim", designs), [data], None, 3)
    with Harness(trial.core) as core:
        before = core.driver.counters()
        for scenario in (trial.weights_load, *trial.scenarios()):
            scenario(core)
            now = core.driver.counters()
            counts, before = {name: now[name] - before[name] for name in now}, now
            yield {
                "Scenario": scenario.__name__.replace("_", " "),
                "Samples": f"{counts['samples_taken']:,}",
                "Results": f"{counts['results_sent']:,}",
                "Dropped and counted": counts["results_dropped"],
                "Loads taken": counts["loads_accepted"],
                "Refused": counts["loads_refused"],
            }


def speed(work: Path) -> Iterator[Row]:
    """`run tes-array` to a CSV file, on 2 GB in the page cache, with a warm cache and all cores."""
    small, large, out = work / "small.npy", work / "large.npy", work / "tags.csv"
    for rate in (0.1, 1):
        config = _config(
            work, weights="tes", array={"channels": CHANNELS}, generator={"pulses_per_record": rate}
        )
        pulsegate.generate(config, out=small, frames=50_000)
        pulsegate.run("tes-array", small, out=out)
        samples = repeated(small, large, 2e9)
        wall, cpu = time.perf_counter(), time.process_time()
        results = pulsegate.run("tes-array", large, out=out)["records"]
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        yield {
            "Pulses a record length": rate,
            "Results": f"{results:,}",
            "MS/s": f"{samples / wall / 1e6:.0f}",
            "Cores in use": f"{cpu / wall:.1f}",
            "MS a CPU second": f"{samples / cpu / 1e6:.0f}",
        }


def _config(work: Path, **keys: object) -> Path:
    (work / "array.yaml").write_text(yaml.safe_dump({"instrument": "tes", **keys}))
    return work / "array.yaml"


TABLES = {
    "photons": photons,
    "intensities": intensities,
    "drift": drift,
    "size": size,
    "rtl": rtl,
    "speed": speed,
}

if __name__ == "__main__":
    publish_tables("tes-array.md", TABLES)
