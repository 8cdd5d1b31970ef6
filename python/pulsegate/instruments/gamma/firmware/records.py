"""Triggered records through the core: each from a reset, on the baseline that its start shows."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..config import Config, filters_of
from ..events import reason
from ..reference import is_clipped, levels
from .processor import Processor, Segments

_DOUBT_SIGMAS = 3.5
_MOST_QUIET = 4  # times the energy filter's mean; an earlier pulse's second tail bends a longer one


def segments_of_records(processor: Processor, records: np.ndarray) -> Iterator[Segments]:
    """For each row, what `Processor.segment_feed` gives for a stream.

    A clipped sample after the record's end closes the last gap, so a pulse is measured on as much
    as the record holds, or else flagged.
    """
    config, keys = processor.config, filters_of(processor.config)
    adc, length = config.adc, records.shape[1]
    # Long enough for that last segment to end and be measured too.
    spare = keys.slow_segment_samples + keys.recovery_samples + keys.mean_samples
    spare += 2 * keys.single_samples + 32
    padded = np.empty((length + spare) // 16 * 16, records.dtype)
    for record, baseline in zip(records, baselines(config, records).tolist(), strict=True):
        padded[:length], padded[length:] = record, baseline
        padded[length] = adc.highest if adc.sign > 0 else adc.lowest
        events, heights, durations = processor.segment_feed(baseline=baseline)(padded)
        own, cut = events.start < length, events.start + durations > length
        if not is_clipped(record[-keys.single_samples :], adc).any():
            kept = events.reasons & ~reason("clipped") & ~reason("reset") & ~reason("long")
            reasons = np.where(cut, kept | reason("close_after"), events.reasons)
            events = replace(events, reasons=reasons)
        yield events[own], heights[own], durations[own]


def baselines(config: Config, records: np.ndarray) -> np.ndarray:
    """The code to which each record's start decays.

    A record may begin on a tail, so this comes from the slope as well as the level. A short
    pre-trigger tells little of the slope. So a record has its own value only if that clearly
    differs from the design's, and from that of the records around it.
    """
    from ..reference.equaliser import pole_zero, trapezoid

    keys, adc = filters_of(config), config.adc
    if not keys.leak:
        return np.full(len(records), adc.baseline)
    current = pole_zero(levels(records, adc).astype(float), keys.leak)
    length = max(keys.trigger_samples, min(keys.rise_samples // 2, records.shape[1] // 16))
    fast = trapezoid(current, length)
    rising = fast - np.median(fast[:, 2 * length :], axis=1, keepdims=True) > keys.threshold_codes
    rising[:, : 2 * length], rising[:, -1] = False, True
    ends = np.maximum(rising.argmax(axis=1) - keys.lead_samples - length, 4)
    counts = np.minimum(ends, _MOST_QUIET * keys.mean_samples + 32)
    time = np.arange(ends.max()) - (ends - (counts + 1) / 2)[:, None]
    time *= np.abs(time) < counts[:, None] / 2
    lever = (time**2).sum(axis=1)
    stairs = np.cumsum(current[:, : ends.max()], axis=1)
    own = ((time * stairs).sum(axis=1) / lever) / keys.leak

    assert config.readout
    white = max(config.readout.noise_codes, 0.3)
    wander = np.hypot(white * keys.leak, config.readout.current_noise_codes)
    doubt = _DOUBT_SIGMAS * np.sqrt(white**2 / lever + 1.2 * wander**2 / counts) / keys.leak
    usual = float(np.median(own))
    if abs(usual) < 1.25 * np.median(doubt) / np.sqrt(len(records)):
        usual = 0.0
    level = np.where(np.abs(own - usual) > doubt, own, usual)
    codes = np.rint(adc.baseline + adc.sign * level)
    return np.asarray(codes.clip(adc.lowest + 1, adc.highest - 1), int)
