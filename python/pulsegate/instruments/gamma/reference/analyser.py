"""What analyser.hpp and its tallies must compute, exactly."""

import numba
import numpy as np

from ..config import GAIN_FRACTION, SPECTRUM_BINS, Config
from ..settings import TAIL_FRACTION, WEIGHT_FRACTION, Tuning
from . import Analysed, is_clipped, tracked

_ONE = 1 << WEIGHT_FRACTION
_MOST_WEIGHT = 256


def analyser(codes: np.ndarray, config: Config, tuning: Tuning) -> Analysed:
    keys, seen = tuning.analysis, tracked(codes, config.adc, tuning.tracking)
    hit, calm = seen.hit & ~seen.lost, seen.calm & ~seen.lost
    calm[:1] = False  # so that no window's filter reaches into the frame before
    index, window = np.arange(len(codes)), keys.window
    calm_run = _calm_runs(hit, calm, keys.before, keys.rise)
    live = calm_run >= keys.before + window
    quick, slow = (_weights(~seen.lost, live, keys.tick, keys.debt_shift + k) for k in (0, 1))
    weight = 2 * quick - slow

    block = 1 << keys.burst_shift
    block_hits = hit[: len(hit) // block * block].reshape(-1, block).sum(axis=1)
    recent_hits = np.r_[0, block_hits][index // block]

    ready = np.r_[0, calm_run[:-1]] >= keys.before
    triggers = np.flatnonzero(hit & ready)
    risen = triggers[triggers + keys.rise <= len(codes)]
    clips = np.r_[0, np.cumsum(is_clipped(codes, config.adc))]
    too_tall = clips[risen + keys.rise] > clips[risen]
    starts = risen[~too_tall & (risen + window <= len(codes))]
    starts = starts[calm_run[starts + window - 1] >= keys.after]

    tries = np.arange(0, len(codes) - window + 1, keys.response_period)
    tries = tries[live[tries + window - 1]]

    y = np.r_[0, 0, seen.y]
    running = np.cumsum(y)

    def energies(first: np.ndarray) -> np.ndarray:
        before, last = first + 1, first + window + 1
        area = running[last] - running[before] << TAIL_FRACTION
        area += (y[last] - y[before]) * keys.last_tail
        area += (y[last - 1] - y[before - 1]) * keys.earlier_tail
        shift = GAIN_FRACTION + TAIL_FRACTION - 4
        return ((area >> 4) * tuning.gain + (1 << shift - 1)) >> shift

    bins, weights = energies(starts).clip(0, SPECTRUM_BINS), weight[starts + window - 1] / _ONE
    counts, variance = (np.bincount(bins, w, SPECTRUM_BINS + 1) for w in (weights, weights**2))
    spread, closed = energies(tries) + keys.response_bins // 2, tries + window - 1
    shown = (spread >= 0) & (spread < keys.response_bins)
    shares = (weight[closed] * recent_hits[closed] + _ONE // 2) >> WEIGHT_FRACTION
    return Analysed(
        counts[:-1],
        variance[:-1],
        float(counts[-1] + too_tall.sum()),
        np.bincount(spread[shown], shares[shown], keys.response_bins).clip(0),
        float(block_hits[1:] @ block_hits[:-1] / (block * max(int(hit.sum()), 1) ** 2)),
    )


@numba.njit(cache=True, nogil=True)
def _calm_runs(hit: np.ndarray, calm: np.ndarray, before: int, rise: int) -> np.ndarray:
    """The calm samples up to each one. None count early in a pulse's rise."""
    runs, run, counts_from = np.empty(len(hit), np.int64), 0, 0
    for n in range(len(hit)):
        if hit[n] and run >= before:
            counts_from = n + rise - before
        run = run + 1 if calm[n] and n >= counts_from else 0
        runs[n] = run
    return runs


@numba.njit(cache=True, nogil=True)
def _weights(counted: np.ndarray, live: np.ndarray, tick: int, shift: int) -> np.ndarray:
    """live_time.hpp's weight at each sample."""
    weights, debt, change = np.empty(len(live), np.int64), _ONE << shift, 0
    for start in range(0, len(live), tick):
        now, weight = slice(start, start + tick), debt >> shift
        weights[now], debt = weight, debt + change
        owed = counted[now].sum() * _ONE if weight < _MOST_WEIGHT * _ONE else 0
        change = owed - live[now].sum() * weight
    return weights
