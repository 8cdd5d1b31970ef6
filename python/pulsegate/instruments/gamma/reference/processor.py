"""What a design with filters must compute, from codes to spectrum, in floating point.

It takes nothing from the firmware. Thresholds fall differently here and there, so the two agree on
nearly every event, and on a spectrum to well within its counting noise.
"""

from collections import Counter
from dataclasses import dataclass, field

import numba
import numpy as np

from ..config import Config, filters_of
from ..detector_config import Filters
from ..events import Events, reason
from . import is_clipped, levels
from .equaliser import delayed, equalised, pole_zero
from .sums import FEWEST_PULSES, Evidence, Sums
from .triggers import BLOCK, segments, stretch

_PIECE_SAMPLES = 1 << 20


@dataclass
class _Memory:
    """The slow estimates, which pass from one piece of a stream to the next."""

    leakage: float
    triggers: np.ndarray
    level: float = 0.0
    trim: float = 0.0
    rate_estimate: list[tuple[float, float]] = field(default_factory=lambda: [(1.0, 0.0)] * 2)
    drift: float = 0.0


class Reference:
    """One stream from a reset, a frame at a time."""

    def __init__(self, config: Config) -> None:
        self.config, self.filters = config, filters_of(config)
        keys = self.filters
        triggers = keys.fast_trigger, keys.slow_trigger
        self._memory = _Memory(
            keys.leakage_codes, np.array([[keys.leakage_codes * t.samples, 0] for t in triggers])
        )
        reach = max((s.delay + (12 * s.length << s.memory) for s in keys.sections), default=0)
        self._lead_in = reach + 8 * keys.mean_samples + 4 * keys.recovery_samples + 8192
        self._past, self._samples = np.zeros(0, np.int32), 0

    def frame(self, codes: np.ndarray) -> Evidence:
        counters, parts = Counter({"samples": len(codes)}), []
        for first in range(0, len(codes), _PIECE_SAMPLES):
            parts.append(self._piece(codes[first : first + _PIECE_SAMPLES], counters))
        events = Events.joined([events for events, _, _ in parts])
        duration, rate = (np.concatenate([part[n] for part in parts]) for n in (1, 2))
        lone = events.reasons & ~reason("over_range") == 0
        counters.update(piled_segments=len(events), counted=int(lone.sum()))
        small = events.channel[lone] * self.filters.codes_per_channel < self.filters.small_codes
        counters.update(small=int(small.sum()), corrected=int(lone.sum() >= FEWEST_PULSES))
        sums = _sums(self.filters, events, duration, rate)
        return Evidence(dict(counters), _matrix(self.config, events, duration), sums, events)

    def _piece(
        self, new: np.ndarray, counters: Counter[str]
    ) -> tuple[Events, np.ndarray, np.ndarray]:
        """The events that end in these samples, their durations, and the rate before each."""
        keys, adc, memory, old = self.filters, self.config.adc, self._memory, len(self._past)
        codes, origin = np.concatenate([self._past, new]), self._samples - old
        self._past, self._samples = codes[-self._lead_in :], self._samples + len(new)
        level = levels(codes, adc).astype(float)
        plain = pole_zero(level, keys.leak)
        current = equalised(plain, keys.sections, keys.boost)
        found = segments(keys, current, plain, level, is_clipped(codes, adc), memory.triggers, old)
        busy, late = found.busy, keys.slow_segment_samples + keys.lead_samples
        stuck = np.zeros(len(codes), bool)
        if keys.stuck_samples:
            changed = (np.diff(codes, prepend=-(1 << 20)) != 0) | is_clipped(codes, adc)
            stuck = delayed(~stretch(changed, keys.stuck_samples), keys.slow_segment_samples)
        quiet = ~(found.unquiet | stuck)
        restored = _restored(keys, delayed(current, late), delayed(level, late), quiet, memory, old)

        high = delayed(adc.sign * (codes - keys.ceiling) > 0, keys.slow_segment_samples + 1)
        index, before = np.arange(len(codes)), delayed(busy, 1)
        no_headroom = high[np.maximum.accumulate(np.where(before, 0, index))]
        settling = index < keys.slow_segment_samples + keys.blind_samples
        live = ~(found.clipped | found.reset | stuck | settling | no_headroom)
        close = delayed(stretch(busy, keys.gap_samples - 1), 1) | found.rough
        weight, starts, memory.rate_estimate[0] = _rate_estimate(
            keys, live, close, busy, memory.rate_estimate[0], old
        )
        if keys.slow_samples:  # only the gaps on the two sides of a slow segment cost fast pulses
            fast, gaps = busy & ~found.slow, stretch(found.slow, 2 * keys.gap_samples) & ~found.slow
            shut = delayed(stretch(fast, keys.gap_samples - 1), 1) | found.rough | gaps
            *own, memory.rate_estimate[1] = _rate_estimate(
                keys, live, shut, fast, memory.rate_estimate[1], old
            )
            weight, starts = np.where(found.slow, (weight, starts), own)
        counters.update(live_samples=int(live[old:].sum()))
        counters.update(idle_samples=int((live & ~busy)[old:].sum()))

        start, stop, after, height, floor, area = _heights(keys, restored, busy, old)
        duration, slow = stop - start, found.slow[start]
        longest = np.where(slow, keys.slow_segment_samples, keys.single_samples)
        raised = {
            "clipped": _within(found.clipped, start, stop),
            "reset": _within(found.reset, start, stop),
            "no_headroom": no_headroom[start],
            "close_before": close[start],
            "close_after": after < keys.overlap_samples + keys.gap_samples,
            "long": duration > longest,
        }
        reasons = sum((flags * reason(name) for name, flags in raised.items()), 0 * start)
        gain = 1 / keys.codes_per_channel
        if line := keys.held_line:
            place = line.height_codes, line.fwhm_codes, line.steps
            drifts, memory.drift = _drifts(height, reasons == 0, *place, memory.drift)
            gain /= 1 + drifts
        channel, rate = (height * gain).clip(0, 1 << 15), -np.log1p(-starts[start])
        weights = (reasons == 0) * weight[start] * np.exp(rate * (duration + keys.gap_samples))
        time, tail = _shapes(keys, found.signal, area, start, stop, height + floor, slow)
        events = Events(
            start + origin - keys.slow_segment_samples,
            time + origin - keys.slow_segment_samples,
            channel,
            tail / np.where(height == 0, 1, height),
            weights.clip(0, 64),
            reasons | (channel >= keys.channels) * reason("over_range"),
        )
        return events, duration, rate


