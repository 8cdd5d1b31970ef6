"""The `events` port: its packet FIFO, and its packets as `Events`."""

import numpy as np

from pulsegate.firmware.beats import bit_fields
from pulsegate.firmware.core import Core, Field, Kernel, Stream, Word
from pulsegate.firmware.plumbing import packet_fifo_registers

from ..events import REASONS, Events, reason
from .constants import POSITION_FRACTION, TALLY_FRACTION, TIME_FRACTION

BUFFERED_EVENTS = 448
_IN_FLIGHT = 48  # a full buffer that is being read must still take an event on every clock
# The two halves of `event` in pulse_beats.hpp, from the lowest bit up.
EVENT = {
    "event": {
        "start": (Word(36), "the sample at which its segment starts, modulo 2^36"),
        "position": (Word(22), "its channel times 2^7"),
        "reasons": (Word(6), f"a bit each for {', '.join(REASONS[:6])}"),
    },
    "detail": {
        "time": (Word(15), "the samples from the start to its constant-fraction time, times 2^5"),
        "tail": (Word(23, signed=True), "its late charge in channels, signed, times 2^7"),
        "weight": (Word(10), "its weight times 2^4"),
        "over_range": (Word(1), "1 if it is above full scale"),
    },
}
EVENT_WORD = Word(64 + sum(word.bits for word, _ in EVENT["detail"].values()))


def add_events_port(core: Core, events: Stream) -> None:
    fields = [
        Field(
            name, "from bit 0: " + "; ".join(f"{says} ({w.bits} bits)" for w, says in of.values())
        )
        for name, of in EVENT.items()
    ]
    port = Stream("events", Word(64), framed=True, fields=fields, item_beats=len(fields))
    port.meaning = "list mode: a packet for each segment"
    kept = Stream("events_kept", EVENT_WORD, BUFFERED_EVENTS + _IN_FLIGHT, item_beats=1)
    credits = Stream("events_credits", Word(1), item_beats=1)
    lossless, sent, dropped = registers = packet_fifo_registers("events")
    core.registers += registers
    config = core.config("events_writer_config", beat_t=EVENT_WORD, BEATS=1, DEPTH=BUFFERED_EVENTS)
    kernel = "events_writer", f"pg::packet_writer<{config}>", "plumbing/packet_fifo.hpp"
    core.add(Kernel(*kernel, [events, credits], [kept], [lossless, dropped]))
    kernel = "events_sender", "pg::event_sender", "gamma/event_sender.hpp"
    core.add(Kernel(*kernel, [kept], [port, credits], [sent]))


def events_in(beats: np.ndarray, end: int) -> Events:
    """The port's beats, whose times lie in the 2^36 samples before `end`."""
    found: dict[str, np.ndarray] = {}
    for half, layout in zip(beats.reshape(-1, 2).T, EVENT.values(), strict=True):
        found |= bit_fields(half, {name: word for name, (word, _) in layout.items()})
    start = np.maximum(end - (end - found["start"]) % 2**36, 0)
    return Events(
        start=start,
        time=start + found["time"] / 2**TIME_FRACTION,
        channel=(found["position"] + 0.5) / 2**POSITION_FRACTION,
        tail_ratio=found["tail"] / (found["position"] + 0.5),
        weight=found["weight"] / 2**TALLY_FRACTION,
        reasons=found["reasons"] | found["over_range"] * reason("over_range"),
    )
