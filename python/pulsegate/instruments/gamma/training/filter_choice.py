"""The filters, and a simulated readout, that suit a surveyed recording."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pulsegate.errors import PulsegateError

from ..config import Adc
from ..detector_config import LONGEST_SEGMENT, Filters, Readout
from ..signals.readout_survey import (
    FEWEST_PULSES,
    Survey,
    require,
    steps,
)
from .readout_staircases import Staircases, find_resets

THRESHOLD_SIGMAS = 6.2  # over the lower quartile, so 5.5 over the mean
QUARTILE_SIGMAS = 0.67
FULL_SCALE = 2.1  # over the largest pulses, so that their sums are in range
NEGLIGIBLE = 20_000  # noise this far under the largest pulses widens no line
NOMINAL_KEV = 3000  # the full scale that an uncalibrated design simulates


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
    kind, limits, sign = found.kind(data.sample_period_s), data.limits, found.pulses.sign
    signal, light = Staircases(found, data.triggered), kind == "photomultiplier"
    stairs = signal.around_pulses(whole_tail=light)
    heights = stairs[:, -found.rise - 1 :].mean(axis=1)
    top, rises = float(np.quantile(heights, 0.995)), _rise_times(stairs, heights)
    keys, least_noise = _shaping(signal, stairs, rises, top, light, lanes)
    trigger = keys["trigger_samples"]

    resets = find_resets(found, keys["threshold_codes"], trigger) if kind == "reset" else None
    rail = limits.highest if sign > 0 else -limits.lowest
    baseline, limit = (resets.floor, resets.trip) if resets else (signal.baseline, rail)
    peak_per_step = float(1 / found.staircase[found.lead + found.settle])
    full_scale = min(FULL_SCALE * top, (limit - baseline) / peak_per_step)
    wanted = 2048 if light else full_scale / (1.5 * least_noise)
    channels = min(_power_of_two(1.41 * wanted, 1024, 16384), 1 << int(np.log2(60 * full_scale)))
    if channels < 1024:
        raise PulsegateError("the pulses are too small, in codes, to fill 1024 channels")

    coupling = signal.coupling() if light else None
    remembered = coupling / 32 if coupling else 1024 * keys["mean_samples"]
    clear = keys["lead_samples"] + keys["overlap_samples"] + 2 * trigger + found.rise + 1
    shared = {"decay_samples": found.decay_samples, "leakage_codes": signal.leakage}
    keys |= shared | {
        "track_decay": kind == "rc" and found.leak < 1 / 33,
        "baseline_samples": _power_of_two(remembered, 64, 1 << 20),
        "single_samples": LONGEST_SEGMENT,
        "typical_samples": keys["shortest_samples"],
        "resets": kind == "reset",
        "recovery_samples": clear + (resets.settling if resets else 0),
        "ceiling": sign * rail,
        "channels": channels,
        "codes_per_channel": full_scale / channels,
    }
    circuit = _circuit(signal, keys, rises, least_noise, light) | shared
    circuit |= {
        "kind": kind,
        "codes_per_kev": full_scale / NOMINAL_KEV,
        "coupling_samples": coupling,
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
    filters, readout = Filters(**_rounded(keys)), Readout(**_rounded(circuit))
    return Choice(adc, filters, readout, least_noise, peak_per_step, limit)


def _shaping(
    signal: Staircases, stairs: np.ndarray, rises: np.ndarray, top: float, light: bool, lanes: int
) -> tuple[dict[str, Any], float]:
    """The keys of the trigger and of the gap filter, and the noise of a pulse that has room."""
    trigger = _trigger_samples(signal, float(np.median(rises)), top)
    noise = max(signal.noise(trigger), 0.3 / np.sqrt(trigger))
    roughness = signal.roughness(trigger, noise) if light else 0.0
    threshold, tail_share = _threshold(noise, top, roughness)
    tails = np.pad(signal.levels(stairs), ((0, 0), (trigger, 0)))[:, :-trigger].clip(0)
    precision = 0.005 if light else 0.001
    timing = _timing(stairs, tail_share * tails, trigger, threshold, noise, precision, lanes)
    # Any closer, and two pulses' answers in the trigger would add up, or few photoelectrons count.
    rough_decay = 1 / signal.found.leak if roughness else 0
    gap = max(1, trigger - timing["hold_samples"], round(0.7 * rough_decay))
    least = timing["overlap_samples"] + max(gap, lanes, round(1.5 * rough_decay))
    flat = round(float(np.quantile(rises, 0.95))) + timing["lead_samples"]
    longest, least_noise = signal.best_mean(least, flat, top / NEGLIGIBLE)
    keys = {
        "trigger_samples": trigger,
        "noise_codes": noise,
        "threshold_codes": threshold,
        "tail_share": tail_share,
        "gap_samples": gap,
        "mean_samples": longest,
    }
    return timing | keys, least_noise


def _circuit(
    signal: Staircases, keys: dict[str, Any], rises: np.ndarray, least_noise: float, light: bool
) -> dict[str, Any]:
    """What gives the simulator these rise times and this noise."""
    white, leak = keys["noise_codes"] * np.sqrt(keys["trigger_samples"] / 2), signal.found.leak
    if light:
        rise = float(np.median(rises))
        blur = np.exp(-3 / rise)
        passed = (1 - blur) ** 2 * (1 + (blur - 1 + leak) ** 2 / (1 - blur**2))  # of shot noise
        shortest = longest = rise / 2
        own = {"smoothing_samples": rise / 3, "fwhm_at_1_mev_kev": 25}
        own["shot_noise_codes"] = signal.roughness(1, signal.noise(1)) / passed
    else:
        shortest, longest = np.quantile(rises, [0.03, 0.97]) / [0.66, 0.76]
        mean, flat = (
            keys["mean_samples"],
            round(float(np.quantile(rises, 0.95))) + keys["lead_samples"],
        )
        wander = (least_noise**2 - 2 * white**2 / mean) / (2 * mean / 3 + flat) - (
            leak * white
        ) ** 2
        own = {"current_noise_codes": np.sqrt(max(wander, 0)), "fwhm_at_1_mev_kev": 1.35}
    return own | {
        "noise_codes": white,
        "shortest_rise_samples": min(shortest, longest, LONGEST_SEGMENT),
        "longest_rise_samples": min(longest, LONGEST_SEGMENT),
    }


def _rise_times(stairs: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """From 10% to 90%, of the larger pulses. Soft limits give fractions of a sample."""
    bright = heights >= np.quantile(heights, 0.7)
    tenths = 10 * stairs[bright] / heights[bright, None]
    between = (tenths - 1).clip(0, 1) - (tenths - 8).clip(0, 1)  # so from 15% to 85%
    return between.sum(axis=1).clip(0.5) * 8 / 7


def _trigger_samples(signal: Staircases, rise: float, top: float) -> int:
    """Under half a rise, unless only a longer one finds pulses a hundredth of the largest."""
    length = int(np.clip(round(rise / 2.2), 1, 128))
    while length < min(rise - 1, 128):
        if THRESHOLD_SIGMAS * signal.noise(length) * rise / length <= top / 100:
            break
        length = min(length + 1 + length // 4, 128)
    return length


def _threshold(noise: float, top: float, roughness: float) -> tuple[float, float]:
    """A threshold and a share of the tail that together stay five sigmas above a rough tail."""
    threshold = max(THRESHOLD_SIGMAS * noise, top / 1000)
    if not roughness:
        return threshold, 0.0
    threshold = max(2 * threshold, top / 250)  # so that the share, which hides pulses, is small
    clear = threshold - QUARTILE_SIGMAS * noise
    return threshold, min(12.5 * roughness / (clear + np.sqrt(clear**2 - 25 * noise**2)), 1.0)


def _timing(
    stairs: np.ndarray,
    margins: np.ndarray,
    trigger: int,
    threshold: float,
    noise: float,
    precision: float,
    lanes: int,
) -> dict[str, int]:
    """A hold that keeps a pulse in one segment, and gaps that keep its charge out of the means."""
    fast = (
        np.pad(steps(stairs, trigger), ((0, 0), (2 * trigger - 1, 0)))
        + QUARTILE_SIGMAS * noise
        - margins
    )
    index = np.arange(fast.shape[1])
    tripped = np.maximum.accumulate(np.where(fast > threshold, index, -1), axis=1)
    busy = tripped > np.maximum.accumulate(np.where(fast <= threshold / 2, index, -1), axis=1)
    stairs, busy = stairs[busy.any(axis=1)], busy[busy.any(axis=1)]
    require(len(busy), "pulses pass the trigger's threshold", FEWEST_PULSES // 2)
    start, stop = busy.argmax(axis=1), len(index) - busy[:, ::-1].argmax(axis=1)
    lulls = [np.diff(np.flatnonzero(row)).max(initial=1) - 1 for row in busy]
    # A hold that is shorter than the trigger costs no pulses.
    hold = max(int(np.quantile(lulls, 0.99, method="lower")), min(trigger - 1, 3))

    def typical(at: np.ndarray, less: np.ndarray | float = 0) -> float:
        values = stairs[np.arange(len(at)), at.clip(0, len(index) - 1)] - less
        return float(values.clip(*np.quantile(values, [0.05, 0.95])).mean())

    heights = stairs[:, -max(2, len(index) // 12) :].mean(axis=1)
    allowed = max(noise / 2, precision * float(heights.mean()))
    leads, lags = range(int(start.min(initial=0)), len(index)), range(-2 * trigger, len(index))
    lead = next((n for n in leads if typical(start - 1 - n) <= noise / 2), int(np.median(start)))
    lag = next((n for n in lags if -typical(stop + n, heights) <= allowed), len(index) // 2)
    hold = min(max(hold, lead + lag), LONGEST_SEGMENT)
    overlap = int(np.clip(hold - lead - lag, 0, 2 * trigger + 3))
    # Longer than hardly any pulse is, and as long as that allows, since it speeds up `run`.
    shortest = _power_of_two((np.median(stop - start) + hold) / 2.2, lanes, 16)
    keys = {"hold": hold, "shortest": shortest, "lead": lead, "overlap": overlap}
    return {f"{name}_samples": value for name, value in keys.items()}


def _power_of_two(value: float, least: int, most: int) -> int:
    return int(np.clip(2 ** round(np.log2(value)), least, most))


def _rounded(keys: dict[str, Any]) -> dict[str, Any]:
    """Plain numbers of six digits, for a config that people read."""
    return {
        name: float(f"{value:.6g}") if isinstance(value, float) else value
        for name, value in keys.items()
    }