def _rate_estimate(
    keys: Filters,
    live: np.ndarray,
    close: np.ndarray,
    busy: np.ndarray,
    first: tuple[float, float],
    old: int,
) -> tuple[np.ndarray, np.ndarray, tuple[float, float]]:
    """Live samples and starts for each open sample, and the last of both."""
    opened, span = live & ~close, keys.rate_memory
    weight, last_weight = _ratio(live, opened, first[0], span, 0, 16, old)
    starts, last_starts = _ratio(opened & busy, opened, first[1], span, 0, 0.5, old)
    return weight, starts, (last_weight, last_starts)


def _restored(
    keys: Filters,
    current: np.ndarray,
    level: np.ndarray,
    quiet: np.ndarray,
    memory: _Memory,
    old: int,
) -> np.ndarray:
    """Less its mean between pulses, and less the part of it that goes with the signal's level."""
    span, inf = keys.baseline_samples, np.inf
    samples = keys.baseline_smoothing_samples
    smooth = np.cumsum(current - delayed(current, samples)) / samples
    calm = ~stretch(~quiet, samples - 1)
    leakage, memory.leakage = _ratio(smooth * calm, calm, memory.leakage, span, -inf, inf, old)
    if not keys.track_decay:
        return current - leakage
    mean, memory.level = _ratio(level * quiet, quiet, memory.level, span, -inf, inf, old)
    distance, most = level - mean, keys.leak / 7
    judged = np.repeat(delayed(distance, BLOCK + 1)[::BLOCK], BLOCK)[: len(level)]
    side = quiet * np.sign(judged) * (np.abs(judged) > keys.dead_zone_codes)
    terms = side * (current - leakage), side * distance
    trim, memory.trim = _ratio(*terms, memory.trim, keys.decay_memory, -most, most, old)
    return np.asarray(current - leakage - trim * distance)


def _ratio(
    above: np.ndarray, below: np.ndarray, first: float, span: int, low: float, high: float, old: int
) -> tuple[np.ndarray, float]:
    """The running ratio of two sums at each sample, and at the end. It holds still before `old`."""
    starts = np.arange(old, len(above), BLOCK)
    tops, bottoms = (np.add.reduceat(x, starts, dtype=float) for x in (above, below))
    values = _follow(tops, bottoms, first, span, low, high)
    each = np.repeat(np.append(first, values[:-1]), BLOCK)
    return np.append(np.full(old + BLOCK, first), each)[: len(above)], float(values[-1])


@numba.njit(cache=True, nogil=True)
def _follow(
    above: np.ndarray, below: np.ndarray, value: float, span: float, low: float, high: float
) -> np.ndarray:
    values = np.empty(len(above))
    for k in range(len(above)):
        value = values[k] = min(max(value + (above[k] - value * below[k]) / span, low), high)
    return values


def _heights(
    keys: Filters, current: np.ndarray, busy: np.ndarray, old: int
) -> tuple[np.ndarray, ...]:
    """Of each segment that is measured after `old`: its start and stop, the samples in its second
    mean, its height and its first mean. Last comes the running sum of the staircase."""
    edges = np.flatnonzero(np.diff(busy, prepend=False))
    starts, stops, longest = edges[::2], edges[1::2], keys.mean_samples
    opens = stops - keys.overlap_samples
    closes = np.minimum(opens + longest, np.append(starts[1:], len(busy))[: len(stops)])
    earlier = np.maximum(starts - longest, np.append(0, opens)[: len(starts)])
    done = np.flatnonzero((closes < len(busy)) & (closes >= old) & (starts[: len(stops)] > 0))
    area = np.append(0, np.cumsum(np.cumsum(current)))

    def mean(first: np.ndarray, end: np.ndarray) -> np.ndarray:
        return np.asarray((area[end] - area[first]) / (end - first).clip(1))

    floor = mean(earlier[done], starts[done])
    height = mean(opens[done], closes[done]) - floor
    return starts[done], stops[done], (closes - opens)[done], height, floor, area


