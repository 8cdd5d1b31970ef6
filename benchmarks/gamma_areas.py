"""Net peak areas and uncertainties from the built-in weights, beside a classical processor."""

import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from doc_tables import publish_tables
from gamma_streams import CONFIG, FRAME, Classical, source, stream
from pulsegate.designs import load_design
from pulsegate.files.inputs import Arrays
from pulsegate.files.recordings import open_recording
from pulsegate.instruments.gamma.config import SPECTRUM_BINS, Config
from pulsegate.instruments.gamma.firmware.emulation import Spectrometer
from pulsegate.instruments.gamma.firmware.frames import flags_in
from pulsegate.instruments.gamma.firmware.processor import Processor
from pulsegate.instruments.gamma.metrics import region
from pulsegate.instruments.gamma.signals.sources import named_spectrum
from pulsegate.instruments.gamma.training.calibration import calibrate
from pulsegate.instruments.gamma.training.lines import Wishes

LINES = {75: 0.08, 219: 0.10, 407: 0.15, 555: 0.01, 721: 0.04, 819: 0.03}
FRAMES_AT = {0.001: 192, 0.01: 64, 0.05: 64, 0.1: 64, 0.2: 96, 0.3: 96}
HALF_WIDTH, WIDE_HALF_WIDTH, WHOLE_HALF_WIDTH = 6, 10, 20
TIME = np.arange(FRAME)

Row = dict[str, object]


@dataclass(frozen=True)
class Run:
    """A row for each frame that the core kept."""

    flags: set[str]  # of the others
    truth: np.ndarray  # the pulses that arrived
    ours: np.ndarray  # the sharpened counts, scaled from the live samples to the frame
    counts: np.ndarray  # and the measured ones
    variance: np.ndarray
    classical: np.ndarray

    def errors(self, weights: np.ndarray) -> list[tuple[float, float]]:
        """Ours and the classical one: the relative error of a net area, and its standard error."""
        true = self.truth @ weights
        gaps = (method @ weights - true for method in (self.ours, self.classical))
        return [(g.mean() / true.mean(), g.std(ddof=1) / true.mean() / len(g) ** 0.5) for g in gaps]


@cache
def processors() -> tuple[Spectrometer, Classical]:
    return Spectrometer(load_design("gamma", lambda _: Config)), Classical()


def measure(
    name: str, spectrum: np.ndarray, frames: int, keys: Callable[[int], Mapping[str, Any]]
) -> Run:
    """`keys` gives `stream` its rate, and any other argument, for each frame."""
    (spectrometer, classical), rng = processors(), np.random.default_rng(zlib.crc32(name.encode()))
    rows, flags = [], set()
    for number in range(frames):
        made = stream(rng, spectrum, **keys(number))
        frame = spectrometer.results(made.codes)
        flags |= set(frame.flags)
        if not frame.flags:
            scale = frame.samples / frame.live_samples
            spectra = scale * np.array([frame.sharpened, frame.counts])
            ours = *spectra, scale**2 * np.asarray(frame.variance)
            rows.append((made.truth, *ours, classical(made.codes)))
    return Run(flags, *np.reshape(rows, (-1, 5, SPECTRUM_BINS)).swapaxes(0, 1))


def steady(rate: float | np.ndarray, **others: Any) -> Callable[[int], Mapping[str, Any]]:
    return lambda _: {"rate": rate, **others}


def around(*centres: int, half_width: int = HALF_WIDTH) -> np.ndarray:
    return np.sum([region(SPECTRUM_BINS, centre, half_width) for centre in centres], axis=0)


def percent(error: tuple[float, float]) -> str:
    return f"{100 * error[0]:+.1f} ± {100 * error[1]:.1f}"


def worst(run: Run, centres: Sequence[int]) -> Row:
    """For the usual region, and for one that holds a line which the disturbance has widened."""
    cells: Row = {}
    for half_width in (HALF_WIDTH, WIDE_HALF_WIDTH):
        by_line = [run.errors(around(c, half_width=half_width)) for c in centres if len(run.truth)]
        for index, name in enumerate(("pulsegate", "Classical")):
            largest = max((e[index] for e in by_line), key=lambda e: abs(e[0]), default=None)
            cells[f"{name}, {2 * half_width + 1} bins"] = percent(largest) if largest else ""
    return cells


