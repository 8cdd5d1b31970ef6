"""What segment_finder.hpp must compute, in floating point."""

from dataclasses import dataclass

import numba
import numpy as np

from ..detector_config import Filters, Trigger
from .equaliser import delayed, light_of, tail_margin, trapezoid

BLOCK = 32  # slow estimates move once in so many samples


@dataclass(frozen=True)
class Segments:
    """Each is late by a slow segment's length, as in segment_finder.hpp."""

    busy: np.ndarray
    slow: np.ndarray
    clipped: np.ndarray
    reset: np.ndarray
    rough: np.ndarray
    unquiet: np.ndarray
    signal: np.ndarray


def segments(
    keys: Filters,
    current: np.ndarray,
    plain: np.ndarray,
    level: np.ndarray,
    at_rail: np.ndarray,
    memory: np.ndarray,
    old: int,
) -> Segments:
    """`memory` has a row for each trigger: its quartile, and the steps by which it is raised."""
    delay, single, index = keys.slow_segment_samples, keys.single_samples, np.arange(len(level))
    fast, margin = trapezoid(current, keys.trigger_samples), np.zeros(len(level))
    if keys.tail_slope:
        light = light_of(level, plain, keys.light_samples, keys.light_is_current)
        light = delayed(light, keys.trigger_samples)
        margin = tail_margin(light, keys.threshold_codes, keys.tail_slope)
    blind = index < keys.blind_samples
    falling = keys.resets & (fast < -2 * keys.threshold_codes) & ~blind
    clipped, reset = (stretch(x, keys.recovery_samples) for x in (at_rail, falling))

    def triggered(
        which: int, its: Trigger, x: np.ndarray, margin: np.ndarray, other: np.ndarray, calm: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        constants = its.threshold_codes, its.follow_codes, its.hold_samples + calm, which == 0
        over, fallen, zero = _discriminate(x, margin, other, *constants, memory[which], old)
        return stretch(over, its.hold_samples), fallen, zero

    disturbed = clipped | reset | blind
    raw, fallen, zero = triggered(0, keys.fast_trigger, fast, margin, disturbed, single)
    raw |= disturbed
    found = raw | stretch(raw & ~delayed(raw, 1), keys.shortest_samples - 1)
    busy, slow = ~delayed(~found, delay), np.zeros(len(level), bool)
    unquiet = delayed(stretch(fallen, keys.recovery_samples), delay)
    if delay:
        shaped, unsure = trapezoid(current, keys.slow_samples), index <= 2 * keys.slow_samples
        calm = single + 2 * keys.slow_samples
        small, _, _ = triggered(1, keys.slow_trigger, shaped, 0 * margin, found | unsure, calm)
        edges = delayed(small & ~delayed(small, 1) & ~unsure, single) & ~stretch(found, delay)
        slow = stretch(edges, delay - 1)
        unquiet |= delayed(small, delay - keys.slow_lead_samples)
    rough = delayed(margin > (keys.tail_limit_codes or np.inf), delay)
    clipped, reset = delayed(clipped, delay), delayed(reset, delay)
    return Segments(
        busy | slow,
        slow,
        clipped,
        reset,
        rough,
        unquiet | busy | slow | rough,
        delayed(fast - zero, delay),
    )


@numba.njit(cache=True, nogil=True)
def _discriminate(
    x: np.ndarray,
    margin: np.ndarray,
    disturbed: np.ndarray,
    threshold: float,
    follow: float,
    calm_after: int,
    own_pulses_disturb: bool,
    state: np.ndarray,
    learns_from: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The threshold stands on the lower quartile, and rises as dips show more noise."""
    over, fallen, zero = np.zeros(len(x), np.bool_), np.zeros(len(x), np.bool_), np.empty(len(x))
    quartile, steps = state
    tripped = dipping = falling = False
    since = 0
    for first in range(0, len(x), BLOCK):
        height = threshold * (1 + max(np.ceil(steps) - 4, 0) / 32)
        below, dipped, watched = 0, False, False
        for n in range(first, min(first + BLOCK, len(x))):
            tripped = x[n] - margin[n] > quartile + (height / 2 if tripped else height)
            above = own_pulses_disturb and x[n] - margin[n] > quartile + height
            since = 0 if disturbed[n] or above else since + 1
            low, lifted = x[n] + margin[n] / 4 < quartile, x[n] + margin[n] - quartile
            dips = lifted < -height / 2
            dipped |= dips and not dipping and since > calm_after
            watched |= since > calm_after
            dipping, falling = dips or (dipping and low), lifted < -4 * height or (falling and low)
            over[n], fallen[n], zero[n], below = (
                tripped,
                falling,
                quartile + height / 8,
                below + low,
            )
        if first >= learns_from:
            quartile += follow * (BLOCK / 4 - below)
            steps = min(max(steps + (1 if dipped else -watched / 256), 0), 68)
    state[0], state[1] = quartile, steps
    return over, fallen, zero


def stretch(x: np.ndarray, hold: int) -> np.ndarray:
    """True where x is, and for `hold` samples after."""
    running = np.cumsum(x, dtype=np.int32)
    return running > delayed(running, hold + 1)
