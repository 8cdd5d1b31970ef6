"""A tiny core with every kind of port, for tests of the tools around a core."""

import numpy as np

from pulsegate.firmware.core import Core, Field, Kernel, Stream, Word
from pulsegate.firmware.plumbing import packet_fifo

PACKET_BEATS = 8
TABLE = np.random.default_rng(0).integers(0, 2**16, 256)


def tiny_core():
    """Looks each byte of `samples` up in TABLE, and sends packets of eight on `results`."""
    core = Core("tiny", summary="A table look-up", item_samples=PACKET_BEATS)
    samples = Stream("samples", Word(8), item_beats=PACKET_BEATS)
    fields = [Field("first", "the first value"), Field("rest", "the others", PACKET_BEATS - 1)]
    values = Stream("values", Word(16), fields=fields, item_beats=PACKET_BEATS)
    config = core.config(
        "look_config", in_t=samples.word, out_t=values.word, FIRST=0, LAST=255, table=TABLE
    )
    core.add(Kernel("look", f"pg::lookup<{config}>", "layers/lookup.hpp", [samples], [values]))
    packet_fifo(core, values, buffered_packets=4)
    return core
