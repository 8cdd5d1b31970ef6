"""What sharpener.hpp and unfolder.hpp must compute, in floating point, which the firmware nears."""

import numba
import numpy as np

from ..config import SPECTRUM_BINS
from ..settings import Tuning
from . import Metered

_ROUNDS = 40


def unfold(
    metered: Metered, network: np.ndarray, tuning: Tuning
) -> tuple[np.ndarray, np.ndarray, float]:
    """The counts, the sharpened counts, and those above full scale. `network` has any scale."""
    first = tuning.first_bin
    shares = np.minimum(network / network[first:].sum(), 4)
    added = np.zeros(SPECTRUM_BINS)
    if metered.response.any():
        added[first:] = metered.trust * (shares - blurred(shares, metered.response, tuning))[first:]
    joining = metered.pair_chance * tuning.pairing / 2

    pulses = _singles(metered.counts, joining, tuning.triples, 0 * added)[first:].sum()
    single = _singles(metered.counts, joining, tuning.triples, pulses * added)
    sharpened = np.r_[max(pulses, 0) * shares[:first], (single + pulses * added)[first:]]

    # The same equation holds for the totals, and gives the pulses above full scale.
    measured, above = metered.counts.sum() + metered.overflow, 0.0
    for _ in range(_ROUNDS):
        w = joining @ (single + pulses * added) + joining[-1] * above
        sums = w * (single.sum() + above + measured) / (1 - w * tuning.triples + w * w / 3)
        above = (above + measured - sums - single.sum()) / 2
    return np.r_[np.zeros(first), single[first:]], sharpened, float(above)


def blurred(shares: np.ndarray, response: np.ndarray, tuning: Tuning) -> np.ndarray:
    """As the meter would see them. They go on level past the top, and the lowest do not trigger."""
    reach = len(response) // 2
    padded = np.pad(shares, (reach - 1, reach + 1), "edge")
    padded[: reach - 1 + tuning.first_bin // 2] = 0
    noisy = np.convolve(padded, response / response.sum(), "valid")
    variance = (tuning.spread * np.arange(SPECTRUM_BINS)) ** 2
    return np.asarray(noisy[:-1] + variance / 2 * np.diff(noisy, 2, prepend=noisy[0]))


@numba.njit(cache=True, nogil=True)
def _singles(
    measured: np.ndarray, joining: np.ndarray, triples: float, drawn: np.ndarray
) -> np.ndarray:
    """v in the equation of unfolder.hpp, where w is `joining` times v + `drawn`."""
    w, s, c = np.zeros((3, len(measured)))
    for k in range(len(measured)):
        echo = 0.0
        for j in range(1, k):
            s[k] += w[j] * c[k - j]
            echo += w[j] * s[k - j]
        c[k] = 2 * measured[k] + (triples - 1) * s[k] - echo / 3
        w[k] = joining[k] * (measured[k] - s[k] + drawn[k])
    return measured - s
