"""Choose the edge trigger that sees this channel's smallest pulses."""

from itertools import combinations

import numpy as np
from scipy.signal import lfilter

from ..settings import EdgeFilter
from .survey import Pulse

_LONGEST_SHIFT = 8  # the firmware's averages have 8 bits of fraction
_LEAST_NOISE = 0.5  # codes
_MOST_RECORDS = 200
_NEARLY_BEST = 0.8
_RINGING_ROOM = 1.5


def edge_signal(records: np.ndarray, fast_shift: int, slow_shift: int) -> np.ndarray:
    """A fast running average less a slow one, both starting from the first sample."""
    rise = records - records[..., :1]
    fast, slow = (lfilter([2.0**-s], [1, 2.0**-s - 1], rise) for s in (fast_shift, slow_shift))
    return fast - slow


def fit_edge(
    records: np.ndarray, pulse: Pulse, autocovariance: np.ndarray, sigmas: float
) -> EdgeFilter:
    """`records` are good ones. The trigger's delay puts new pulses where theirs are."""
    impulse = np.arange(len(autocovariance)) == 1

    def noise(shifts: tuple[int, int]) -> float:
        power = np.abs(np.fft.rfft(edge_signal(impulse * 1.0, *shifts), 2 * len(impulse))) ** 2
        overlap = np.fft.irfft(power)[: len(impulse)]
        variance = 2 * overlap @ autocovariance - overlap[0] * autocovariance[0]
        return max(float(np.sqrt(max(variance, 0))), _LEAST_NOISE)

    # The slow average must forget a pulse within its record.
    longest = min(_LONGEST_SHIFT, (len(impulse) // 8).bit_length() - 1)
    choices = combinations(range(longest + 1), 2)
    edges = {pair: edge_signal(pulse.shape, *pair) / noise(pair) for pair in choices}
    # Of those that see nearly as well as any, the quickest parts close pulses best.
    enough = _NEARLY_BEST * max(edge.max() for edge in edges.values())
    best = min((pair for pair in edges if edges[pair].max() >= enough), key=lambda pair: pair[::-1])
    some = records[:: -(-len(records) // _MOST_RECORDS)]
    above = edge_signal(some, *best)[:, pulse.quiet :] >= sigmas * noise(best)
    fired = above.argmax(1)[above.any(1)] + pulse.quiet
    delay = round(np.median(fired)) if len(fired) else pulse.onset + 1
    leak = max(int(np.log2(pulse.decay / 1.4)), 0)  # a tail's early fall may be so much faster
    largest = np.ptp(records, axis=1).max() * edge_signal(pulse.shape, *best)
    return EdgeFilter(
        fast_shift=best[0],
        slow_shift=best[1],
        noise_codes=noise(best),
        delay=delay,
        leak_shift=leak,
        ringing_codes=_RINGING_ROOM * _largest_rebound(largest, leak),
    )


def _largest_rebound(edge: np.ndarray, leak_shift: int) -> float:
    """How far a lone pulse's edge rises again after its top, above a low that leaks upwards."""
    low, largest = np.inf, 0.0
    for value in edge[edge.argmax() :].tolist():
        largest = max(largest, value - low)
        low = value if value < low else low - min(low, 0) * 2.0**-leak_shift
    return largest
