"""The filters of `hls/dsp/` in NumPy, on integers and exact. Each starts as after a reset."""

from dataclasses import dataclass

import numpy as np

BLOCK_SAMPLES = 32
CURRENT_BITS, CURRENT_FRACTION = 36, 16
LEAK_FRACTION = 28
HEIGHT_BITS, HEIGHT_FRACTION = 31, 10
RECIPROCAL_FRACTION = 22
_STAIR_FRACTION = 4


@dataclass(frozen=True)
class Heights:
    """A row for each busy run whose second mean is complete."""

    start: np.ndarray  # its first sample
    stop: np.ndarray  # the sample after its last
    after: np.ndarray  # the samples in its second mean
    height: np.ndarray  # codes times 2^HEIGHT_FRACTION


def leak_code(decay_samples: float | None) -> int:
    """The pole-zero's `leak` setting for a decay time, which is None for a reset preamplifier."""
    return round(-np.expm1(-1 / decay_samples) * 2**LEAK_FRACTION) if decay_samples else 0


def reciprocals(longest: int) -> np.ndarray:
    """The gap filter's table."""
    return np.rint(2**RECIPROCAL_FRACTION / np.arange(longest + 1).clip(1)).astype(np.int64)


def delay(x: np.ndarray, samples: int) -> np.ndarray:
    """x[n - samples], and zero before the first sample."""
    return np.concatenate([np.zeros(samples, x.dtype), x])[: len(x)]


def stretch(x: np.ndarray, hold: int) -> np.ndarray:
    """True where x is, and for `hold` samples after."""
    index = np.arange(len(x))
    return index - np.maximum.accumulate(np.where(x, index, -hold - 1)) <= hold


def pole_zero(codes: np.ndarray, leak: int, baseline: int) -> np.ndarray:
    """The current, in codes times 2^CURRENT_FRACTION."""
    x = codes.astype(np.int64)
    before = delay(x, 1)
    lost = (before - baseline) * leak >> LEAK_FRACTION - CURRENT_FRACTION
    return (x - before << CURRENT_FRACTION) + lost


def trapezoid(current: np.ndarray, rise: int, flat: int) -> np.ndarray:
    """A trapezoid of `rise` times each pulse's charge."""
    for length in (rise + flat, rise):
        current = np.cumsum(current - delay(current, length))
    return current


def discriminator(
    x: np.ndarray,
    threshold: int,
    hold: int,
    follow_shift: int,
    first: int = 0,
    margin: np.ndarray | int = 0,
) -> np.ndarray:
    """Whether each sample is busy."""
    upper, lower = np.full((2, len(x) + 2 * BLOCK_SAMPLES), np.iinfo(np.int64).max)
    fine, lacked, lifted = 16 * first, 0, x + (margin >> 2)
    for start in range(0, len(x), BLOCK_SAMPLES):
        stop, quartile = start + BLOCK_SAMPLES, fine >> 4
        upper[stop : stop + BLOCK_SAMPLES] = quartile + threshold
        lower[stop : stop + BLOCK_SAMPLES] = quartile + threshold // 2
        fine += lacked << follow_shift
        lacked = BLOCK_SAMPLES // 4 - int(np.count_nonzero(lifted[start:stop] < quartile))
    index = np.arange(len(x))
    tripped = np.maximum.accumulate(np.where(x - margin > upper[index], index, -1))
    released = np.maximum.accumulate(np.where(x - margin <= lower[index], index, -1))
    return stretch(tripped > released, hold)


def running_ratio(
    numerator: np.ndarray,
    denominator: np.ndarray,
    *,
    fraction: int,
    shift: int,
    first: int,
    lowest: int,
    highest: int,
) -> np.ndarray:
    """The value that holds for each sample."""
    starts = np.arange(0, len(numerator), BLOCK_SAMPLES)
    sums = (np.add.reduceat(x.astype(np.int64), starts).tolist() for x in (numerator, denominator))
    values, state, error = [first], first << shift, 0
    for above, below in zip(*sums, strict=True):
        beyond = state >> shift < lowest if error < 0 else state >> shift > highest
        state += 0 if beyond else error
        error = (above << fraction) - values[-1] * below
        values.append(state >> shift if lowest <= state >> shift <= highest else values[-1])
    return np.repeat(values, BLOCK_SAMPLES)[: len(numerator)]


def baseline_restorer(
    x: np.ndarray, busy: np.ndarray, shift: int, first: int = 0, bits: int = CURRENT_BITS
) -> np.ndarray:
    """x less the running mean of its samples that are not busy."""
    most = (1 << bits - 2) - 1
    limits = {"first": first, "lowest": -most, "highest": most}
    return x - running_ratio(x * ~busy, ~busy, fraction=0, shift=shift, **limits)


def gap_filter(current: np.ndarray, busy: np.ndarray, longest: int, overlap: int) -> Heights:
    """The height of each busy run. Before the first sample the staircase counts as zero."""
    edges = np.flatnonzero(np.diff(busy, prepend=False))
    starts, stops = edges[::2], edges[1::2]
    opens = stops - overlap
    closes = np.minimum(opens + longest, np.append(starts[1:], len(busy))[: len(stops)])
    earlier = np.maximum(starts - longest, np.append(-longest, opens)[: len(starts)])
    done = np.flatnonzero(closes < len(busy))

    stair = np.pad(np.cumsum(current) >> CURRENT_FRACTION - _STAIR_FRACTION, (longest + 1, 0))
    area, table, finer = np.cumsum(stair), reciprocals(longest), HEIGHT_FRACTION - _STAIR_FRACTION

    def mean(start: np.ndarray, stop: np.ndarray) -> np.ndarray:
        last = stair[stop + longest]
        excess = area[stop + longest] - area[start + longest] - (stop - start) * last
        return (last << finer) + (excess * table[stop - start] >> RECIPROCAL_FRACTION - finer)

    height = mean(opens[done], closes[done]) - mean(earlier[done], starts[done])
    most = 1 << HEIGHT_BITS - 1
    return Heights(starts[done], stops[done], (closes - opens)[done], height.clip(-most, most - 1))