def steady_rates(_: Path) -> Iterator[Row]:
    """The built-in `gamma` on the paper's signal, whose rates are in pulses a sample. Errors of net
    areas are in percent, and in brackets are those of a classical pulse processor on the same
    streams. The scatter is that of one frame's areas over what it would be if every pulse were
    counted, as the rms over the lines: ours, what the core's variance states, and the
    classical one.
    """
    for rate, frames in FRAMES_AT.items():
        run = measure(f"steady {rate}", source(LINES), frames, steady(rate))
        measured = replace(run, ours=run.counts)
        for column, chosen, half_width in (
            ("sharpened", run, HALF_WIDTH),
            ("counts", measured, HALF_WIDTH),
            ("counts", measured, WHOLE_HALF_WIDTH),
        ):
            name = f"`{column}`, {2 * half_width + 1} bins"
            yield {"Rate": rate, "Frames": frames, "Areas of": name} | areas(chosen, half_width)


def areas(run: Run, half_width: int) -> Row:
    weights = np.array([around(centre, half_width=half_width) for centre in LINES]).T
    cells: Row = {
        f"Bin {centre}, {share:.0%}": f"{percent(ours)} ({100 * classical[0]:+.1f})"
        for (centre, share), (ours, classical) in zip(
            LINES.items(), map(run.errors, weights.T), strict=True
        )
    }
    poisson = (run.truth @ weights**2).mean(axis=0)
    variances = (
        (run.ours @ weights).var(axis=0, ddof=1),
        (run.variance @ weights**2).mean(axis=0),
        (run.classical @ weights).var(axis=0, ddof=1),
    )
    scatters = (f"{np.sqrt(np.mean(variance / poisson)):.2f}" for variance in variances)
    return cells | {"Scatter": ", ".join(scatters)}


def with_filters(_: Path) -> Iterator[Row]:
    """The same signal and lines through the design of `train --front-end filters`, 8 frames at each
    rate. This is why short pulses have an energy filter and corrections of their own.
    """
    rng, spectrum = np.random.default_rng(0), source(LINES)
    low = np.concatenate([stream(rng, spectrum, 0.001).codes for _ in range(2)])
    recording = open_recording(Arrays({"codes": low}))
    config = calibrate(CONFIG, [recording], Wishes((75, 219, 407)), "filters").config
    processor, edges = Processor.front_end(config), config.kev(np.arange(config.channels + 1))

    def in_bins(counts: np.ndarray) -> np.ndarray:
        below = np.interp(np.arange(SPECTRUM_BINS + 1) - 0.5, edges, np.append(0, counts.cumsum()))
        return np.diff(below)

    for rate in 0.01, 0.05, 0.1, 0.2:
        made = [stream(rng, spectrum, rate) for _ in range(8)]
        frames = list(processor.evidence(part.codes for part in made))
        counts, truth = sum(in_bins(f.sums.counts()) for f in frames), sum(p.truth for p in made)
        errors = {centre: around(centre) @ counts / (around(centre) @ truth) for centre in LINES}
        yield {
            "Rate": rate,
            **{f"Bin {centre}": f"{100 * (ratio - 1):+.1f}" for centre, ratio in errors.items()},
            "Flags": ", ".join(sorted({flag for f in frames for flag in flags_in(f.counters)})),
        }


