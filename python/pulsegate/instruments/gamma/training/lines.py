"""`train --line`: the peaks among a recording's pulse heights, and the energies that they fix."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np

from pulsegate.errors import PulsegateError

from ..detector_config import Channels

SIGNIFICANCE = 4.5
TOLERANCE = 0.02  # of a line's energy: a scintillator is not quite proportional
WIDEST_AT_662 = 0.16  # FWHM over energy; a line may be wider by the root of a lower energy
_FWHM_SIGMAS = 2.355


class LineError(PulsegateError):
    """The pulses can be learned, but not the spectrum that was asked for."""


@dataclass(frozen=True)
class Wishes:
    """What the user asks of the spectrum."""

    lines_kev: Sequence[float] = ()
    hold_kev: float | None = None
    channels: int | None = None
    full_scale_kev: float | None = None

    def __post_init__(self) -> None:
        if self.hold_kev is not None and self.hold_kev not in self.lines_kev:
            raise PulsegateError("--hold takes one of the energies given to --line")
        if self.full_scale_kev is not None and self.full_scale_kev <= max(
            self.lines_kev, default=np.inf
        ):
            raise PulsegateError("--full-scale needs --line, and must be above every line")
        if self.channels not in (None, *get_args(Channels)):
            raise PulsegateError(f"--channels takes {', '.join(map(str, get_args(Channels)))}")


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
    """keV = offset_kev + kev_per_height x height + curvature x height^2."""

    kev_per_height: float
    offset_kev: float
    peaks: dict[float, Peak]  # by their lines' energies
    curvature: float = 0.0

    def height(self, kev: float) -> float:
        """The inverse of `kev`."""
        rise, slope = kev - self.offset_kev, self.kev_per_height
        return float(2 * rise / (slope + np.sqrt(max(slope**2 + 4 * self.curvature * rise, 0))))

    def kev(self, height: float) -> float:
        return self.offset_kev + (self.kev_per_height + self.curvature * height) * height

    def describe(self) -> str:
        return ", ".join(
            f"{line:g} keV at {self.kev(peak.height):.2f} (FWHM "
            f"{peak.fwhm * self.kev_per_height:.3g} keV, {peak.counts:.0f} pulses)"
            for line, peak in self.peaks.items()
        )


def calibration_keys(
    scale: Scale | None, width: float, first: float = 0.0
) -> dict[str, float | None]:
    """A config's, for bins of this width in codes, of which the first starts at that height."""
    if scale is None:
        return {"kev_per_bin": None, "kev_offset": 0.0, "kev_curvature": 0.0}
    return {
        "kev_per_bin": (scale.kev_per_height + 2 * scale.curvature * first) * width,
        "kev_offset": scale.kev(first),
        "kev_curvature": scale.curvature * width**2,
    }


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
    peaks = [part for peak in peaks for part in _resolved(ordered, peak, peaks)]
    return sorted(peaks, key=lambda peak: peak.height)


def _resolved(ordered: np.ndarray, peak: Peak, peaks: Sequence[Peak]) -> list[Peak]:
    """A wide peak may be a doublet, or have a neighbour that its moments took for continuum."""
    if peak.fwhm < 0.015 * peak.height:
        return [peak]
    reach = max(2 * peak.fwhm, 0.2 * peak.height)
    counts, edges = np.histogram(ordered, 80, (max(peak.height - reach, 0), peak.height + reach))
    x, sigma = (edges[1:] + edges[:-1]) / 2, peak.fwhm / _FWHM_SIGMAS
    near = [p for p in peaks if p is not peak and edges[0] < p.height < edges[-1]]
    starts = [([p.height for p in (peak, *near)], sigma)]
    if not near:
        starts.append(([peak.height - sigma, peak.height + sigma], sigma / 2.5))
        starts += [([peak.height, peak.height * ratio], sigma) for ratio in (0.88, 1.135)]
    fits = [_gaussians(x, counts, *start) for start in starts]
    best = min(fits, key=lambda fit: fit[0] + SIGNIFICANCE**2 * 1.5 * len(fit[1]))[1]
    apart = abs(best[0].height - best[-1].height) > best[0].fwhm
    if near or len(best) == 1 or not apart or min(p.counts for p in best) < best[0].counts / 5:
        single = fits[0][1][0]
        return [single if near and abs(single.height - peak.height) < peak.fwhm else peak]
    return best


def _gaussians(
    x: np.ndarray, counts: np.ndarray, centres: Sequence[float], sigma: float
) -> tuple[float, list[Peak]]:
    """The chi-square of lines of one width on a continuum that only falls, and those lines."""
    from scipy.optimize import least_squares, nnls

    errors, along = (
        np.sqrt(np.convolve(counts, np.ones(3) / 3, "same") + 1),
        np.linspace(0, 1, len(x)),
    )
    continuum = [(1 - along / end).clip(0) for end in (0.25, 0.5, 0.75, 1)] + [along, 1 + 0 * along]

    def solved(guess: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        lines = np.exp(-0.5 * ((x - guess[:-1, None]) / guess[-1]) ** 2)
        columns = np.vstack([lines, *continuum]).T / errors[:, None]
        sizes = nnls(columns, counts / errors, maxiter=1000)[0]
        return columns @ sizes - counts / errors, sizes[: len(lines)] * lines.sum(axis=1)

    step = x[1] - x[0]
    low, high = [*[x[0]] * len(centres), step / 2], [*[x[-1]] * len(centres), x[-1] - x[0]]
    first = np.clip([*centres, sigma], np.add(low, 1e-6 * step), np.subtract(high, 1e-6 * step))
    guess = least_squares(
        lambda guess: solved(guess)[0], first, bounds=(low, high), x_scale=sigma
    ).x
    misfit, areas = solved(guess)
    fwhm = float(_FWHM_SIGMAS * guess[-1])
    found = [
        Peak(float(at), fwhm, max(float(area), 1))
        for at, area in zip(guess[:-1], areas, strict=True)
    ]
    return float(misfit @ misfit), found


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
    for line, peak in zip(lines, found, strict=True):
        if (width := peak.fwhm / peak.height) > WIDEST_AT_662 * max(np.sqrt(662 / line), 0.8):
            raise LineError(
                f"--line: the peak that would be {line:g} keV is {width:.0%} wide, so it is no "
                "line, or holds several; record for longer, or give other lines"
            )
    at, weights = np.array([(peak.height, 1 / max(peak.error, 1e-9)) for peak in found]).T
    slope, offset = (weights**2 * at) @ lines / ((weights * at) @ (weights * at)), 0.0
    if np.sum((weights * (at - lines / slope)) ** 2) > 9 * len(lines):
        slope, offset = np.polyfit(at, lines, 1, w=weights)
    by_line, misfit = (
        dict(zip(lines.tolist(), found, strict=True)),
        weights * (at - (lines - offset) / slope),
    )
    if len(lines) > 2 and misfit @ misfit > 9 * (len(lines) - 2):
        curvature, its_slope, its_offset = np.polyfit(at, lines, 2, w=weights)
        if abs(curvature) * at[-1] < 0.05 * its_slope:  # more would run wild beyond the last line
            return Scale(float(its_slope), float(its_offset), by_line, float(curvature))
    return Scale(float(slope), float(offset), by_line)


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
