"""What the firmware makes of the recording that it is being trained on."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pulsegate.errors import PulsegateError

from ..config import filters_of
from ..detector_config import LONGEST_SEGMENT
from ..events import Events
from ..firmware.frames import FLAGS, flags_in
from ..firmware.processor import Processor
from ..firmware.records import segments_of_records
from ..signals.compatibility import CHECKED_SAMPLES, polarity_misfit
from ..signals.survey import FEWEST_PULSES, MOST_KEPT, Pulses, require
from .traces import Traces

MOST_EVENTS = 50_000
MOST_PILED = 0.15
MOST_ECHOES = 0.1
_CHECKED_EVENTS, _KEPT_EVENTS = 5000, 4000


@dataclass(frozen=True)
class Recorded:
    """Of the pulses that nothing disturbed."""

    heights: np.ndarray
    durations: np.ndarray
    rate: float  # of all pulses, a sample; 0 for triggered records
    first: Pulses  # the first of them, with their samples

    @classmethod
    def of(cls, processor: Processor, data: Traces) -> "Recorded":
        parts, kept, columns, totals = [], [], [np.zeros((4, 0))], Counter[str]()
        for codes, events, heights, durations in _segments(processor, data):
            lone = events.reasons & 0x3F == 0
            parts.append((heights[lone], durations[lone]))
            if lone.any() and totals["kept"] < _KEPT_EVENTS and totals["held"] < MOST_KEPT:
                at = np.rint(events.time) - totals["samples"] * (not data.triggered)
                gaps = np.diff(at, prepend=0, append=len(codes)) - durations.mean() / 2
                columns.append(
                    np.array([at + totals["held"], heights, gaps[:-1], gaps[1:]])[:, lone]
                )
                kept.append(codes)
                totals.update(kept=int(lone.sum()), held=len(codes))
            totals.update(samples=len(codes), events=len(events), busy=int(durations.sum()))
            if totals["events"] >= MOST_EVENTS:
                break
        heights, durations = (np.concatenate(column) for column in zip(*parts, strict=True))
        require(len(heights), "pulses are whole, unclipped and alone", FEWEST_PULSES // 2)
        idle = totals["samples"] - totals["busy"]
        if (piled := 1 - idle / totals["samples"]) > MOST_PILED and not data.triggered:
            raise PulsegateError(
                f"pulses fill {piled:.0%} of the time, so that many overlap and a lone one's "
                f"length cannot be told: record at a rate where they fill under {MOST_PILED:.0%}"
            )
        at, sizes, before, after = np.concatenate(columns, axis=1)
        sign = processor.config.adc.sign
        first = Pulses(np.concatenate(kept), sign, 1, at.astype(int), sizes, before, after)
        return cls(heights, durations, 0.0 if data.triggered else totals["events"] / idle, first)

    def longest_lone(self) -> int:
        """Large pulses last longest, so they are judged apart. Pairs are the longest of all."""
        piled = self.rate * float(self.durations.mean())
        large = self.heights >= np.quantile(self.heights, 0.8)
        # The pairs among large pulses are twice as common, since each is the sum of two.
        longest = max(
            np.quantile(self.durations[chosen], 1 - 0.002 - share, method="higher")
            for chosen, share in ((slice(None), 1.2 * piled), (large, 2.5 * piled))
        )
        doubt = 0.03 + 1.5 / np.sqrt(len(self.heights)) + 3 * piled
        return int(min(np.ceil(longest * (1 + doubt)), LONGEST_SEGMENT))

    def lone_pulses(self, longest: int) -> Pulses:
        return self.first[self.durations[: len(self.first.at)] <= longest]


def _segments(
    processor: Processor, data: Traces
) -> Iterator[tuple[np.ndarray, Events, np.ndarray, np.ndarray]]:
    """Each record or piece with its segments. Streams run on in time, as if they were one."""
    origin = 0
    for recording in data.recordings:
        feed, start = None, origin
        for block in data.blocks(recording):
            if block.ndim == 2:
                for record, found in zip(block, segments_of_records(processor, block), strict=True):
                    yield record, *found
            elif len(block) >= processor.lanes:
                feed = feed or processor.segment_feed()
                events, heights, durations = feed(block)
                yield block, events.later(0 if data.triggered else start), heights, durations
                origin += len(block)


def require_sound(processor: Processor, data: Traces, light_samples: int) -> None:
    """Refuses a design that takes one pulse for several, or that `run` would not use on this."""
    config, keys = processor.config, filters_of(processor.config)
    near = 4 * keys.single_samples + 2 * keys.slow_segment_samples + 8 * light_samples
    surplus = total = 0
    for _, events, heights, _ in _segments(processor, data):
        close = np.diff(events.start) < near
        # Real pulses come before a larger one as often as after it, and echoes only after it.
        surplus += int(np.sign(heights[:-1] - heights[1:]) @ close)
        if (total := total + len(events)) >= _CHECKED_EVENTS:
            break
    if surplus > MOST_ECHOES * total + 3 * np.sqrt(total / 4):
        raise PulsegateError(
            f"{surplus / total:.0%} of the segments are echoes of the one before: the pulses ring "
            "or have afterpulses, in a way that differs too much from one to the next"
        )
    for recording in data.recordings:
        if (block := next(data.blocks(recording))).ndim == 1:
            [found] = processor.evidence([block], hold_gain=0)
            faults = [FLAGS[flag] for flag in flags_in(found.counters)]
            if fault := polarity_misfit(config, block[None, :CHECKED_SAMPLES]) or "; ".join(faults):
                raise PulsegateError(
                    f"the design that was learned cannot follow its start: {fault}"
                )
