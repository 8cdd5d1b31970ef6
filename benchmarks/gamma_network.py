"""The U-Net beside the classical correction, and whether `sigma` is right."""

import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

import gamma_streams
from doc_tables import ROOT, publish_tables
from gamma_weights import IODIDE, learn
from pulsegate.designs import Design
from pulsegate.instruments import open_design
from pulsegate.instruments.gamma.commands.running import frame_spectrum
from pulsegate.instruments.gamma.config import Config
from pulsegate.instruments.gamma.firmware.emulation import Spectrometer
from pulsegate.instruments.gamma.reference.spectrum import blurred
from pulsegate.instruments.gamma.training.trials import line_widths, lowest_share

sys.path.insert(0, str(ROOT / "tests"))
from support.detectors import DRIFT_DETECTOR, LANTHANUM_BROMIDE, net_region
from support.known_spectra import Source, measure, misplaced, pulls

PAGE = "gamma-network.md"
GAMMAS = {
    "Cs-137": Source({32: 0.08, 661.7: 0.35}, 20, 480, 1200),
    "Eu-152": Source(
        {40: 0.2, 122: 0.15, 245: 0.03, 344: 0.08, 779: 0.02, 1408: 0.01}, 20, 1200, 270
    ),
    "one line": Source({511: 0.9}, 20, 340, 600),
}
X_RAYS = {
    "Mn": Source({0.525: 0.03, 1.04: 0.04, 1.49: 0.05, 5.899: 0.72, 6.49: 0.1}, 0.2, 6.4, 30),
    "steel": Source({5.41: 0.18, 5.95: 0.03, 6.4: 0.55, 7.06: 0.08, 7.48: 0.06}, 0.2, 15, 12),
    "light elements": Source({0.525: 0.3, 1.04: 0.2, 1.74: 0.2, 5.9: 0.08}, 0.2, 8, 1),
}
MIXED = Source({122.06: 0.15, 344.28: 0.1, 661.66: 0.2, 1332.49: 0.1}, 30, 1100, 400)
RATE_SHARES = (0.3, 0.55, 0.8, 1)  # of the highest that the design states
FRAMES = 12

Row = dict[str, object]


@cache
def built_in(name: str) -> Design[Any]:
    return open_design(name)


def compared(design: Design[Any], detector: Any, sources: dict[str, Source]) -> Iterator[Row]:
    config = design.config
    for share in RATE_SHARES:
        cps = float(f"{share * config.filters.highest_rate / config.sample_period_s:.2g}")
        row: Row = {"Mcps": cps / 1e6}
        for name, source in sources.items():
            found = measure(design, detector, source, cps, FRAMES)
            shares = (
                misplaced(config, found.total(method).counts, found.arrived)
                for method in ("classical", "network")
            )
            row[name] = " / ".join(f"{100 * share:.1f}" for share in shares)
        yield row


def sdd(_: Path) -> Iterator[Row]:
    """Counts misplaced in percent, classical / network: the errors of the spectrum, blurred by 1.2
    line widths and added without their signs, from twice the threshold up. The truth is the pulses
    that arrived, with the errors that the energy filter makes on those that were alone. Each entry
    is 12 frames through the whole core, and 0.4 to 1.4 points of it are counting noise.
    The design is `gamma-sdd`, and the signal is from tests/support/detectors.py, which shares no
    code with the simulator that training adds pulses up in.
    """
    return compared(built_in("gamma-sdd"), DRIFT_DETECTOR, X_RAYS)


def nai(_: Path) -> Iterator[Row]:
    """Likewise for `gamma-nai`. The training's settings were chosen on these two detectors."""
    return compared(built_in("gamma-nai"), IODIDE, GAMMAS)


def labr3(scratch: Path) -> Iterator[Row]:
    """Likewise for a design that `train gamma --data` makes of 4,700 pulses of LaBr3 at 500 MS/s.
    Nothing was tuned on this detector.
    """
    design = open_design(learn(LANTHANUM_BROMIDE, 4e5, 6_000_000, 3072, scratch))
    return compared(design, LANTHANUM_BROMIDE, GAMMAS)


def area_row(design: Design[Config], found: Any, kev: float, unit: float | None = None) -> Row:
    """Each method's error of a net area, in percent of `unit` or else of the true area."""
    config = design.config
    top = float(config.kev(np.array(config.channels)))
    reach = 1.2 * top * float(line_widths(config, np.array(kev / top)))
    region = net_region(config.kev(np.arange(config.channels) + 0.5), kev, reach)
    unit = unit or region @ found.arrived
    row: Row = {}
    for method in "classical", "network":
        total = found.total(method)
        error, sigma = region @ (total.counts - found.arrived), np.sqrt(region**2 @ total.variance)
        row[method.capitalize()] = f"{100 * error / unit:+.2f} ± {100 * sigma / unit:.2f}"
    return row


