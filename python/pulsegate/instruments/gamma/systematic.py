"""The error that a pile-up correction leaves, which does not shrink as frames are added."""

from dataclasses import astuple, dataclass

import numpy as np

from pulsegate.designs import Design

from .config import Config


@dataclass(frozen=True)
class Leftover:
    """Its size is these shares, times the load: the log of the variance over the counts."""

    lines: float  # of a channel's counts
    sums: float  # of the spectrum's convolution with itself, scaled to the same total
    triples: float  # of the next such convolution, times the load once more
    small: float  # of a channel's counts at the threshold; it falls as the energy's square
    merged: float  # of the first three together, times the share of the pulses that `small` is of

    def bias(self, config: Config, counts: np.ndarray, variance: np.ndarray) -> np.ndarray:
        return np.asarray(np.array(astuple(self)) @ parts(config, counts, variance))


# For designs whose training did not measure their own.
FILTERS, VIEWS = Leftover(0.004, 0.004, 0.002, 0.1, 0.05), Leftover(0.001, 0.0005, 0, 0.05, 0)
_VIEWS_THRESHOLD = 5  # bins


def leftover_of(design: Design[Config], corrected: bool) -> Leftover:
    """`corrected` says whether the network has been applied to the frame."""
    found = design.learned.get("leftover", {}).get("network" if corrected else "classical")
    return Leftover(**found) if found else FILTERS if design.config.filters else VIEWS


def parts(config: Config, counts: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """What each field of a `Leftover` multiplies, in bins of any width."""
    bins, total, filters = len(counts), max(float(counts.sum()), 1), config.filters
    threshold = (
        filters.threshold_codes / filters.full_scale_codes * bins if filters else _VIEWS_THRESHOLD
    )
    shares = np.fft.rfft(counts / total, 3 * bins)
    # Rounding leaves an empty channel with none, and not with the transform's errors.
    sums, triples = (total * np.fft.irfft(shares**n)[:bins].round(14) for n in (2, 3))
    small = counts * np.minimum(threshold / (np.arange(bins) + 0.5), 1) ** 2
    load = np.log(max(float(variance.sum()) / total, 1))  # it grows in step with the rate
    orders = np.array([counts, sums, load * triples])
    return load * np.vstack([orders, small, orders.sum(0) * small.sum() / total])
