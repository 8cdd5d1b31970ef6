"""`train --line`: find the named lines among the good records, and fit the gain and its drift."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d, uniform_filter1d
from scipy.signal import find_peaks

from pulsegate.errors import PulsegateError

from ..energy import KNOTS, Calibration, EnergyScale, Line
from ..lines import FEWEST_IN_A_LINE, Peak, fit_peak, line_summary

_SPANS = (1, 8, 32, 128)  # records over which the baseline may be averaged
_MOST_SHIFT = 0.01  # of the gain, over one standard deviation of the baseline
_SHARPER = 4.0  # in log likelihood: less could be chance
_PEAK_WIDTH, _SPARE_PEAKS = 0.002, 8
_REACH = 0.01  # of a line's height
# An area is proportional to the energy within so much, and so much more for each factor of e.
_AREA_ERROR, _AREA_BEND, _MOST_SIGMAS = 0.002, 0.05, 5.0
_KNOT_PLACES, _LAST_PLACE = np.linspace(0, 1, KNOTS), 0.8
_BAND = 0.02  # of a height: such records are averaged, so that their noise is not taken for a bend
# How much the logarithm of area over height may change, and over what span of places.
_BENDS = ((0.5, 0.4), (0.01, 0.04))
_DRIFT_CHANGE = 0.5  # by how much of itself the drift is expected to change with the height
_USEFUL_ERROR = 0.1  # of the drift


@dataclass(frozen=True)
class GoodRecords:
    """In the order of time."""

    height: np.ndarray
    area: np.ndarray
    baseline: np.ndarray
    sigma: float  # of a height, from the noise


def calibrate(
    records: GoodRecords, lines: Sequence[Line], source: str
) -> tuple[Calibration, dict[str, object]]:
    lines = sorted(lines, key=lambda line: line.energies_ev[0])
    positive = (records.height > 0) & (records.area > 0)
    height, area, baseline = (
        own[positive] for own in (records.height, records.area, records.baseline)
    )
    reference, middle = float(np.median(baseline)), float(np.median(height))
    span, moved, rough = _sharpest(height, baseline - reference)
    steady = height / (1 + rough * moved)
    found = _identified(steady, area, lines, records.sigma, source)
    shape = _gain_shape(steady, area, middle, records.sigma)

    energies = np.array([line.energies_ev[0] for line in lines])
    peaks: list[Peak] = []
    curve = _gain_curve(found, energies, shape, middle)
    for line, centre in zip(lines, found, strict=True):
        lower, upper = (
            own * _gain_at(curve, own, middle) for own in (0.999 * centre, 1.001 * centre)
        )
        offsets = (
            np.subtract(line.energies_ev, line.energies_ev[0]) * 0.002 * centre / (upper - lower)
        )
        others = np.abs(found - centre)[found != centre].min(initial=np.inf) / 2
        reach = min(max(_REACH * centre, 6 * records.sigma), others)
        if not (peak := fit_peak(steady, offsets, line.shares, centre, reach, moved * bool(rough))):
            raise PulsegateError(f"{source}: --line {line.name} has too few good records")
        peaks.append(peak)
    centres = np.array([peak.centre for peak in peaks])
    drift, error = _drift(peaks, rough, centres / (centres + middle))
    calibration = Calibration(
        lines=[lines[at] for at in np.argsort([-peak.counts for peak in peaks])],
        middle_height=middle,
        ev_per_code=_gain_curve(centres, energies, shape, middle).tolist(),
        baseline=reference,
        drift=drift,
        baseline_records=span,
    )
    if not error <= _USEFUL_ERROR * abs(rough):
        logging.getLogger("pulsegate").warning(
            "%s: the gain hardly moves with the baseline here, so `energy_ev` will not follow a "
            "drift well. For that, train on data from all of a run",
            source,
        )
    first, every = np.zeros(len(height), int), np.ones(len(height), bool)
    in_ev = EnergyScale([calibration]).energies(first, height, baseline, every)
    summary = line_summary(calibration, in_ev)
    summary["line_heights"] = ", ".join(
        f"{a.name} {b:.1f}" for a, b in zip(lines, centres, strict=True)
    )
    return calibration, summary | {"gain_per_baseline_code": float(np.mean(drift))}


def _sharpest(height: np.ndarray, moved: np.ndarray) -> tuple[int, np.ndarray, float]:
    """The span, the mean baselines and the drift that give the spectrum the least entropy."""
    logs, apart = np.log(height), max(round(len(height) ** 0.5 / 2), 2)

    def entropy(values: np.ndarray) -> float:
        ordered = np.sort(values)
        return float(np.sum(np.log(ordered[apart:] - ordered[:-apart] + 1e-6)))

    best = entropy(logs) - _SHARPER, 1, moved, 0.0
    for span in _SPANS:
        mean = uniform_filter1d(moved, span, mode="reflect")
        drift, reach = 0.0, _MOST_SHIFT / max(mean.std(), 1e-3)
        for _ in range(3):
            tried = drift + np.linspace(-reach, reach, 21)
            scores = [entropy(logs - own * mean) for own in tried]
            drift, reach = tried[np.argmin(scores)], reach / 8
        if min(scores) < best[0] - _SHARPER:  # a longer mean follows a change later
            best = min(scores), span, mean, float(drift)
    return best[1:]


def _identified(
    height: np.ndarray, area: np.ndarray, lines: Sequence[Line], sigma: float, source: str
) -> np.ndarray:
    """Each line's height: of the peaks whose areas are in the lines' ratio, the strongest."""
    logs, width = np.log(height), max(_PEAK_WIDTH, sigma / np.median(height))
    counts, edges = np.histogram(
        logs, np.arange(logs.min() - 4 * width, logs.max() + 5 * width, width / 4)
    )
    # Counts within the width, above those of the continuum beneath.
    narrow, wide = (
        gaussian_filter1d(counts * 1.0, 4 * own, mode="constant") * 10 for own in (1, 8)
    )
    at, _ = find_peaks(
        narrow, prominence=np.maximum(FEWEST_IN_A_LINE / 2, 3 * np.sqrt(wide)), distance=12
    )
    at = np.sort(at[np.argsort(-narrow[at])[: len(lines) + _SPARE_PEAKS]])
    centres, strength = edges[at] + width / 8, np.log(narrow[at])
    areas = np.array([np.log(np.median(area[np.abs(logs - own) < 2 * width])) for own in centres])
    steps = np.diff(np.log([np.dot(line.energies_ev, line.shares) for line in lines]))
    names = [line.name for line in lines]
    pairs = [
        (names.index(n[:-1] + "a"), b)
        for b, n in enumerate(names)
        if n[-2:] == "Kb" and n[:-1] + "a" in names
    ]

    def likelihood(chosen: tuple[int, ...]) -> float:
        pulls = (np.diff(areas[list(chosen)]) - steps) / np.hypot(_AREA_ERROR, _AREA_BEND * steps)
        if np.any(np.abs(pulls) > _MOST_SIGMAS) or any(
            strength[chosen[a]] < strength[chosen[b]] for a, b in pairs
        ):
            return -np.inf
        return float(strength[list(chosen)].sum() - pulls @ pulls / 2)

    best = max(combinations(range(len(at)), len(lines)), key=likelihood, default=None)
    if best is None or likelihood(best) == -np.inf:
        where = ", ".join(f"{own:.0f}" for own in np.exp(centres)) or "no height"
        raise PulsegateError(
            f"{source}: no peaks are in the ratio of {', '.join(names)}. Among its {len(height):,} "
            f"good records they stand out at {where}"
        )
    return np.exp(centres[list(best)])


def _gain_shape(height: np.ndarray, area: np.ndarray, middle: float, sigma: float) -> np.ndarray:
    """The logarithm of area over height at each knot, by Gaussian process regression.

    The area is a smooth function of the energy. The height, a blend of filters, is less so.
    """
    _, band, count = np.unique(
        np.rint(np.log(height / middle) / _BAND), return_inverse=True, return_counts=True
    )
    mean, ratio = (np.bincount(band, own) / count for own in (height, area / height))
    scatter = 1.4826 * np.median(np.abs(area / ratio[band] - height))
    variance = (scatter**2 / count + (sigma / 3) ** 2) / mean**2 + 1e-10
    mean, ratio, variance = (own[count > 2] for own in (mean, np.log(ratio), variance))
    if len(mean) < 2 or np.ptp(mean) < 2 * _BAND * middle:  # one line shows no bend
        return np.zeros(KNOTS)
    places = mean / (mean + middle)

    def covariance(others: np.ndarray) -> np.ndarray:
        apart = others[:, None] - places
        return np.sum([size**2 * np.exp(-((apart / span) ** 2) / 2) for size, span in _BENDS], 0)

    weights = np.linalg.solve(covariance(places) + np.diag(variance), ratio - np.median(ratio))
    return covariance(_KNOT_PLACES) @ weights


def _gain_curve(
    heights: np.ndarray, energies: np.ndarray, shape: np.ndarray, middle: float
) -> np.ndarray:
    """eV a code at each knot: that shape, times a spline in the area through the lines."""
    at_lines = np.interp(heights / (heights + middle), _KNOT_PLACES, shape)
    left = np.log(energies / heights) - at_lines
    if len(heights) == 1:
        return np.exp(shape + left)
    places, known = _KNOT_PLACES.clip(max=_LAST_PLACE), heights / middle * np.exp(at_lines)
    spline, areas = (
        CubicSpline(known, left, bc_type="natural"),
        places / (1 - places) * np.exp(shape),
    )
    within = areas.clip(*known[[0, -1]])  # and a straight line beyond
    return np.exp(shape + spline(within) + (areas - within) * spline(within, 1))


def _gain_at(curve: np.ndarray, height: float, middle: float) -> float:
    return float(np.interp(height / (height + middle), _KNOT_PLACES, curve))


def _drift(
    peaks: Sequence[Peak], rough: float, places: np.ndarray
) -> tuple[tuple[float, float], float]:
    """A straight line through each line's own drift, and the error of their mean."""
    if not rough:
        return (0.0, 0.0), np.inf
    own = rough + np.array([peak.slope / peak.centre for peak in peaks])
    weight = np.array([peak.centre / peak.slope_error for peak in peaks]) ** 2
    mean, centre = np.average(own, weights=weight), np.average(places, weights=weight)
    apart = places - centre
    slope = weight @ (apart * own) / (weight @ apart**2 + (4 * _DRIFT_CHANGE * rough) ** -2)
    return (float(mean - slope * centre), float(mean + slope * (1 - centre))), weight.sum() ** -0.5
