"""The integers that a design with filters gives its firmware."""

import math
from dataclasses import dataclass

from pulsegate.firmware.dsp.reference import CURRENT_FRACTION, HEIGHT_FRACTION, leak_code

from ..config import Config, filters_of
from ..detector_config import EqualiserSection, Filters
from ..reference.sums import FEWEST_PULSES

# Fractional bits, as in pulse_beats.hpp and network_correction.hpp.
GAIN_FRACTION, POSITION_FRACTION, TALLY_FRACTION, SPECTRUM_FRACTION = 22, 7, 4, 10
TRIGGER_FRACTION, TIME_FRACTION, RATE_FRACTION = 4, 5, 20
_RATE_SLACK = 1.15  # over the highest rate, so that a source at that rate is not flagged
_MANTISSA_BITS = 16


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
    most_starts: int


def settings(config: Config) -> Settings:
    filters = filters_of(config)
    starts = -math.expm1(-_RATE_SLACK * (filters.highest_rate or 0))
    return Settings(
        frame_samples=config.frame_samples,
        baseline=config.adc.baseline,
        leak=leak_code(filters.decay_samples),
        threshold=_threshold(filters.threshold_codes, filters.trigger_samples),
        gain=round(2**GAIN_FRACTION / filters.codes_per_channel),
        hold_gain=int(filters.held_line is not None),
        corrected=int(filters.method == "network"),
        most_starts=math.ceil(starts * 2**RATE_FRACTION),
    )


def processor_constants(config: Config) -> dict[str, int]:
    """What `C` holds in pulse_processor.hpp, besides the settings, the types and the table."""
    filters, designed = filters_of(config), settings(config)
    limit = filters.tail_limit_codes
    return {
        "lowest": config.adc.lowest,
        "highest": config.adc.highest,
        "negative": int(config.adc.sign < 0),
        "boost": filters.boost,
        "trigger_samples": filters.trigger_samples,
        "blind_samples": filters.blind_samples,
        "shortest_samples": filters.shortest_samples,
        "delay": filters.slow_segment_samples,
        "slow_after": filters.single_samples if filters.slow_samples else 0,
        "slow_lead": filters.slow_lead_samples,
        "slow_time": max(filters.slow_segment_samples - filters.single_samples, 0),
        "tail_margin": round(
            16 * filters.tail_slope * filters.trigger_samples * 2**TRIGGER_FRACTION
        ),
        "tail_limit": _threshold(limit, filters.trigger_samples) if limit else 0,
        "light_samples": filters.light_samples,
        "light_is_current": int(filters.light_is_current),
        "reset_drop": 2 * designed.threshold if filters.resets else 0,
        "recovery_samples": filters.recovery_samples,
        "stuck_samples": filters.stuck_samples,
        "lead_samples": filters.lead_samples,
        "leakage": round(filters.leakage_codes * 2**CURRENT_FRACTION),
        "baseline_shift": filters.baseline_samples.bit_length() - 1,
        "baseline_smoothing": filters.baseline_smoothing_samples,
        "shift": filters.decay_memory.bit_length() - 1,
        "dead_zone": filters.dead_zone_codes,
        "most_trim": designed.leak // 7 if filters.track_decay else 0,
        "longest": filters.mean_samples,
        "overlap": filters.overlap_samples,
        "gap_samples": filters.gap_samples,
        "single_samples": filters.single_samples,
        "prompt_shift": filters.prompt_samples.bit_length() - 1,
        "prompt_end": filters.prompt_end_samples,
        "ceiling": filters.ceiling,
        "rate_shift": filters.rate_memory.bit_length() - 1,
    }


def trigger_constants(filters: Filters, slow: bool) -> dict[str, int]:
    """What `C` holds in trigger.hpp."""
    keys = filters.slow_trigger if slow else filters.fast_trigger
    scale = keys.samples * 2**TRIGGER_FRACTION
    return {
        "samples": keys.samples,
        "threshold": _threshold(keys.threshold_codes, keys.samples),
        "hold": keys.hold_samples,
        "settling": keys.hold_samples + filters.single_samples + 2 * keys.samples * slow,
        "follow_shift": min(max(round(math.log2(keys.follow_codes * scale * 16)), 0), 20),
        "first": round(filters.leakage_codes * keys.samples * scale),
    }


def section_constants(section: EqualiserSection) -> dict[str, int]:
    """What a section's config holds in equaliser.hpp."""
    exponent = min(_MANTISSA_BITS + 1 - math.frexp(section.gain)[1], 48)
    mantissa = min(round(section.gain * 2**exponent), 2 ** (_MANTISSA_BITS + 1) - 1)
    return section.model_dump(exclude={"gain"}) | {"mantissa": mantissa, "exponent": exponent}


def counter_constants(config: Config) -> dict[str, int]:
    """What `C` holds in loss_free_counter.hpp."""
    filters, line = filters_of(config), filters_of(config).held_line
    return {
        "channels": filters.channels,
        "row_shift": (filters.channels // config.energy_bins).bit_length() - 1,
        "gap_samples": filters.gap_samples,
        "single_samples": filters.single_samples,
        "delay": filters.slow_segment_samples,
        "hidden": round(filters.hidden_codes / filters.codes_per_channel * 2**POSITION_FRACTION),
        "small": round(filters.small_codes / filters.codes_per_channel * 2**POSITION_FRACTION),
        "fewest": FEWEST_PULSES,
        "line": round(line.height_codes * 2**HEIGHT_FRACTION) if line else 0,
        "line_reach": round(1.5 * line.fwhm_codes * 2**HEIGHT_FRACTION) if line else 0,
        "drift_shift": line.steps.bit_length() - 1 if line else 8,
        "batch_pulses": round(128 / line.share) if line else 1,
    }


def _threshold(codes: float, samples: int) -> int:
    return max(2, round(codes * samples * 2**TRIGGER_FRACTION))
