"""What kind of signal a recording holds: its polarity, its pulses, and how their tails decay."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Literal, Self

import numpy as np

from pulsegate.errors import PulsegateError

FEWEST_PULSES = 16
MOST_PULSES = 2000
PIECE_SAMPLES = 1 << 19  # a stream is searched in pieces of this length
MOST_KEPT = 1 << 27  # samples of the pieces that hold pulses
EDGE_SIGMAS = 8
LONGEST_WINDOW = 4096
_SCALES = tuple(1 << power for power in range(9))
_SLOWEST_LIGHT_S = 2e-6  # a slower tail is a preamplifier's
_SLOWEST_SHAPED_RISES = 4  # unless it is as short as a shaping amplifier's, beside its rise
_SLOWEST_LIGHT_RISES = 15  # the same, where the sample period is not known


class NoPulsesError(PulsegateError):
    """Too few pulses stand clear of the noise."""


@dataclass(frozen=True)
class Pulses:
    """Rising edges in traces that have been joined end to end."""

    codes: np.ndarray
    sign: int
    scale: int  # of the filter that found them: about a rise time, in samples
    at: np.ndarray  # the middle of each edge
    heights: np.ndarray  # roughly
    before: np.ndarray  # samples since the last edge, or since the trace's start
    after: np.ndarray

    def windows(self, before: int, after: int, among: np.ndarray | bool = True) -> np.ndarray:
        """The upright samples around each pulse that has that much room. Either may be below 0."""
        at = self.at[self.having(before, after) & among]
        return self.sign * self.codes[at[:, None] + np.arange(-before, after)].astype(np.float64)

    def having(self, before: int, after: int) -> np.ndarray:
        return (self.before >= before) & (self.after >= after)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        columns = ("at", "heights", "before", "after")
        return replace(self, **{name: getattr(self, name)[rows] for name in columns})

    def moved(self, by: np.ndarray) -> Self:
        return replace(self, at=self.at + by, before=self.before + by, after=self.after - by)

    @property
    def bright(self) -> np.ndarray:
        return self.heights >= np.median(self.heights)


@dataclass(frozen=True)
class Survey:
    """Times are in samples, and `lead` and `settle` count from the middle of an edge."""

    pulses: Pulses
    rise: int
    lead: int  # nothing of a pulse comes earlier
    settle: int  # from here on there is only its tail
    leak: float  # the share of a tail that goes in a sample; 0 for a reset preamplifier

    @property
    def decay_samples(self) -> float | None:
        return float(-1 / np.log1p(-self.leak)) if self.leak else None

    def kind(self, sample_period_s: float | None) -> Literal["rc", "reset", "photomultiplier"]:
        if (decay := self.decay_samples) is None:
            return "reset"
        if sample_period_s:
            slow = (
                decay * sample_period_s > _SLOWEST_LIGHT_S
                and decay > _SLOWEST_SHAPED_RISES * self.rise
            )
            return "rc" if slow else "photomultiplier"
        return "rc" if decay > max(100, _SLOWEST_LIGHT_RISES * self.rise) else "photomultiplier"


def survey(traces: Iterable[np.ndarray], rails: tuple[int, int], triggered: bool) -> Survey:
    """Each trace is a triggered record or a stream, at a rate where pulses seldom overlap."""
    pulses = find_pulses(traces, rails)
    reach = 6 * pulses.scale + 8
    length = int(min(np.median(pulses.after), LONGEST_WINDOW))
    if length < reach or np.median(pulses.before) < reach:
        side = "after" if length < reach else "before"
        raise PulsegateError(
            f"pulses that rise in about {pulses.scale} samples need {reach} clear samples {side} "
            f"them, and most have under {int(np.median(getattr(pulses, side))) + 1}: "
            + ("lengthen the records" if triggered else "lower the rate")
        )
    rows = pulses.windows(reach, length, pulses.bright)[:256]
    require(len(rows), "of the larger pulses have room on both sides", FEWEST_PULSES // 4)
    rows -= rows[:, : reach // 3].mean(axis=1, keepdims=True)
    rows /= rows[:, : 2 * reach].max(axis=1, keepdims=True).clip(1)
    template = np.median(rows, axis=0)
    template /= template[: 2 * reach].max()

    crest = int(np.argmax(template >= 0.97))
    onset = int(np.flatnonzero(np.append(True, template[1:crest] < 0.05))[-1])
    rise = max(crest - onset, 1)
    lead, settle = min(reach - onset + 2 * rise, reach), crest + 2 * rise - reach
    fallen = np.flatnonzero(template[crest:] < 1 / np.e)
    room = min(length - settle, np.median(pulses.before) - lead) // 2
    half = int(max(1, min(fallen[0] / 1.5 if len(fallen) else 1024, 1024, room)))
    return Survey(pulses, rise, lead, settle, _leak(pulses, lead, settle, half))


def find_pulses(
    traces: Iterable[np.ndarray], rails: tuple[int, int], most: int = MOST_PULSES
) -> Pulses:
    """It reads on until it has enough, and keeps only the pieces that hold any."""
    pieces = (piece for trace in traces for piece in _pieces(trace))
    first, sign, scale, threshold = _polarity_and_scale(pieces)
    scale, threshold = _past_the_bumps(first, sign, scale, threshold)
    found, kept, offset, clipped, count = [np.zeros((4, 0))], [], 0, 0, 0
    for piece in chain(first, pieces):
        at, heights = edges(sign * steps(piece, scale), threshold)
        at += scale
        # A neighbour's edge reaches half way to where this one's would.
        gaps = np.diff(at, prepend=-3 * scale, append=len(piece) + 3 * scale) - 3 * scale
        around = piece[(at[:, None] + np.arange(3 * scale + 2)).clip(max=len(piece) - 1)]
        whole = ((around > rails[0]) & (around < rails[1])).all(axis=1)
        clipped += int((~whole).sum())
        if whole.any():
            found.append(np.array([at + offset, heights, gaps[:-1], gaps[1:]])[:, whole])
            kept.append(piece)
            offset, count = offset + len(piece), count + int(whole.sum())
        if count >= most or offset >= MOST_KEPT:
            break
    at, heights, before, after = np.concatenate(found, axis=1)[:, :most]
    if clipped > len(at):
        raise PulsegateError(
            f"{clipped} of {clipped + len(at)} pulses reach an end of the ADC's range: "
            "lower the gain, or move the baseline"
        )
    require(len(at), f"pulses stand {EDGE_SIGMAS} times clear of the noise")
    return Pulses(np.concatenate(kept), sign, scale, at.astype(int), heights, before, after)


def _past_the_bumps(
    pieces: Sequence[np.ndarray], sign: int, scale: int, threshold: float
) -> tuple[int, float]:
    """A scintillator's tail is rough with photoelectrons, and a short filter finds edges there.

    Bumps follow a larger edge, whereas real pulses come before one as often as after it.
    """
    while 16 * scale <= min(len(pieces[0]), 8 * _SCALES[-1]):
        surplus, tops = 0, []
        for piece in pieces:
            at, heights = edges(sign * steps(piece, scale), threshold)
            for shift in range(1, min(len(at), 8)):
                near = at[shift:] - at[:-shift] < 64 * scale + 256
                surplus += int(np.sign(heights[:-shift] - heights[shift:]) @ near)
            tops += heights.tolist()
        if surplus < len(tops) / 20 + 2 * np.sqrt(len(tops)):
            break
        floor = np.median(sorted(tops)[-8:]) / 25
        scale, threshold = (scale, floor) if threshold < 0.7 * floor else (2 * scale, threshold)
    return scale, threshold


def steps(x: np.ndarray, length: int, flat: int = 0) -> np.ndarray:
    """Along the last axis, the mean of `length` samples less that of the `length` a flat before."""
    running = np.cumsum(x, axis=-1, dtype=np.float64)
    running = np.concatenate([np.zeros_like(running[..., :1]), running], axis=-1)
    sums = running[..., length:] - running[..., :-length]
    return (sums[..., length + flat :] - sums[..., : -length - flat]) / length


def spread(values: np.ndarray) -> float:
    """The standard deviation of the bulk of the values, which outliers do not change."""
    distance = np.abs(values - np.median(values))
    # Whole codes make the median too coarse to use alone.
    bulk = distance[distance <= max(4.5 * 1.48 * np.median(distance), np.quantile(distance, 0.7))]
    return float(np.sqrt(np.mean(bulk**2)))


def require(count: int, what: str, least: int = FEWEST_PULSES) -> None:
    if count < least:
        raise NoPulsesError(
            f"only {count} {what}, and calibration needs {least}: "
            "record for longer, at a rate low enough that pulses seldom overlap"
        )


def _pieces(trace: np.ndarray) -> Iterator[np.ndarray]:
    return (trace[start : start + PIECE_SAMPLES] for start in range(0, len(trace), PIECE_SAMPLES))


def edges(signal: np.ndarray, threshold: float) -> tuple[np.ndarray, np.ndarray]:
    """The place and height of the top of each run above half the threshold that passes it."""
    bounds = np.flatnonzero(np.diff(signal > threshold / 2, prepend=False, append=False))
    if not len(bounds):
        return np.zeros(0, int), np.zeros(0)
    tops = np.maximum.reduceat(np.append(signal, 0), bounds)[::2]
    runs = bounds.reshape(-1, 2)[tops > threshold]
    at = np.array([start + signal[start:stop].argmax() for start, stop in runs], int)
    return at, signal[at]


def _polarity_and_scale(more: Iterator[np.ndarray]) -> tuple[list[np.ndarray], int, int, float]:
    """Pulses rise faster than they fall, and outnumber resets.

    Before those two come the pieces with pulses that it has read, and after them the threshold.
    """
    pieces = [next(more)]
    pieces += islice(more, PIECE_SAMPLES // len(pieces[0]))
    heights: dict[tuple[int, int], list[float]] = {(s, n): [] for s in (1, -1) for n in _SCALES}
    thresholds, first = {}, np.concatenate(pieces)
    if first.min() == first.max():
        raise NoPulsesError(f"every sample is {first[0]}: there is no signal")
    scales = [scale for scale in _SCALES if 4 * scale <= len(pieces[0])]
    for scale in scales:
        noise = spread(steps(first, scale)[:: len(first) // 50_000 + 1])
        thresholds[scale] = EDGE_SIGMAS * max(noise, 0.4 / np.sqrt(scale))
    used: list[np.ndarray] = []
    samples, resting = 0, 9 * spread(first[:: len(first) // 50_000 + 1] * 1.0) * (len(pieces) < 3)
    resting = min(resting, 1.5 * thresholds.get(1, 0))
    for piece in chain(pieces, more):
        if len(used) >= len(pieces) and np.ptp(piece) < 1.3 * resting:
            continue  # most of a recording at a high sample rate holds no pulse
        used.append(piece)
        samples += len(piece)
        for scale in scales:
            signal = steps(piece, scale)
            for sign in (1, -1):
                heights[sign, scale] += edges(sign * signal, thresholds[scale])[1].tolist()
        longest = max(len(heights[sign, scales[-1]]) for sign in (1, -1)) if scales else 0
        ample = max(map(len, heights.values())) >= 8 * FEWEST_PULSES
        if (
            ample and (longest >= 4 * FEWEST_PULSES or samples >= 8 * PIECE_SAMPLES)
        ) or samples > MOST_KEPT:
            break
    evidence = {
        sign: sum(np.log(np.divide(heights[sign, n], thresholds[n])).sum() for n in scales)
        for sign in (1, -1)
    }
    sign = max(evidence, key=evidence.__getitem__)
    # A rough tail has as many edges each way, but a signal that rests shows its side by its levels.
    least, low, rest, high, most = np.quantile(first, [1e-4, 0.25, 0.5, 0.75, 1 - 1e-4])
    reach = {1: most - rest, -1: rest - least}
    if scales and high - low < thresholds[1] < reach[-sign] / 4 > reach[sign]:
        sign = -sign
    clear = f"pulses stand {EDGE_SIGMAS} times clear of the noise"
    require(max((len(heights[sign, scale]) for scale in scales), default=0), clear)
    tallest, deepest = (
        np.array([np.median(sorted([0] * 8 + heights[side, n])[-8:]) for n in scales])
        for side in (sign, -sign)
    )
    mirrored = np.isclose(deepest, tallest, rtol=0.1).mean() > 0.7
    if mirrored and evidence[-sign] > 0.97 * evidence[sign]:
        raise PulsegateError(
            "its edges fall as fast as they rise, like a square pulser's or an oscillation's, "
            "and a detector's do not"
        )
    levelled = (n for n, a, b in zip(scales, tallest, tallest[1:], strict=False) if b < 1.3 * a)
    scale = next(levelled, scales[-1])
    return (
        used + pieces[len(used) :],
        sign,
        scale,
        max(thresholds[scale], tallest[scales.index(scale)] / 200),
    )


def _leak(pulses: Pulses, lead: int, settle: int, half: int) -> float:
    """A step changes the signal's slope in proportion to itself, whatever the baseline."""
    rows = pulses.windows(lead + 2 * half, settle + 2 * half)
    require(len(rows), "pulses have room on both sides", FEWEST_PULSES // 4)
    before, after = (
        part.reshape(len(rows), 2, half).mean(axis=2).T
        for part in (rows[:, : 2 * half], rows[:, -2 * half :])
    )
    step, loss = after[0] - before[0], (before[1] - before[0]) - (after[1] - after[0])
    large = step >= np.median(step)
    share = float(np.median(loss[large] / step[large].clip(0.1)))
    for _ in range(3):
        misfit = (loss - share * step)[large]
        usual = np.abs(loss - share * step) <= 3 * max(spread(misfit), 1e-9)
        share = float(loss[usual] @ step[usual] / (step[usual] @ step[usual]))
    error = spread(misfit) / np.sqrt(step[usual] @ step[usual])
    if share < max(4 * error, half / 2e6):
        return 0.0
    return float(-np.expm1(np.log1p(-min(share, 0.85)) / half))
