"""The integers that a design with filters gives its firmware, and that its reference shares."""

import math
from dataclasses import dataclass

from pulsegate.firmware.dsp.reference import CURRENT_FRACTION, HEIGHT_FRACTION, leak_code

from .config import Config
from .detector_config import Filters

# Fractional bits, as in pulse_beats.hpp and corrector.hpp.
GAIN_FRACTION, POSITION_FRACTION, TALLY_FRACTION, SPECTRUM_FRACTION = 22, 7, 4, 10
TRIGGER_FRACTION = 4
TIME_BITS, POSITION_BITS = 36, 22
METHODS = ("network", "classical")
REASONS = ("clipped", "reset", "no_headroom", "close_before", "close_after", "long")
# The counters that put a frame beyond what the core can follow.
FLAGS = {
    "too_fast": "pulses fill two thirds of the live time",
    "overloaded": "the signal is clipped or too high for seven eighths of the time",
    "decay_lost": "the decay time is an eighth or more from the design's",
    "gain_lost": "the held line has moved by a sixteenth",
    "saturated": "a channel is full: use shorter frames",
}
_RATE_SEGMENTS = 100  # the live-time weight remembers as long as this many segments last
_QUICK_BASELINE = 1024  # samples; with a restorer this quick, the trigger must be quick too


@dataclass(frozen=True)
class Settings:
    """The design's value of each run-time setting."""

    frame_samples: int
    baseline: int
    leak: int
    threshold: int
    gain: int
    hold_gain: int
    corrected: int


def filters_of(config: Config) -> Filters:
    assert config.filters
    return config.filters


def settings(config: Config) -> Settings:
    filters = filters_of(config)
    return Settings(
        frame_samples=config.frame_samples,
        baseline=config.adc.baseline,
        leak=leak_code(filters.decay_samples),
        threshold=max(2, round(_in_trigger(filters, filters.threshold_codes))),
        gain=round(2**GAIN_FRACTION / filters.codes_per_channel),
        hold_gain=int(filters.held_line is not None),
        corrected=int(filters.method == "network"),
    )


def finder_constants(config: Config) -> dict[str, int]:
    """What `C` holds in pulse_finder.hpp, besides the settings, the types and the table."""
    filters, designed = filters_of(config), settings(config)
    baseline_shift = filters.baseline_samples.bit_length() - 1
    patience = 2 if filters.baseline_samples <= _QUICK_BASELINE else 8
    follow = _in_trigger(filters, filters.noise_codes) / patience
    remembered = _RATE_SEGMENTS * (filters.typical_samples + filters.gap_samples)
    return {
        "lowest": config.adc.lowest,
        "highest": config.adc.highest,
        "negative": int(config.adc.sign < 0),
        "trigger_samples": filters.trigger_samples,
        "hold": filters.hold_samples,
        "shortest_samples": filters.shortest_samples,
        "follow_shift": min(max(round(math.log2(follow)), 0), 20),
        "first": round(_in_trigger(filters, filters.leakage_codes * filters.trigger_samples)),
        "tail_margin": round(16 * _in_trigger(filters, filters.tail_share)),
        "reset_drop": 2 * designed.threshold if filters.resets else 0,
        "recovery_samples": filters.recovery_samples,
        "lead_samples": filters.lead_samples,
        "leakage": round(filters.leakage_codes * 2**CURRENT_FRACTION),
        "baseline_shift": baseline_shift,
        "shift": baseline_shift + 2 + max(10, round(math.log2(filters.full_scale_codes))),
        "dead_zone": round(32 * filters.noise_codes * math.sqrt(filters.trigger_samples)),
        "most_trim": designed.leak // 7 if filters.track_decay else 0,
        "longest": filters.mean_samples,
        "overlap": filters.overlap_samples,
        "gap_samples": filters.gap_samples,
        "single_samples": filters.single_samples,
        "ceiling": filters.ceiling,
        "rate_shift": max(9, round(math.log2(remembered))),
    }


def weigher_constants(config: Config) -> dict[str, int]:
    """What `C` holds in pulse_weigher.hpp."""
    filters, line = filters_of(config), filters_of(config).held_line
    steps = 1024 * line.height_codes / line.fwhm_codes if line else 1
    return {
        "channels": filters.channels,
        "row_shift": (filters.channels // config.energy_bins).bit_length() - 1,
        "gap_samples": filters.gap_samples,
        "single_samples": filters.single_samples,
        "line": round(line.height_codes * 2**HEIGHT_FRACTION) if line else 0,
        "line_reach": round(1.5 * line.fwhm_codes * 2**HEIGHT_FRACTION) if line else 0,
        "drift_shift": min(max(math.ceil(math.log2(steps)), 8), 24),
    }


def _in_trigger(filters: Filters, codes: float) -> float:
    """The trigger's answer to a step."""
    return codes * filters.trigger_samples * 2**TRIGGER_FRACTION
