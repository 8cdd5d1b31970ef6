"""X-ray lines: their energies by name, and their place and width in a spectrum."""

import re
from dataclasses import dataclass

import numpy as np

from pulsegate.errors import PulsegateError

from .energy import Calibration, Line

FWHM_PER_SIGMA = 2.3548
FEWEST_IN_A_LINE = 15

_COMPONENTS = {"ka": ("KL3", "KL2"), "kb": ("KM3",), "la": ("L3M5", "L3M4"), "lb": ("L2M4",)}
_NAME = re.compile(r"([a-z]{1,2})[ _-]?([kl])[ _-]?(a|b)(?:lpha|eta)?", re.IGNORECASE)
_ENERGY = re.compile(r"(\d+\.?\d*|\.\d+) ?(ev|kev)?", re.IGNORECASE)
_MOST_KEV = 250  # no TES reaches further, so a larger bare number is in eV
_ROUNDS = 60


def named_line(given: str | float) -> Line:
    """Such as MnKa, 5.9, 5.9keV or 5898.75eV."""
    text = given.strip() if isinstance(given, str) else np.format_float_positional(given, trim="-")
    if (found := _ENERGY.fullmatch(text)) and (value := float(found[1])):
        in_kev = found[2].lower() == "kev" if found[2] else value < _MOST_KEV
        energy_ev = value * 1000 if in_kev else value
        return Line(name=f"{energy_ev:g} eV", energies_ev=[energy_ev], shares=[1])
    if not (found := _NAME.fullmatch(text)):
        raise PulsegateError(
            f"--line takes an element with Ka, Kb, La or Lb, such as MnKa, or an energy, such as "
            f"5.9keV; not {text!r}"
        )
    import xraylib

    element, series = found[1].title(), (found[2] + found[3]).lower()
    try:
        number = xraylib.SymbolToAtomicNumber(element)
        parts = [getattr(xraylib, f"{name}_LINE") for name in _COMPONENTS[series]]
        energies_ev = [round(1000 * xraylib.LineEnergy(number, part), 2) for part in parts]
        rates = np.array([xraylib.RadRate(number, part) for part in parts])
    except ValueError:
        raise PulsegateError(f"--line: there is no line {element}{series.title()}") from None
    shares = (rates / rates.sum()).tolist()
    return Line(name=element + series.title(), energies_ev=energies_ev, shares=shares)


@dataclass(frozen=True)
class Peak:
    centre: float  # of the strongest component
    sigma: float  # which includes the line's natural width
    counts: float
    slope: float  # of the centre, against another variable
    slope_error: float


def fit_peak(
    values: np.ndarray,
    offsets: np.ndarray,
    shares: list[float],
    centre: float,
    reach: float,
    against: np.ndarray | None = None,
) -> Peak | None:
    """Gaussians of one width on a flat background, by expectation and maximisation.

    They lie at these `offsets` from the centre, and the values within `reach` of it count.
    """
    near = np.abs(values - centre) < reach
    if near.sum() < FEWEST_IN_A_LINE:
        return None
    values, other = values[near], np.zeros(near.sum()) if against is None else against[near]
    centre, slope, signal = float(np.median(values) - offsets @ shares), 0.0, 0.8
    sigma, spread = max(np.subtract(*np.quantile(values, [0.75, 0.25])) / 1.349, 1e-4 * reach), 0.0
    for _ in range(_ROUNDS):
        apart = values[:, None] - offsets
        pulls = (apart - centre - slope * other[:, None]) / sigma
        density = signal * np.exp(-(pulls**2) / 2) * shares / (sigma * np.sqrt(2 * np.pi))
        belongs = density / (density.sum(1, keepdims=True) + (1.001 - signal) / (2 * reach))
        if (counts := belongs.sum()) < FEWEST_IN_A_LINE / 2:
            return None
        weight, own = belongs.sum(1), (belongs * apart).sum(1)
        centred = other - weight @ other / counts
        spread = weight @ centred**2
        slope = own @ centred / spread if spread else 0.0
        centre, signal = (own.sum() - slope * weight @ other) / counts, counts / len(values)
        left = apart - centre - slope * other[:, None]
        sigma = max(np.sqrt(np.sum(belongs * left**2) / counts), 1e-4 * reach)
    error = sigma / np.sqrt(spread) if spread else np.inf
    return Peak(*map(float, (centre, sigma, counts, slope, error)))


def measured_line(line: Line, energies_ev: np.ndarray) -> Peak | None:
    """In calibrated energies. None if too few are near it."""
    offsets, centre = np.subtract(line.energies_ev, line.energies_ev[0]), line.energies_ev[0]
    rough = fit_peak(energies_ev, offsets, line.shares, centre, 0.025 * centre)
    if rough is None:
        return None
    reach = 5 * rough.sigma + 2 * np.abs(offsets).max()
    return fit_peak(energies_ev, offsets, line.shares, rough.centre, reach)


def line_summary(calibration: Calibration, energies_ev: np.ndarray) -> dict[str, object]:
    """The strongest line of the calibration, as these energies show it."""
    line = calibration.lines[0]
    if not (peak := measured_line(line, energies_ev)):
        return {"line": line.name}
    return {"line": line.name, "line_ev": peak.centre, "fwhm_ev": FWHM_PER_SIGMA * peak.sigma}
