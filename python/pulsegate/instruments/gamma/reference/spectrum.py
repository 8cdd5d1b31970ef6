"""What peak_shape_corrector.hpp and sum_peak_corrector.hpp must compute, in floating point."""

import numba
import numpy as np

from ..config import SPECTRUM_BINS
from ..settings import Tuning
from . import Analysed

_ROUNDS = 40


def correct_sum_peaks(
    analysed: Analysed, network: np.ndarray, tuning: Tuning
) -> tuple[np.ndarray, np.ndarray, float]:
    """The counts, the sharpened counts, and those above full scale. `network` has any scale."""
    first = tuning.first_bin
    shares = np.minimum(network / network[first:].sum(), 4)
    added = np.zeros(SPECTRUM_BINS)
    if analysed.response.any():
        added[first:] = (
            analysed.trust * (shares - blurred(shares, analysed.response, tuning))[first:]
        )
    joining = analysed.pair_chance * tuning.pairing / 2

    pulses = _singles(analysed.counts, joining, tuning.triples, 0 * added)[first:].sum()
    single = _singles(analysed.counts, joining, tuning.triples, pulses * added)
    sharpened = np.r_[max(pulses, 0) * shares[:first], (single + pulses * added)[first:]]

    # The same equation holds for the totals, and gives the pulses above full scale.
    measured, above = analysed.counts.sum() + analysed.overflow, 0.0
    for _ in range(_ROUNDS):
        w = joining @ (single + pulses * added) + joining[-1] * above
        sums = w * (single.sum() + above + measured) / (1 - w * tuning.triples + w * w / 3)
        above = (above + measured - sums - single.sum()) / 2
    return np.r_[np.zeros(first), single[first:]], sharpened, float(above)


def blurred(shares: np.ndarray, response: np.ndarray, tuning: Tuning) -> np.ndarray:
    """As the analyser would see them. They go on level past the top; the lowest do not trigger."""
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
    """v in the equation of sum_peak_corrector.hpp, where w is `joining` times v + `drawn`."""
    w, s, c = np.zeros((3, len(measured)))
    for k in range(len(measured)):
        echo = 0.0
        for j in range(1, k):
            s[k] += w[j] * c[k - j]
            echo += w[j] * s[k - j]
        c[k] = 2 * measured[k] + (triples - 1) * s[k] - echo / 3
        w[k] = joining[k] * (measured[k] - s[k] + drawn[k])
    return measured - s
