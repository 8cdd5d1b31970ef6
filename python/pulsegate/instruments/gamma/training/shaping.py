"""The filters, and a simulated readout, that suit a surveyed recording."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pulsegate.errors import PulsegateError

from ..config import Adc
from ..detector_config import LONGEST_SEGMENT, LONGEST_TRIGGER, Filters, Readout
from ..reference.equaliser import delayed, tail_margin, trapezoid
from ..signals.survey import FEWEST_PULSES, Survey, require, spread
from .mean_pulse import MeanPulse, mean_pulse
from .response import Response, fit_response
from .staircases import (
    Roughness,
    Staircases,
    find_resets,
    leak_between_pulses,
    light_samples,
    quiet_rows,
)
from .traces import Traces

THRESHOLD_SIGMAS = 6.2  # over the lower quartile, so 5.5 over the mean
QUARTILE_SIGMAS = 0.67
ROUGH_SIGMAS = 5  # the threshold over a rough tail's noise
HIDDEN_SHARE = 1 / 20  # of the largest pulses; a tail that could hide more is dead time
FULL_SCALE = 2.1  # over the largest pulses, so that their sums are in range
NEGLIGIBLE = 20_000  # noise this far under the largest pulses widens no line
SHARP_RANGE = 3000  # the largest pulses over the noise
NOMINAL_KEV = 3000  # the full scale that an uncalibrated design simulates
SLOW_SIGMAS = 14  # of the energy filter's noise; the slow trigger need find no smaller pulse


@dataclass(frozen=True)
class Choice:
    adc: Adc
    filters: Filters  # the durations are left for the firmware to measure
    slow: dict[str, Any]  # the slow trigger's keys, which can be set once the durations are
    readout: Readout
    mean: MeanPulse
    response: Response
    rough: Roughness
    noise_codes: float  # of a pulse's height, given room
    peak_per_step: float  # the signal's rise, for a pulse of height 1
    limit: float  # the upright code at which a pulse is lost, to a rail or a reset

    @property
    def scintillates(self) -> bool:
        return self.readout.kind == "photomultiplier" or bool(self.rough.variance)


def choose_filters(found: Survey, data: Traces, lanes: int) -> Choice:
    """`lanes` is the samples that the core takes in a clock."""
    kind, limits, sign = found.kind(data.sample_period_s), data.limits, found.pulses.sign
    # The tails of earlier pulses drop out of the mean pulse only if the leak is right.
    leak = leak_between_pulses(found) if kind == "rc" and not data.triggered else None
    found = replace(found, leak=leak or found.leak)
    for _ in range(3):
        mean = mean_pulse(found, steps=kind != "photomultiplier")
        response = fit_response(mean, quiet_rows(found), found.rise, lanes, fits_leak=not leak)
        if kind != "rc" or abs(response.leak / found.leak - 1) < 0.003:
            break
        found = replace(found, leak=response.leak)
    signal = Staircases(found, mean, response, data.triggered)
    stairs, light = signal.around_pulses()
    heights = stairs[:, -found.rise - 1 :].mean(axis=1)
    top, rises = float(np.quantile(heights, 0.995)), _rise_times(stairs, heights)
    keys, rough, least_noise = _shaping(signal, stairs, light, rises, top, kind, lanes)
    trigger, scintillates = keys["trigger_samples"], kind == "photomultiplier" or rough.variance

    resets = find_resets(found, keys["threshold_codes"], trigger) if kind == "reset" else None
    rail = limits.highest if sign > 0 else -limits.lowest
    baseline, limit = (resets.floor, resets.trip) if resets else (signal.baseline, rail)
    level = mean.level
    peak_per_step = float(level.max() / response.stair(level)[mean.onset + response.window])
    full_scale = min(FULL_SCALE * top, (limit - baseline) / peak_per_step)
    channels = channels_for(full_scale, 0 if scintillates else least_noise)

    coupling = signal.coupling() if kind == "photomultiplier" else None
    remembered = (
        coupling / 32 if coupling else (256 if scintillates else 1024) * keys["mean_samples"]
    )
    clear = keys["lead_samples"] + keys["overlap_samples"] + 2 * trigger + response.window + 1
    clear += max((s.delay + s.length for s in response.sections if abs(s.gain) > 0.01), default=0)
    keys |= {
        "decay_samples": response.decay_samples,
        "sections": response.sections,
        "boost": response.boost,
        "leakage_codes": signal.leakage * response.steady_gain,
        "track_decay": kind == "rc" and response.leak < 1 / 33 and not rough.variance,
        "baseline_samples": _power_of_two(remembered, 64, 1 << 20),
        "single_samples": LONGEST_SEGMENT,
        "typical_samples": keys["shortest_samples"],
        "resets": kind == "reset",
        "recovery_samples": clear + (resets.settling if resets else 0),
        "stuck_samples": signal.stuck_samples(),
        "ceiling": sign * rail,
        "channels": channels,
        "codes_per_channel": full_scale / channels,
    }
    circuit = signal.circuit_noise(keys["mean_samples"]) | {
        "kind": kind,
        "codes_per_kev": full_scale / NOMINAL_KEV,
        "fwhm_at_1_mev_kev": 40 if rough.variance else 25 if scintillates else 1.35,
        "decay_samples": response.decay_samples,
        "leakage_codes": signal.leakage,
        "coupling_samples": coupling,
        "shortest_rise_samples": min(np.quantile(rises, 0.03) / 0.76, LONGEST_SEGMENT),
        "longest_rise_samples": min(np.quantile(rises, 0.97) / 0.76, LONGEST_SEGMENT),
    }
    if kind == "reset":
        circuit |= {"reset_codes": limit - baseline, "reset_samples": resets.fall if resets else 1}
    adc = Adc(
        bits=limits.bits,
        signed=limits.signed,
        baseline=int(np.clip(round(sign * baseline), limits.lowest, limits.highest)),
        polarity="positive" if sign > 0 else "negative",
        codes_per_unit=1,
    )
    slow = {} if rough.variance else _slow_trigger(signal, keys, rises, top, least_noise)
    filters, readout = Filters(**_rounded(keys)), Readout(**_rounded(circuit))
    return Choice(
        adc,
        filters,
        _rounded(slow),
        readout,
        mean,
        response,
        rough,
        least_noise,
        peak_per_step,
        limit,
    )


def channels_for(full_scale: float, noise: float) -> int:
    """Enough to resolve the noise; 2,048 for a scintillator, whose noise is given as 0."""
    wanted = full_scale / (1.5 * noise) if noise else 2048
    channels = min(_power_of_two(1.41 * wanted, 1024, 16384), 1 << int(np.log2(60 * full_scale)))
    if channels < 1024:
        raise PulsegateError("the pulses are too small, in codes, to fill 1024 channels")
    return channels


def _shaping(
    signal: Staircases,
    stairs: np.ndarray,
    light: np.ndarray,
    rises: np.ndarray,
    top: float,
    kind: str,
    lanes: int,
) -> tuple[dict[str, Any], Roughness, float]:
    """The keys of the fast trigger and the gap filter, and the noise of a pulse that has room."""
    direct, trigger = (
        kind == "photomultiplier",
        _trigger_samples(signal, float(np.median(rises)), top),
    )
    rough = signal.roughness(stairs, light, trigger, direct)
    # A longer trigger sees more photoelectrons at a time, and a pulse before its own light.
    if (
        rough.variance
        and (longer := max(rough.decay_samples / 4, 0.6 * np.median(rises))) > trigger
    ):
        trigger = min(round(longer), LONGEST_TRIGGER)
        rough = signal.roughness(stairs, light, trigger, direct)
    noise = max(signal.noise(trigger), 0.3 / np.sqrt(trigger))
    threshold = max(THRESHOLD_SIGMAS * noise, top / (200 if rough.variance else 1000))
    # The margin's first slope, for which threshold and margin are the root of a sum of squares.
    share = ROUGH_SIGMAS**2 * rough.variance / (2 * threshold)
    seen = delayed(signal.light(light, trigger, direct), trigger)
    precision = 0.005 if direct or rough.variance else 0.001
    margins = tail_margin(seen, threshold, share)
    heights = stairs[:, -max(2, stairs.shape[1] // 12) :].mean(axis=1)
    if rough.variance:  # what comes later is the equaliser's to mend, and no hold's
        at = signal.window_ends(stairs)[:, None] + np.arange(2 * trigger)
        heights = np.take_along_axis(stairs, at.clip(max=stairs.shape[1] - 1), axis=1).mean(axis=1)
    timing = _timing(stairs, heights, margins, trigger, threshold, noise, precision, lanes)
    # The roughest part of a tail stays in the segment, and so out of both means.
    timing["hold_samples"] = max(timing["hold_samples"], round(rough.decay_samples / 2))
    # Any closer, and two pulses' answers in the trigger would add up, or few photoelectrons count.
    gap = max(1, trigger - timing["hold_samples"], round(0.7 * rough.decay_samples))
    least = timing["overlap_samples"] + max(gap, lanes, round(1.5 * rough.decay_samples))
    flat = round(float(np.quantile(rises, 0.95))) + timing["lead_samples"]
    longest, least_noise = signal.best_mean(least, 5 * rough.decay_samples, flat, top / NEGLIGIBLE)
    # Short means give a line wings of noise, and widen those of a detector as sharp as germanium.
    sharp = top > SHARP_RANGE * least_noise and not (direct or rough.variance)
    gap = max(gap, longest // (4 if sharp else 24) - timing["overlap_samples"])
    keys = {
        "trigger_samples": trigger,
        "noise_codes": noise,
        "threshold_codes": threshold,
        "tail_slope": min(share, 100),
        "tail_limit_codes": max(top * HIDDEN_SHARE - threshold, threshold) if share else None,
        "light_samples": light_samples(trigger) if share else 1,
        "light_is_current": bool(share) and not direct,
        "gap_samples": min(gap, LONGEST_SEGMENT),
        "mean_samples": longest,
        "baseline_smoothing_samples": _power_of_two(longest / 16, 1, 16) if sharp else 1,
    }
    return timing | keys, rough, least_noise


def _slow_trigger(
    signal: Staircases, keys: dict[str, Any], rises: np.ndarray, top: float, least_noise: float
) -> dict[str, Any]:
    """The shortest that finds the smallest pulses worth measuring, if it beats the fast one."""
    rise, fast = float(np.quantile(rises, 0.9)) / 0.8, keys["trigger_samples"]
    most = min(
        keys["mean_samples"], LONGEST_TRIGGER, signal.quiet.shape[1] // 3, 12 * fast + 2 * rise
    )
    if most < 2 * fast:
        return {}

    def least_pulse(length: int, threshold: float) -> float:
        """A trapezoid that is shorter than the rise sees only a part of the pulse."""
        return threshold * (rise / length if rise > 2 * length else 1 / (1 - rise / (4 * length)))

    lengths = np.unique(np.geomspace(2 * fast, most, 12).round().astype(int)).tolist()
    thresholds = [
        max(THRESHOLD_SIGMAS * signal.noise(n), 2 * top * signal.left_over(n), top / 1000)
        for n in lengths
    ]
    found = np.array([least_pulse(*pair) for pair in zip(lengths, thresholds, strict=True)])
    best = int(np.argmax(found <= max(SLOW_SIGMAS * least_noise, top / 300, 1.15 * found.min())))
    if found[best] > 0.7 * least_pulse(fast, keys["threshold_codes"]):
        return {}
    return {"slow_samples": lengths[best], "slow_threshold_codes": thresholds[best]}


def _rise_times(stairs: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """From 10% to 90%, of the larger pulses. Soft limits give fractions of a sample."""
    bright = heights >= np.quantile(heights, 0.7)
    tenths = 10 * stairs[bright] / heights[bright, None]
    tenths = np.where(np.maximum.accumulate(tenths, axis=1) >= 9, np.maximum(tenths, 9), tenths)
    between = (tenths - 1).clip(0, 1) - (tenths - 8).clip(0, 1)  # so from 15% to 85%
    return between.sum(axis=1).clip(0.5) * 8 / 7


def _trigger_samples(signal: Staircases, rise: float, top: float) -> int:
    """Under half a rise, unless only a longer one finds pulses a hundredth of the largest."""
    length = int(np.clip(round(rise / 2.2), 1, LONGEST_TRIGGER))
    while length < min(rise - 1, LONGEST_TRIGGER):
        if THRESHOLD_SIGMAS * signal.noise(length) * rise / length <= top / 100:
            break
        length = min(length + 1 + length // 4, LONGEST_TRIGGER)
    return length


def _timing(
    stairs: np.ndarray,
    heights: np.ndarray,
    margins: np.ndarray,
    trigger: int,
    threshold: float,
    noise: float,
    precision: float,
    lanes: int,
) -> dict[str, int]:
    """A hold that keeps a pulse in one segment, and gaps that keep its charge out of the means."""
    fast = trapezoid(np.diff(stairs, prepend=0), trigger) + QUARTILE_SIGMAS * noise - margins
    fast[:, : 2 * trigger] = 0
    index = np.arange(fast.shape[1])
    tripped = np.maximum.accumulate(np.where(fast > threshold, index, -1), axis=1)
    busy = tripped > np.maximum.accumulate(np.where(fast <= threshold / 2, index, -1), axis=1)
    stairs, heights, busy = (x[busy.any(axis=1)] for x in (stairs, heights, busy))
    require(len(busy), "pulses pass the trigger's threshold", FEWEST_PULSES // 2)
    # After a long lull it is another pulse, too small for the survey.
    start = busy.argmax(axis=1)
    since = index - np.maximum.accumulate(np.where(busy, index, start[:, None]), axis=1)
    busy &= np.maximum.accumulate(since, axis=1) <= 6 * trigger + 8
    stop = len(index) - busy[:, ::-1].argmax(axis=1)
    lulls = [np.diff(np.flatnonzero(row)).max(initial=1) - 1 for row in busy]
    # A hold that is shorter than the trigger costs no pulses.
    hold = max(int(np.quantile(lulls, 0.99, method="lower")), min(trigger - 1, 3))

    def typical(at: np.ndarray, less: np.ndarray | float = 0) -> float:
        values = stairs[np.arange(len(at)), at.clip(0, len(index) - 1)] - less
        return float(values.clip(*np.quantile(values, [0.05, 0.95])).mean())

    allowed = max(noise / 2, precision * float(heights.mean()))
    leads, lags = range(int(start.min(initial=0)), len(index)), range(-2 * trigger, len(index))
    lead = next((n for n in leads if typical(start - 1 - n) <= noise / 2), int(np.median(start)))
    lag = next((n for n in lags if -typical(stop + n, heights) <= allowed), len(index) // 2)
    if not margins.any():  # charge that comes late in some pulses must be left out in all
        lag = max(lag, _settled(stairs, heights, stop, trigger, allowed))
    else:  # on a rough tail a pulse passes the raised threshold later, and would lift the baseline
        lead = max(lead, trigger)
    hold = min(max(hold, lead + lag), LONGEST_SEGMENT)
    overlap = int(np.clip(hold - lead - lag, 0, 2 * trigger + 3))
    # Longer than hardly any pulse is, and as long as that allows, since it speeds up `run`.
    shortest = _power_of_two((np.median(stop - start) + hold) / 2.2, lanes, 16)
    keys = {"hold": hold, "shortest": shortest, "lead": lead, "overlap": overlap}
    return {f"{name}_samples": value for name, value in keys.items()}


def _settled(
    stairs: np.ndarray, heights: np.ndarray, stop: np.ndarray, length: int, allowed: float
) -> int:
    """The samples after a segment from which the staircases scatter only with the noise."""
    area, bright = np.cumsum(stairs, axis=1), np.flatnonzero(heights >= np.median(heights))
    lags = np.arange(
        -2 * length, max(stairs.shape[1] * 5 // 6 - length - int(np.quantile(stop, 0.9)), 1)
    )
    at = (stop[bright, None] + lags - 1).clip(0, stairs.shape[1] - length - 1)
    misses = (area[bright[:, None], at + length] - area[bright[:, None], at]) / length - heights[
        bright, None
    ]
    variance = np.array([spread(column) ** 2 for column in misses.T])
    return int(lags[np.argmax(variance <= 1.3 * variance.min() + (2 * allowed) ** 2)])


def _power_of_two(value: float, least: int, most: int) -> int:
    return int(np.clip(2 ** round(np.log2(value)), least, most))


def _rounded(keys: dict[str, Any]) -> dict[str, Any]:
    """Plain numbers of six digits, for a config that people read."""
    return {
        name: float(f"{value:.6g}") if isinstance(value, float) else value
        for name, value in keys.items()
    }
