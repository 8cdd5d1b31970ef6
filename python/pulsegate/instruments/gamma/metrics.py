"""How far an estimated spectrum is from the true one. KL and MSE take both as shares."""

from dataclasses import dataclass

import numpy as np

KL_FLOOR = 1e-6
MSE_UNIT = 1e-7
LINE_BINS = 5
SIDE_BINS = 6
LEAST_HALF_WIDTH = 6
WIDEST_LINE = 0.25  # FWHM over energy


@dataclass(frozen=True)
class Peak:
    energy_kev: float  # of the true peak's centroid
    error_kev: float  # the estimate's centroid, less that
    fwhm_bins: float
    true_fwhm_bins: float


def normalise(counts: np.ndarray) -> np.ndarray:
    """Shares of the total; all zero for an empty spectrum."""
    return np.asarray(counts, float) / (np.sum(counts) or 1)


def kl(truth: np.ndarray, estimate: np.ndarray) -> float:
    """The symmetric Kullback-Leibler divergence, in nats. Negative counts are taken as zero."""
    p, q = (normalise(np.maximum(counts, 0)) for counts in (truth, estimate))
    return float(0.5 * np.sum((p - q) * np.log((p + KL_FLOOR) / (q + KL_FLOOR))))


def mse(truth: np.ndarray, estimate: np.ndarray) -> float:
    """The mean squared difference of a bin, in units of 1e-7."""
    return float(np.mean((normalise(truth) - normalise(estimate)) ** 2) / MSE_UNIT)


def region(bins: int, centre: int, half_width: int, side_bins: int = SIDE_BINS) -> np.ndarray:
    """Weights that give a peak's net area: its bins, less a background from a band on each side."""
    distance = np.arange(bins) - centre
    inside = np.abs(distance) <= half_width
    bands = [(d > 0) & (d <= side_bins) for d in (distance - half_width, -distance - half_width)]
    present = [band / band.sum() for band in bands if band.any()]
    return np.asarray(inside - inside.sum() * sum(present) / max(len(present), 1))


def peak_region(bins: int, centre: int, fwhm_bins: float) -> np.ndarray:
    """A region that holds the whole of a line, also where the network did not sharpen it."""
    half_width = max(LEAST_HALF_WIDTH, round(1.5 * fwhm_bins))
    return region(bins, centre, half_width, max(SIDE_BINS, half_width // 2))


def peak(truth: np.ndarray, estimate: np.ndarray, near_bin: int, kev_per_bin: float) -> Peak:
    """The true peak at `near_bin`, against the estimate's highest bin within three widths.

    The search, and the estimate's width, stop at the valley before a neighbouring true peak.
    """
    top = _highest(truth, near_bin, reach=2)
    true_centre, true_width = _centre_and_width(truth, top)
    first, last = top - _to_valley(truth[top::-1]), top + _to_valley(truth[top:])
    own = np.zeros(len(estimate))
    own[first : last + 1] = estimate[first : last + 1]
    centre, width = _centre_and_width(own, _highest(own, top, max(3, round(3 * true_width))))
    return Peak(
        (true_centre + 0.5) * kev_per_bin, (centre - true_centre) * kev_per_bin, width, true_width
    )


def peaks(truth: np.ndarray, estimate: np.ndarray, kev_per_bin: float, most: int = 6) -> list[Peak]:
    """The truth's most prominent lines, in order of energy. A broad hump is not a line."""
    from scipy.signal import find_peaks

    shares = normalise(truth)
    least = np.maximum(0.5 * shares, 0.02 * shares.max())
    widths = (np.zeros(len(shares)), np.maximum(LINE_BINS, WIDEST_LINE * np.arange(len(shares))))
    found, facts = find_peaks(shares, prominence=least, width=widths)
    chosen = np.sort(found[np.argsort(-facts["prominences"])[:most]])
    return [peak(truth, estimate, int(top), kev_per_bin) for top in chosen]


def _highest(counts: np.ndarray, near_bin: int, reach: int) -> int:
    first = max(near_bin - reach, 0)
    return first + int(counts[first : near_bin + reach + 1].argmax())


def _to_valley(outwards: np.ndarray) -> int:
    """Bins from a peak to the lowest point before the counts climb by a fifth of its height."""
    climbs = np.flatnonzero(outwards - np.minimum.accumulate(outwards) > outwards[0] / 5)
    return int(outwards[: climbs[0]].argmin()) if len(climbs) else len(outwards) - 1


def _centre_and_width(counts: np.ndarray, top: int) -> tuple[float, float]:
    """The centroid over the half-maximum span and a bin either side, and that span's width."""
    y, top = np.pad(np.asarray(counts, float), 1), top + 1
    if y[top] <= 0:
        return np.nan, np.nan
    half = y[top] / 2
    left = int(np.flatnonzero(y[:top] <= half)[-1])
    right = top + int(np.flatnonzero(y[top:] <= half)[0])
    rise = left + (half - y[left]) / (y[left + 1] - y[left])
    fall = right - (half - y[right]) / (y[right - 1] - y[right])
    centre = np.average(np.arange(left, right + 1), weights=y[left : right + 1]) - 1
    return float(centre), float(fall - rise)
