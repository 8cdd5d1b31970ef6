"""The filters, and a simulated readout, that suit a surveyed recording."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pulsegate.errors import PulsegateError

from ..config import Adc
from ..detector_config import LONGEST_MEAN, LONGEST_SEGMENT, Filters, Readout
from ..signals.readout_survey import (
    FEWEST_PULSES,
    LONGEST_WINDOW,
    Survey,
    cancel_tails,
    require,
    spread,
    steps,
)

THRESHOLD_SIGMAS = 6.2  # over the lower quartile, so 5.5 over the mean
QUARTILE_SIGMAS = 0.67
FULL_SCALE = 2.1  # over the largest pulses, so that their sums are in range
NOMINAL_KEV = 3000  # the full scale that an uncalibrated design simulates
_QUIET_ROWS = 400

_log = logging.getLogger("pulsegate")


@dataclass(frozen=True)
class Traces:
    """The user's recordings, as ADC codes."""

    codes: Sequence[np.ndarray]
    limits: Adc  # its range
    sample_period_s: float | None
    triggered: bool


@dataclass(frozen=True)
class Choice:
    adc: Adc
    filters: Filters  # the durations are left for the firmware to measure
    readout: Readout
    noise_codes: float  # of a pulse's height, given room
    peak_per_step: float  # the signal's rise, for a pulse of height 1
    limit: float  # the upright code at which a pulse is lost, to a rail or a reset


def choose_filters(found: Survey, data: Traces, lanes: int) -> Choice:
    """`lanes` is the samples that the core takes in a clock."""
    kind, limits = found.kind(data.sample_period_s), data.limits
    signal = _Signal(found, data.triggered)
    stairs = signal.around_pulses()
    heights = stairs[:, -found.rise - 1 :].mean(axis=1)
    top, rises = float(np.quantile(heights, 0.995)), _rise_times(stairs, heights)
    trigger = _trigger_samples(signal, float(np.median(rises)), top)
    noise = max(signal.noise(trigger), 0.3 / np.sqrt(trigger))
    threshold = max(THRESHOLD_SIGMAS * noise, top / 1000)
    precision = 0.005 if kind == "photomultiplier" else 0.001
    timing = _timing(stairs, trigger, threshold, noise, precision, lanes)
    flat = round(float(np.quantile(rises, 0.95))) + timing["lead_samples"]
    least = timing["overlap_samples"] + max(trigger - timing["hold_samples"], lanes)
    longest, least_noise = signal.best_mean(least, flat)

    sign, resets = (
        found.pulses.sign,
        _resets(found, threshold, trigger) if kind == "reset" else None,
    )
    rail = limits.highest if sign > 0 else -limits.lowest
    baseline = resets.floor if resets else signal.baseline
    coupling = signal.coupling() if kind == "photomultiplier" else None
    remembered = coupling / 32 if coupling else 1024 * longest
    clear = timing["lead_samples"] + timing["overlap_samples"] + 2 * trigger + found.rise + lanes
    adc = limits.model_copy(
        update={
            "baseline": int(np.clip(round(sign * baseline), limits.lowest, limits.highest)),
            "polarity": "positive" if sign > 0 else "negative",
            "codes_per_unit": 1.0,
        }
    )
    peak_per_step = float(1 / found.staircase[found.lead + found.settle])
    limit = resets.trip if resets else rail
    full_scale = min(FULL_SCALE * top, (limit - baseline) / peak_per_step)
    wanted = 2048 if kind == "photomultiplier" else full_scale / (1.5 * least_noise)
    channels = min(
        _power_of_two(wanted * np.sqrt(1.99), 1024, 16384), 1 << int(np.log2(60 * full_scale))
    )
    if channels < 1024:
        raise PulsegateError("the pulses are too small, in codes, to fill 1024 channels")
    keys: dict[str, Any] = timing | {
        "decay_samples": found.decay_samples,
        "track_decay": kind == "rc" and found.leak < 1 / 33,
        "leakage_codes": signal.leakage,
        "baseline_samples": _power_of_two(remembered, 64, 1 << 20),
        "trigger_samples": trigger,
        "noise_codes": noise,
        "threshold_codes": threshold,
        # Any closer, and two pulses' answers in the trigger would add up.
        "gap_samples": max(1, trigger - timing["hold_samples"]),
        "mean_samples": longest,
        "single_samples": LONGEST_SEGMENT,
        "typical_samples": 1,
        "resets": kind == "reset",
        "recovery_samples": clear + (resets.settling if resets else 0),
        "ceiling": sign * rail,
        "channels": channels,
        "codes_per_channel": full_scale / channels,
    }
    white = noise * np.sqrt(trigger / 2)
    wander = max(least_noise**2 - 2 * white**2 / longest, 0) / (2 * longest / 3 + flat)
    circuit: dict[str, Any] = _rise_keys(kind, rises) | {
        "kind": kind,
        "codes_per_kev": full_scale / NOMINAL_KEV,
        "fwhm_at_1_mev_kev": 25 if kind == "photomultiplier" else 1.35,
        "decay_samples": found.decay_samples,
        "coupling_samples": coupling,
        "noise_codes": white,
        "current_noise_codes": np.sqrt(max(wander - (found.leak * white) ** 2, 0)),
        "leakage_codes": signal.leakage,
    }
    if kind == "reset":
        circuit |= {"reset_codes": limit - baseline, "reset_samples": resets.fall if resets else 1}
    filters, readout = Filters(**_rounded(keys)), Readout(**_rounded(circuit))
    return Choice(adc, filters, readout, least_noise, peak_per_step, limit)