def weak_lines(_: Path) -> list[Row]:
    """Errors of net areas in `sharpened`, in percent. The first lines stand on a continuum with 9%
    of the counts, above two strong lines.
    """

    def row(name: str, rate: float, run: Run, weights: np.ndarray) -> Row:
        ours, classical = map(percent, run.errors(weights))
        frames = len(run.truth)
        return {
            "Line": name,
            "Rate": rate,
            "Frames": frames,
            "pulsegate": ours,
            "Classical": classical,
        }

    weak = {230 + 26 * k: 1e-4 if k % 3 else 1e-3 for k in range(30)}
    rows, spectrum = [], source({41: 0.5, 67: 0.4} | weak, top=SPECTRUM_BINS)
    for rate in (0.05, 0.2):
        run = measure(f"weak {rate}", spectrum, 64, steady(rate))
        for share in (1e-3, 1e-4):
            centres = [centre for centre in weak if weak[centre] == share]
            rows.append(row(f"{share:.2%}, mean of {len(centres)}", rate, run, around(*centres)))

    close = {300: 0.4, 600: 0.003, 450: 0.05, 456: 0.005, 674: 0.005, 680: 0.05}
    run = measure("close", source(close), 64, steady(0.2))
    rows.append(row("0.3%, on the sum peak of a 40% line", 0.2, run, around(600)))
    for side, centre, middle in (("above", 456, 453), ("below", 674, 677)):
        # Its five bins, less the background from both sides of the pair.
        pair = region(SPECTRUM_BINS, middle, HALF_WIDTH + 3)
        weights = (np.abs(np.arange(SPECTRUM_BINS) - centre) <= 2) + pair.clip(max=0) * 5 / 19
        rows.append(row(f"0.5%, six bins {side} a 5% line", 0.2, run, weights))
    return rows


def disturbances(_: Path) -> list[Row]:
    """The worst error in percent of the lines with 3% of the counts or more, in `sharpened` and at
    rate 0.1 unless stated. The first three rows are Co-60 and Am-241.
    """
    strong = [centre for centre, share in LINES.items() if share > 0.02]
    lines, cobalt = (
        (source(LINES), strong),
        (named_spectrum("Co-60+Am-241", CONFIG), [36, 721, 819]),
    )
    thorium = source({centre: 0.75 * share for centre, share in LINES.items()} | {1607: 0.25})
    mean_codes = 0.1 * CONFIG.adc.codes_per_unit * lines[0] @ np.arange(len(lines[0]))

    def beam(on: int, period: int) -> Callable[[int], Mapping[str, Any]]:
        return steady(np.where(TIME % period < on, 0.3, 0.0))

    cases = {
        **{
            f"Decay time {d} for 3.0": (cobalt, steady(0.1, decay_samples=d))
            for d in (2.7, 3.1, 3.3)
        },
        **{f"Decay time {d}, rate 0.3": (lines, steady(0.3, decay_samples=d)) for d in (2.7, 3.3)},
        "Baseline off by the noise's sigma": (lines, steady(0.1, baseline=3.2)),
        "Baseline steps by 40 codes": (lines, lambda n: {"rate": 0.1, "baseline": 40 * (n > 0)}),
        f"AC coupling: {-mean_codes:.0f} codes": (lines, steady(0.1, baseline=-mean_codes)),
        "50 Hz hum of ten times the noise": (
            lines,
            steady(0.1, baseline=32 * np.sin(2 * np.pi * 50 * CONFIG.sample_period_s * TIME)),
        ),
        "Twice the noise": (lines, steady(0.1, noise_units=0.2)),
        "A quarter of the pulses above full scale": ((thorium, strong), steady(0.1)),
        "Half a frame at 0.02, half at 0.28": (
            lines,
            steady(np.where(TIME < FRAME / 2, 0.02, 0.28)),
        ),
        "Beam at 0.3, on for 2 ms in 8": (lines, beam(20_000, 80_000)),
        "Beam at 0.3, on for 0.5 ms in 1": (lines, beam(5000, 10_000)),
        "Beam at 0.3, on for 0.1 ms in 0.4": (lines, beam(1000, 4000)),
    }
    rows: list[Row] = []
    for name, ((spectrum, centres), keys) in cases.items():
        run = measure(name, spectrum, 64 if name.startswith("Beam") else 16, keys)
        kept = " ".join([str(len(run.truth)), *(f"(`{flag}`)" for flag in sorted(run.flags))])
        rows.append({"Stream": name, "Frames kept": kept} | worst(run, centres))
    return rows


TABLES = {
    "steady_rates": steady_rates,
    "with_filters": with_filters,
    "weak_lines": weak_lines,
    "disturbances": disturbances,
}

if __name__ == "__main__":
    publish_tables("gamma-areas.md", TABLES)