def _shapes(
    keys: Filters,
    signal: np.ndarray,
    area: np.ndarray,
    start: np.ndarray,
    stop: np.ndarray,
    top: np.ndarray,
    slow: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each segment's constant-fraction time, and the rise from its prompt mean to its `top`."""
    cfd = 2 * delayed(signal, keys.trigger_samples) - signal
    positive = np.append(np.flatnonzero(cfd >= 0), len(cfd) - 1)
    at = positive[np.searchsorted(positive, start)]
    crossed = (at > start) & (at < stop) & ~slow
    at = np.where(crossed, at, start)
    time = at - crossed * cfd[at] / np.where(crossed, cfd[at] - cfd[at - 1], 1)
    guess = start + keys.slow_segment_samples - keys.single_samples
    ends = (at + keys.prompt_end_samples).clip(max=len(area) - 1)
    prompt = (area[ends] - area[ends - keys.prompt_samples]) / keys.prompt_samples
    return np.where(slow, guess, time), crossed * (top - prompt)


@numba.njit(cache=True, nogil=True)
def _drifts(
    heights: np.ndarray, lone: np.ndarray, line: float, fwhm: float, steps: int, drift: float
) -> tuple[np.ndarray, float]:
    """The gain's drift at each pulse, as gain_stabiliser.hpp follows it."""
    drifts = np.empty(len(heights))
    for k in range(len(heights)):
        drifts[k], distance = drift, (heights[k] - line * (1 + drift)) / (1.5 * fwhm)
        if lone[k] and abs(distance) < 2:
            drift += np.sign(distance) * (3 if abs(distance) < 1 else -1) / steps
            drift = min(max(drift, -1 / 16), 1 / 16)
    return drifts, drift


def _sums(keys: Filters, events: Events, duration: np.ndarray, rate: np.ndarray) -> Sums:
    """Each lone pulse is paired with the one before it, and with the two before it."""
    lone = (events.weight > 0) & (duration <= keys.single_samples)  # a slow segment is in no pair
    opened = events.reasons & (reason("no_headroom") | reason("close_before")) == 0
    opened &= duration != keys.slow_segment_samples
    channel, weight, length, rate = (
        x[lone] for x in (events.channel, events.weight, duration, rate)
    )
    room, rarity = (
        (keys.single_samples - length).clip(0),
        np.exp(rate * (length + keys.gap_samples)),
    )
    hidden = np.roll(channel, 1) < np.minimum(
        keys.hidden_codes / keys.codes_per_channel, channel / 4
    )
    offsets = (
        np.where(hidden, length + keys.gap_samples, np.minimum(length, np.roll(room, 1))) + 0.5
    )
    # The rate falls as a beam stops, and the share that can be counted rises.
    countable = _follow(1.0 * lone[opened], np.ones(opened.sum()), 1.0, 128, 0, 1)[lone[opened]]
    pairs = weight * -np.expm1(-rate) * countable * np.roll(rarity, 1) * offsets
    triples, two = pairs * np.roll(rate * offsets, 1), channel + np.roll(channel, 1)

    def binned(at: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.histogram(at, keys.channels, (0, keys.channels), weights=weights)[0]

    small = np.minimum(channel, np.roll(channel, 1)) < keys.small_codes / keys.codes_per_channel
    terms = [binned(two, pairs * ~small), binned(two + np.roll(channel, 2), triples)]
    terms.append(binned(two, pairs * small))
    faded = np.minimum(weight, 4 * (weight - 1)).clip(0)
    last = np.append(0, faded)[np.cumsum(lone)] * (events.reasons == reason("long"))
    short, long = (duration <= quarters * keys.single_samples // 4 for quarters in (5, 7))
    terms += [binned(events.channel, last * kind) for kind in (short, long & ~short)]
    noise = 1.5 * (pairs @ pairs + 3 * triples @ triples) / max(pairs.sum(), 1e-9)
    weights, squares = (binned(events.channel, events.weight**power) for power in (1, 2))
    return Sums(weights, squares, np.array(terms), noise, faded.sum() / max(len(faded), 1))


def _matrix(config: Config, events: Events, duration: np.ndarray) -> np.ndarray:
    view, whole = config.views[0], events.reasons & (reason("clipped") | reason("reset")) == 0
    ranges = (0, config.channels), (view.min_duration - 0.5, view.max_duration + 0.5)
    shape = config.energy_bins, view.duration_bins
    return np.histogram2d(events.channel[whole], duration[whole], shape, ranges)[0]


def _within(flags: np.ndarray, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
    running = np.append(0, np.cumsum(flags))
    return np.asarray(running[stop] > running[start])
