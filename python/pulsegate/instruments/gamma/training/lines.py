"""`train --line`: the peaks among a recording's pulse heights, and the energies that they fix."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pulsegate.errors import PulsegateError

SIGNIFICANCE = 4.5
TOLERANCE = 0.02  # of a line's energy: a scintillator is not quite proportional
_FWHM_SIGMAS = 2.355


class LineError(PulsegateError):
    """The pulses can be learned, but not the spectrum that was asked for."""


@dataclass(frozen=True)
class Peak:
    height: float
    fwhm: float
    counts: float  # above the continuum

    @property
    def error(self) -> float:
        return self.fwhm / _FWHM_SIGMAS / np.sqrt(self.counts)


@dataclass(frozen=True)
class Scale:
    """keV = offset_kev + kev_per_height x height."""

    kev_per_height: float
    offset_kev: float
    peaks: dict[float, Peak]  # by their lines' energies

    def kev(self, height: float) -> float:
        return self.offset_kev + self.kev_per_height * height

    def describe(self) -> str:
        return ", ".join(
            f"{line:g} keV at {self.kev(peak.height):.2f} (FWHM "
            f"{peak.fwhm * self.kev_per_height:.3g} keV, {peak.counts:.0f} pulses)"
            for line, peak in self.peaks.items()
        )


def find_peaks(heights: np.ndarray) -> list[Peak]:
    """Peaks of any width from 0.05% to 25% that stand above the continuum on both sides."""
    ordered = np.sort(heights[heights > 0])
    logs, candidates = np.log(ordered), []
    for reach in np.geomspace(2e-4, 0.12, 28) if len(logs) else ():
        centres = np.arange(logs[0], logs[-1] + reach, reach / 3)
        bounds = np.searchsorted(logs, centres + np.log1p(reach * np.array([[-2], [-1], [1], [2]])))
        below, inside, above = np.diff(bounds, axis=0)
        sigmas = (inside - below - above) / np.sqrt(inside + below + above + 1)
        higher = np.maximum(below, above)  # a Compton edge is high on one side
        sigmas[inside - 2.5 * higher < 2 * np.sqrt(inside + 4 * higher)] = 0
        candidates += [
            (sigmas[i], centres[i], reach) for i in np.flatnonzero(sigmas > SIGNIFICANCE)
        ]
    taken: list[tuple[float, float]] = []
    peaks: list[Peak] = []
    # With no continuum a wide window is as significant as a narrow one, so narrow is favoured.
    for _, centre, reach in sorted(candidates, key=lambda c: -c[0] * c[2] ** -0.15):
        if all(abs(centre - other) > reach + its_reach for other, its_reach in taken):
            taken.append((centre, reach))
            peak = _measured(ordered, np.exp(centre), np.exp(centre) * reach)
            if all(
                abs(peak.height - other.height) > (peak.fwhm + other.fwhm) / 2 for other in peaks
            ):
                peaks.append(peak)
    return sorted(peaks, key=lambda peak: peak.height)


def _measured(ordered: np.ndarray, centre: float, reach: float) -> Peak:
    """Moments within 2.5 sigma, less those of the continuum in the windows beside that."""
    sigma = reach / 2
    for _ in range(6):
        reach = 2.5 * sigma
        first, start, stop, last = np.searchsorted(
            ordered, centre + reach * np.array([-2, -1, 1, 2])
        )
        near, flat = ordered[start:stop] - centre, start - first + last - stop
        counts = max(len(near) - flat, 1)
        shift = near.sum() / counts
        variance = (near @ near - flat * reach**2 / 3) / counts - shift**2
        centre += float(np.clip(shift, -sigma, sigma))
        sigma = float(np.clip(np.sqrt(max(variance, 0)) / 0.955, 0.7 * sigma, 1.3 * sigma))
    return Peak(float(centre), _FWHM_SIGMAS * sigma, float(counts))


def fit_lines(heights: np.ndarray, lines_kev: Sequence[float]) -> Scale:
    """One line is taken to be the peak with the most energy in it, and several go by ratio."""
    lines = np.array(sorted(set(lines_kev)), float)
    if not (np.isfinite(lines) & (lines > 0)).all():
        raise LineError("--line takes energies in keV, above 0")
    peaks = find_peaks(heights)
    if len(peaks) < len(lines):
        raise LineError(
            f"--line: {len(peaks)} peaks stand out among the {len(heights):,} pulses, and "
            f"{len(lines)} lines were given; record for longer, or give only the strongest"
        )
    matches = sorted(_matches(peaks, lines), key=_energy_in, reverse=True)
    places = ", ".join(f"{peak.height:.5g}" for peak in peaks)
    if not matches:
        raise LineError(
            f"--line: no peaks are in the ratio of those energies; they are at {places} codes"
        )
    if len(matches) > 1 and _energy_in(matches[1]) > _energy_in(matches[0]) / 2:
        raise LineError(
            f"--line: {lines[-1]:g} keV could be the peak at {matches[0][-1].height:.5g} codes or "
            f"the one at {matches[1][-1].height:.5g}; give another line as well"
        )
    found = matches[0]
    at, weights = np.array([(peak.height, 1 / max(peak.error, 1e-9)) for peak in found]).T
    slope, offset = (weights**2 * at) @ lines / ((weights * at) @ (weights * at)), 0.0
    if np.sum((weights * (at - lines / slope)) ** 2) > 9 * len(lines):
        slope, offset = np.polyfit(at, lines, 1, w=weights)
    return Scale(float(slope), float(offset), dict(zip(lines.tolist(), found, strict=True)))


def _matches(peaks: Sequence[Peak], lines: np.ndarray) -> list[list[Peak]]:
    """For each peak that could be the highest line, the peaks of all the lines."""
    places, matches = np.array([peak.height for peak in peaks]), []
    for top in peaks:
        expected = lines * top.height / lines[-1]
        found = [peaks[np.abs(places - place).argmin()] for place in expected]
        near = (
            abs(p.height - e) <= TOLERANCE * e + p.fwhm / 2
            for p, e in zip(found, expected, strict=True)
        )
        if len(set(found)) == len(found) and all(near):
            matches.append(found)
    return matches


def _energy_in(peaks: Sequence[Peak]) -> float:
    return sum(peak.counts * peak.height for peak in peaks)
