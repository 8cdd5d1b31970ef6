"""A core on a CPU, fed frame after frame, so that its state runs on from one to the next."""

from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np

from pulsegate.designs import Design
from pulsegate.firmware.beats import bit_fields
from pulsegate.firmware.core import Core
from pulsegate.firmware.dsp.reference import HEIGHT_FRACTION
from pulsegate.firmware.emulator import Emulator

from ..config import Config
from ..events import Events
from ..reference.sums import TERMS, Evidence, Sums
from . import constants as fixed
from .lanes import as_beats, lanes_of
from .list_mode import events_in
from .processor_core import PULSE, TALLY, build_core, front_end_core

Beats = Mapping[str, np.ndarray]
Segments = tuple[Events, np.ndarray, np.ndarray]  # with their heights in codes, and durations
EVIDENCE = ("tallies", "counter_values", "piled_bins")  # the streams that `evidence_in` reads


class Processor:
    """The whole core or its front end, compiled for this CPU."""

    def __init__(self, config: Config, core: Core) -> None:
        self.config, self.core, self.emulator = config, core, Emulator(core)
        self.lanes = lanes_of(core)

    @classmethod
    def whole(cls, design: Design[Config]) -> "Processor":
        return cls(design.config, build_core(design, emulation=True))

    @classmethod
    def front_end(cls, config: Config) -> "Processor":
        return cls(config, front_end_core(config, emulation=True))

    def start(self, taps: Iterable[str] = (), **settings: int) -> Callable[..., Beats]:
        """From a reset: a function from each next frame, and new settings, to the ports' beats.

        A frame has any length of a beat or more. Samples that do not fill a last beat are left out.
        """
        session = self.emulator.start(list(taps))

        def feed(codes: np.ndarray, **changes: int) -> Beats:
            registers = settings | changes | {"frame_samples": len(codes)}
            return session.feed(
                {"samples": as_beats(codes, self.lanes)}, settings=registers
            ).streams

        return feed

    def evidence(self, frames: Iterable[np.ndarray], **settings: int) -> Iterator[Evidence]:
        feed, end = self.start(EVIDENCE, **settings), 0
        for codes in frames:
            end += len(codes)
            yield self.evidence_in(feed(codes), end)

    def evidence_in(self, beats: Beats, end: int) -> Evidence:
        """From the beats, with those of `EVIDENCE`, of the frame that ends at that sample."""
        config, one = self.config, 2**fixed.TALLY_FRACTION
        tallies = bit_fields(beats["tallies"], TALLY)
        channel, weight, size = tallies["channel"], tallies["weight"], tallies["term_weight"]
        place = tallies["kind"] * config.channels + tallies["term_channel"] % config.channels
        weights, squares = (
            np.bincount(channel, part / one, config.channels)[: config.channels]
            for part in (weight, (weight**2 + one // 2) // one)
        )
        terms = np.bincount(place, size / one, len(TERMS) * config.channels).reshape(len(TERMS), -1)
        names = (field.name for field in self.core.stream("counter_values").fields)
        counters = dict(zip(names, beats["counter_values"].tolist(), strict=True))
        noises = (counters[name] / one for name in ("pair_noise", "piled_noise"))
        sums = Sums(weights, squares, terms, *noises)
        matrix = beats["piled_bins"].reshape(config.energy_bins, -1)
        return Evidence(counters, matrix, sums, events_in(beats["events"], end))

    def segment_feed(self, **settings: int) -> Callable[[np.ndarray], Segments]:
        """From a reset: a function from each next piece to its events, heights and durations."""
        feed, end = self.start(["pulses"], hold_gain=0, **settings), 0

        def segments(codes: np.ndarray) -> Segments:
            nonlocal end
            beats, end = feed(codes), end + len(codes)
            events = events_in(beats["events"], end)
            pulses = bit_fields(beats["pulses"][: len(events)], PULSE)
            return events, pulses["height"] / 2**HEIGHT_FRACTION, pulses["duration"]

        return segments
