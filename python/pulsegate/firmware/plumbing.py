"""Kernels that every core needs: forks, joins, and the packet FIFO through which results leave."""

from dataclasses import replace
from string import ascii_lowercase

from pulsegate.errors import PulsegateError

from .core import Core, Field, Kernel, Register, Stream, Word

CREDIT_CLOCKS = 32  # more than a beat takes to pass the sender and be credited, in either flow


def fork(core: Core, stream: Stream, copies: int) -> list[Stream]:
    """Copy a stream, which can have only one reader, for several.

    Parameters
    ----------
    core : Core
        Gains the kernel that copies.
    stream : Stream
        The beats to copy.
    copies : int
        How many streams to make.

    Returns
    -------
    list of Stream
        Each has the same beats. Building the core makes them as deep as they must be.
    """
    if copies < 1:
        raise PulsegateError(f"a fork of {stream.name} needs at least one copy, not {copies}")
    if copies == 1:
        return [stream]
    sides = [*ascii_lowercase, *range(len(ascii_lowercase), copies)][:copies]
    branches = [replace(stream, name=f"{stream.name}_{side}") for side in sides]
    cpp_type = f"pg::fork<{', '.join([stream.word.cpp] * (1 + copies))}>"
    name = f"{stream.name}_fork"
    core.add(Kernel(name, cpp_type, "plumbing/fork.hpp", [stream], branches, fork=True))
    return branches


def join(core: Core, first: Stream, second: Stream) -> Stream:
    """Put a packet of one stream and then a packet of another into one packet, over and over.

    Parameters
    ----------
    core : Core
        Gains the kernel that joins.
    first, second : Stream
        Such as an event's stamp and its scores. A packet is the stream's `fields`, or else its
        `item_beats`, which are named after the stream.

    Returns
    -------
    Stream
        It is as wide as both need, and has the fields of both. Where two have one name, the second
        gets its stream's name in front.
    """
    word = Word.holding(
        min(first.word.low, second.word.low), max(first.word.high, second.word.high)
    )
    if word.bits > 63:
        raise PulsegateError(
            f"a join takes up to 63 bits, and {first.name} and {second.name} need more"
        )
    fields: list[Field] = []
    for stream in (first, second):
        plain = Field(
            stream.name, stream.meaning, stream.item_beats or 1, signed=stream.word.signed
        )
        for field in stream.typed_fields or [replace(plain, scale=stream.scale or 1.0)]:
            if stream.word != word and (field.beats > 1 or field.signed != stream.word.signed):
                raise PulsegateError(
                    f"the field {field.name} is not one beat of {stream.name}'s own type, so the "
                    f"stream cannot be widened: give it {word.cpp}"
                )
            taken = any(other.name == field.name for other in fields)
            fields.append(replace(field, name=f"{stream.name}_{field.name}") if taken else field)
    joined = Stream(f"{first.name}_joined", word, fields=fields)
    joined.item_beats, head = joined.packet_beats, first.packet_beats or first.item_beats or 1
    config = core.config(
        f"{joined.name}_config",
        **{"a_t": first.word, "b_t": second.word, "joint_t": word, "out_t": word},
        **dict.fromkeys(["A_SHIFT", "B_SHIFT", "SHIFT", "OFFSET"], 0),
        LOW=word.low,
        HIGH=word.high,
        A_BEATS=head,
        B_BEATS=joined.item_beats - head,
    )
    kernel = f"{first.name}_join", f"pg::concatenate<{config}>", "layers/merge.hpp"
    core.add(Kernel(*kernel, [first, second], [joined]))
    return joined


def packet_fifo(
    core: Core, packets: Stream, name: str = "results", buffered_packets: int = 2
) -> Stream:
    """Send packets out on an AXI-Stream port, dropping and counting those a blocked host misses.

    Parameters
    ----------
    core : Core
        Gains the port and the registers ``NAME_lossless``, ``NAME_sent`` and ``NAME_dropped``.
    packets : Stream
        Its `fields` are the layout of one packet.
    name : str
        The port's name.
    buffered_packets : int
        At least so many packets wait for a blocked host.

    Returns
    -------
    Stream
        The port, with TLAST on each packet's last beat. Its TDATA has the next of 8, 16, 32, ...
        bits, and a signed word is extended.
    """
    beats = packets.packet_beats
    if not beats:
        raise PulsegateError(f"a packet FIFO needs packets: give the stream {packets.name} fields")
    # A host that is always ready must lose nothing while credits are on their way.
    depth = max(buffered_packets * beats, beats + CREDIT_CLOCKS)
    kept = Stream(f"{name}_kept", packets.word, depth, item_beats=beats)
    credits = Stream(f"{name}_credits", Word(1), item_beats=beats)
    kept.fields, kept.meaning = packets.fields, packets.meaning
    config = core.config(f"{name}_writer_config", beat_t=packets.word, BEATS=beats, DEPTH=depth)
    lossless, _, dropped = registers = packet_fifo_registers(name)
    core.registers += registers  # in this order, whichever kernel has them
    kernel = f"{name}_writer", f"pg::packet_writer<{config}>", "plumbing/packet_fifo.hpp"
    core.add(Kernel(*kernel, [packets, credits], [kept], [lossless, dropped]))
    return add_sender(core, kept, name, credits)


gate = packet_fifo  # its name in release 0.2


def packet_fifo_registers(name: str) -> list[Register]:
    """A packet FIFO's `lossless`, `sent` and `dropped`."""
    count = Word(32)
    return [
        Register(f"{name}_lossless", Word(1), f"1 stalls the input while `{name}` is full", True),
        Register(f"{name}_sent", count, f"packets sent on `{name}`, modulo 2^32", False),
        Register(f"{name}_dropped", count, f"packets `{name}` had no room for, modulo 2^32", False),
    ]


def add_sender(core: Core, kept: Stream, name: str, credits: Stream) -> Stream:
    """The second half of a packet FIFO: the port, and a credit for each beat that leaves it."""
    bits = max(8, 1 << (kept.word.bits - 1).bit_length())  # a width that AXI DMA takes
    port = Stream(name, Word(bits), framed=True, fields=kept.fields, payload=kept.word)
    port.item_beats, port.meaning = kept.packet_beats, kept.meaning
    config = core.config(
        f"{name}_sender_config", beat_t=kept.word, PORT_BITS=bits, BEATS=kept.packet_beats
    )
    kernel = f"{name}_sender", f"pg::packet_sender<{config}>", "plumbing/packet_fifo.hpp"
    core.add(Kernel(*kernel, [kept], [port, credits], [packet_fifo_registers(name)[1]]))
    return port