def ghosts(_: Path) -> Iterator[Row]:
    """Net areas left at the sum peaks of the Mn source, in percent of the 5.9 keV line, ± their
    counting noise. `gamma-sdd` at 2 Mcps, 32 frames.
    """
    design = built_in("gamma-sdd")
    found = measure(design, DRIFT_DETECTOR, X_RAYS["Mn"], 2e6, 32)
    strongest = found.arrived[np.abs(design.config.edges_kev[1:] - 5.9) < 0.2].sum()
    for kev in 6.94, 7.39, 11.8, 12.39, 17.7:
        yield {"keV": kev, **area_row(design, found, kev, strongest)}


def weak_lines(_: Path) -> Iterator[Row]:
    """Errors in percent of the net areas of lines with 0.5% of the pulses, ± their counting noise,
    in 96 frames. The strongest line has 40% of the pulses.
    """
    for name, detector, cps, (main, neighbour), places, continuum in (
        ("gamma-sdd", DRIFT_DETECTOR, 1e6, (5.9, 3.0), (4.4, 3.35, 11.8), (0.2, 2.5, 3)),
        ("gamma-nai", IODIDE, 6e5, (662, 1700), (950, 1950, 1324), (20, 480, 1200)),
    ):
        source = Source({main: 0.4, neighbour: 0.05, **dict.fromkeys(places, 0.005)}, *continuum)
        found = measure(built_in(name), detector, source, cps, 96)
        for kev, place in zip(
            places, ("alone", "beside a 5% line", "on the sum peak"), strict=True
        ):
            line = {"Design": f"`{name}`", "Mcps": cps / 1e6, "Line": f"{kev} keV, {place}"}
            yield line | area_row(built_in(name), found, kev)


def sigma(_: Path) -> Iterator[Row]:
    """Pulls in the designs with the U-Net, against the source's mean spectrum as the energy filter
    blurs it. Regions are 1, 4, 16, ... channels wide, start at every channel from twice the
    threshold up, and have at least 30 counted pulses. A frame has 2,048,000 samples. An entry is
    the rms over all widths, the range of each width's own, and the largest pull. `gamma-labr3` is
    given its own simulator's signal, and the others that of the independent one.
    """
    yield from pulls_at("gamma-sdd", DRIFT_DETECTOR, X_RAYS["steel"])
    yield from pulls_at("gamma-nai", IODIDE, GAMMAS["Eu-152"])
    yield from pulls_at("gamma-labr3", None, MIXED)


def sigma_classical(_: Path) -> Iterator[Row]:
    """Likewise where `counts` owe nothing to a network. The first two designs state no highest
    rate, and are given their own simulator's signal.
    """
    yield from pulls_at("gamma-hpge", None, MIXED, 5e5)
    yield from pulls_at("gamma-redpitaya", None, MIXED, 2e5)
    design, rng = built_in("gamma"), np.random.default_rng(0)
    spectrometer = Spectrometer(design)
    source = gamma_streams.source({75: 0.08, 219: 0.1, 407: 0.15, 555: 0.01, 721: 0.04, 819: 0.03})
    for rate in 0.01, 0.1, 0.3:
        frames = [
            spectrometer.frame(gamma_streams.stream(rng, source, rate).codes) for _ in range(64)
        ]
        response = np.sum([frame.analysed.response for frame in frames if frame.analysed], axis=0)
        expected = 1e7 * rate * blurred(source[:1024], response, spectrometer.tuning)
        spectra = [frame_spectrum(frame, design, 1e-7, False) for frame in frames]
        yield pull_row("gamma", 1e7 * rate, spectra, expected, 16)


def pulls_at(name: str, detector: Any, source: Source, highest: float = 0) -> Iterator[Row]:
    config = built_in(name).config
    highest, method = (
        highest or config.filters.highest_rate / config.sample_period_s,
        config.filters.method,
    )
    for cps in highest / 4, highest:
        found = measure(
            built_in(name), detector, source, cps, 64, [method], draws=10**7, samples=2_048_000
        )
        first = round(lowest_share(config) * config.channels)
        yield pull_row(name, cps, found.spectra[method], found.expected, first)


def pull_row(name: str, cps: float, frames: list, expected: np.ndarray, first: int) -> Row:
    row: Row = {"Design": f"`{name}`", "Mcps": f"{cps / 1e6:.2g}"}
    for heading, spectra in ("1 frame", frames[:8]), ("64 frames", [sum(frames[1:], frames[0])]):
        found = [pulls(spectrum, expected * spectrum.live_time_s, first) for spectrum in spectra]
        by_width = [np.concatenate([f[width] for f in found]) for width in found[0]]
        squares = [np.mean(x**2) for x in by_width if len(x)]
        low, high, worst = *np.sqrt([min(squares), max(squares)]), np.abs(np.hstack(by_width)).max()
        row[heading] = f"{np.sqrt(np.mean(squares)):.2f} ({low:.2f} to {high:.2f}), {worst:.1f}"
    return row


TABLES = {
    "sdd": sdd,
    "nai": nai,
    "labr3": labr3,
    "ghosts": ghosts,
    "weak_lines": weak_lines,
    "sigma": sigma,
    "sigma_classical": sigma_classical,
}

if __name__ == "__main__":
    publish_tables(PAGE, TABLES)