class _Signal:
    """The surveyed traces as staircases, with their tails, baseline and leakage taken out."""

    def __init__(self, found: Survey, triggered: bool) -> None:
        self.found, self.triggered, pulses = found, triggered, found.pulses
        room = int(min(np.median(pulses.before) - found.lead, 2 * LONGEST_MEAN + 8 * found.rise))
        half = max(room // 2, 1)
        quiet = pulses.windows(found.lead + 2 * half, -found.lead)[:_QUIET_ROWS]
        first, second = quiet.reshape(len(quiet), 2, half).mean(axis=2).T
        self.leakage, self.baseline = 0.0, float(np.quantile(first, 0.01))
        if found.leak:
            self.baseline = float(
                np.median(first + (second - first) / (1 - (1 - found.leak) ** half))
            )
        else:
            self.leakage = float(np.median(second - first)) / half
        self.quiet = self._stairs(quiet, quiet.shape[1])

    def _stairs(self, rows: np.ndarray, before: int) -> np.ndarray:
        """Records may differ in baseline, so each is judged by its first `before` samples."""
        baseline = rows[:, :before].mean(axis=1, keepdims=True) if self.triggered else self.baseline
        ramp = self.leakage * np.arange(rows.shape[1])
        stairs = cancel_tails(rows - baseline, self.found.leak) - ramp
        return stairs - stairs[:, :before].mean(axis=1, keepdims=True)

    def around_pulses(self) -> np.ndarray:
        found, pulses = self.found, self.found.pulses
        flat = int(min(3 * found.rise + 4, np.median(pulses.before) - found.lead))
        after = int(min(found.settle + 4 * found.rise + 8, np.median(pulses.after)))
        rows = self._stairs(pulses.windows(found.lead + flat, after), max(flat, 1))
        # A reset that follows a pulse takes the staircase below where it began.
        rows = rows[rows[:, -found.rise - 1 :].min(axis=1) > rows.max(axis=1) / 2]
        require(len(rows), "pulses are whole, unclipped and alone", FEWEST_PULSES // 2)
        return rows

    def noise(self, length: int, flat: int = 0) -> float:
        """Of a trapezoid that is scaled to a step's height."""
        return spread(steps(self.quiet, length, flat)[:, :: max(1, length // 4)].ravel()[:200_000])

    def best_mean(self, least: int, flat: int) -> tuple[int, float]:
        """The shortest mean whose noise is within 3% of the best, and that noise."""
        flat = min(flat, self.quiet.shape[1] // 4)
        most = min((self.quiet.shape[1] - flat) // 2, LONGEST_MEAN)
        if self.triggered:  # a pulse is measured only if its record holds the whole mean
            after = np.quantile(self.found.pulses.after, 0.1)
            most = min(most, int(after) - self.found.settle - 4 * self.found.rise)
        if most < least:
            raise PulsegateError(
                f"the pulses need {3 * least} quiet samples on each side to measure the "
                "noise: " + ("lengthen the records" if self.triggered else "lower the rate")
            )
        lengths = np.unique(np.geomspace(least, most, 24).round().astype(int))
        noise = np.array([self.noise(length, flat) for length in lengths]).clip(0.01)
        best = np.argmax(noise <= 1.03 * noise.min())
        return int(lengths[best]), float(noise[best])

    def coupling(self) -> float | None:
        """AC coupling leaves the baseline lower by a pulse's area over its time constant."""
        found, pulses = self.found, self.found.pulses
        over = found.settle + round(12 / found.leak)
        length = int(min(8 / found.leak + 32, np.median(pulses.before) - found.lead))
        if over + length > LONGEST_WINDOW:
            return None
        rows = pulses.windows(found.lead + length, over + length, pulses.bright)
        if len(rows) < FEWEST_PULSES:
            return None
        rows -= rows[:, :length].mean(axis=1, keepdims=True)
        drop = -rows[:, -length:].mean(axis=1) / rows[:, length:-length].sum(axis=1).clip(1)
        share = float(np.median(drop))
        return 1 / share if share > 5 * 1.25 * spread(drop) / np.sqrt(len(drop)) else None


@dataclass(frozen=True)
class _Resets:
    trip: float  # upright codes
    floor: float
    fall: float  # samples
    settling: int


def _resets(found: Survey, threshold: float, trigger: int) -> _Resets | None:
    x = found.pulses.sign * found.pulses.codes[: 1 << 25].astype(np.float32)
    middle, depth = (x.max() + x.min()) / 2, (x.max() - x.min()) / 2
    at = np.flatnonzero((x[:-1] > middle) & (x[1:] <= middle))
    at = at[(at >= LONGEST_WINDOW) & (at < len(x) - LONGEST_WINDOW)]
    at = at[x[at - LONGEST_WINDOW // 4] - x[at + LONGEST_WINDOW // 4] > depth][:256]
    if not len(at):
        _log.warning(
            "the steps do not decay, but the recording holds no reset. Set filters.ceiling a "
            "full scale short of the level that sets one off, or large pulses will be undercounted"
        )
        return None
    rows = x[at[:, None] + np.arange(-LONGEST_WINDOW // 4, LONGEST_WINDOW)]
    fast = np.median(steps(rows, trigger), axis=0)
    falling = np.flatnonzero(fast < -2 * threshold)
    ringing = np.flatnonzero(np.abs(fast) > threshold * max(0.5, 1 / np.sqrt(len(at))))
    ringing = ringing[np.append(True, np.diff(ringing) < 16 * found.rise).cumprod() > 0]
    if not len(falling):
        return None
    end = falling[-1]
    return _Resets(
        # A pulse overshoots the level that sets off the reset, so the lowest top is nearest to it.
        trip=float(rows[:, : end + 1].max(axis=1).min()),
        floor=float(np.median(rows[:, end + trigger])),
        fall=max(1.0, float(len(falling) - 2 * trigger + 2)),
        settling=int(max(ringing.max(initial=end) - end, 0)),
    )


def _rise_times(stairs: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """From 10% to 90%, of the larger pulses."""
    bright = heights >= np.quantile(heights, 0.7)
    shares = stairs[bright] / heights[bright, None]
    return (
        np.maximum(((shares - 0.1) / 0.1).clip(0, 1) - ((shares - 0.8) / 0.1).clip(0, 1), 0)
        .sum(axis=1)
        .clip(0.5)
        * 8
        / 7
    )


def _trigger_samples(signal: _Signal, rise: float, top: float) -> int:
    """Under half a rise, unless only a longer one finds pulses a hundredth of the largest."""
    length = int(np.clip(round(rise / 2.2), 1, 128))
    while length < min(rise - 1, 128):
        if THRESHOLD_SIGMAS * signal.noise(length) * rise / length <= top / 100:
            break
        length = min(length + 1 + length // 4, 128)
    return length


def _timing(
    stairs: np.ndarray, trigger: int, threshold: float, noise: float, precision: float, lanes: int
) -> dict[str, int]:
    """A hold that keeps a pulse in one segment, and gaps that keep its charge out of the means."""
    fast = np.pad(steps(stairs, trigger), ((0, 0), (2 * trigger - 1, 0))) + QUARTILE_SIGMAS * noise
    index = np.arange(fast.shape[1])
    tripped = np.maximum.accumulate(np.where(fast > threshold, index, -1), axis=1)
    busy = tripped > np.maximum.accumulate(np.where(fast <= threshold / 2, index, -1), axis=1)
    stairs, busy = stairs[busy.any(axis=1)], busy[busy.any(axis=1)]
    require(len(busy), "pulses pass the trigger's threshold", FEWEST_PULSES // 2)
    start, stop = busy.argmax(axis=1), len(index) - busy[:, ::-1].argmax(axis=1)
    lulls = [np.diff(np.flatnonzero(row)).max(initial=1) - 1 for row in busy]
    # A hold that is shorter than the trigger costs no pulses, and allows four samples a beat.
    hold = max(int(np.quantile(lulls, 0.99, method="lower")), lanes - 1, min(trigger - 1, 3))

    def typical(at: np.ndarray, less: np.ndarray | float = 0) -> float:
        values = stairs[np.arange(len(at)), at.clip(0, len(index) - 1)] - less
        return float(values.clip(*np.quantile(values, [0.05, 0.95])).mean())

    heights = stairs[:, -max(2, len(index) // 12) :].mean(axis=1)
    allowed = max(noise / 2, precision * float(heights.mean()))
    leads, lags = range(int(start.min(initial=0)), len(index)), range(-2 * trigger, len(index))
    lead = next((n for n in leads if typical(start - 1 - n) <= noise / 2), int(np.median(start)))
    lag = next((n for n in lags if -typical(stop + n, heights) <= allowed), len(index) // 2)
    hold = max(hold, lead + lag)
    return {"hold_samples": hold, "lead_samples": lead, "overlap_samples": hold - lead - lag}


def _rise_keys(kind: str, rises: np.ndarray) -> dict[str, float]:
    """What gives the simulator these 10-90% rise times."""
    if kind == "photomultiplier":
        rise = float(np.median(rises))
        shortest, longest, smoothing = rise / 2, rise / 2, rise / 3
    else:
        (shortest, longest), smoothing = np.quantile(rises, [0.03, 0.97]) / [0.66, 0.76], 0
    return {
        "shortest_rise_samples": min(shortest, longest, LONGEST_SEGMENT),
        "longest_rise_samples": min(longest, LONGEST_SEGMENT),
        "smoothing_samples": smoothing,
    }


def _power_of_two(value: float, least: int, most: int) -> int:
    return int(np.clip(2 ** round(np.log2(value)), least, most))


def _rounded(keys: dict[str, Any]) -> dict[str, Any]:
    """Plain numbers of six digits, for a config that people read."""
    return {
        name: float(f"{value:.6g}") if isinstance(value, float) else value
        for name, value in keys.items()
    }
