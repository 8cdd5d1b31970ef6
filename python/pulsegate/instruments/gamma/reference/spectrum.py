"""What sharpener.hpp and unfolder.hpp must compute, in floating point, which the firmware nears."""

import numba
import numpy as np

from ..config import SPECTRUM_BINS
from ..settings import Tuning
from . import Metered


def unfold(metered: Metered, network: np.ndarray, tuning: Tuning) -> tuple[np.ndarray, float]:
    """The frame's counts, and its pulses above full scale. `network` may have any scale."""
    first, reach = tuning.first_bin, len(metered.response) // 2
    shares = np.minimum(network / network[first:].sum(), 4)
    added = np.zeros(SPECTRUM_BINS)
    if metered.response.any():
        padded = np.pad(shares, (reach - 1, reach), "edge")
        padded[: reach - 1 + first // 2] = 0
        added = shares - np.convolve(padded, metered.response / metered.response.sum(), "valid")
    added[:first] = 0
    added *= metered.trust
    joining = metered.pair_chance * tuning.pairing / 2

    pulses = _singles(metered.counts, joining, 0 * added)[first:].sum()
    single = _singles(metered.counts, joining, pulses * added)
    counts = np.r_[max(pulses, 0) * shares[:first], (single + pulses * added)[first:]]

    # The same equation for the totals is a quadratic in the pulses above full scale.
    measured = metered.counts.sum() + metered.overflow
    partners = joining @ (single + pulses * added)
    carriers = single.sum() + measured
    b, c = 1 + partners + joining[-1] * carriers, measured - single.sum() - partners * carriers
    return counts, float(2 * c / (b + np.sqrt(max(b * b + 4 * joining[-1] * c, 0))))


@numba.njit(cache=True, nogil=True)
def _singles(measured: np.ndarray, joining: np.ndarray, drawn: np.ndarray) -> np.ndarray:
    """v in m = v + w * (v + m), where w is `joining` times v + `drawn`."""
    single, partners = measured.copy(), np.zeros(len(measured))
    for k in range(len(measured)):
        for j in range(1, k):
            single[k] -= partners[j] * (single[k - j] + measured[k - j])
        partners[k] = joining[k] * (single[k] + drawn[k])
    return single
