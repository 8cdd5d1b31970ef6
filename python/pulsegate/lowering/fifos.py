"""The FIFOs of templates/fifo.v.j2 that give a stream its depth."""

from dataclasses import dataclass

from pulsegate.firmware.core import DEFAULT_DEPTH, Core, Stream

_ROUND_TRIP = 6  # clocks from a put until its place can be claimed again
_RARE_CLOCKS = 256  # between a stream's beats, on average: far more than any round trip
_BLOCK_RAM_BITS = 18 * 1024
_MOST_LUT_ADDRESS_BITS = 6


@dataclass(frozen=True)
class Writer:
    """The pipeline stages in which a kernel writes a stream. A port has only stage 0."""

    claims: int = 0
    puts: int = 0
    asks_first: bool = False  # only a step that writes waits for room
    inherited: int = 0  # the places of the FIFOs that joining took out in front of it


@dataclass(frozen=True)
class Fifo:
    address_bits: int
    slack: int
    is_link: bool = False

    @property
    def is_block(self) -> bool:
        return self.address_bits > _MOST_LUT_ADDRESS_BITS


LINK = Fifo(0, 0, is_link=True)


def beat_bits(stream: Stream) -> int:
    """The width of its FIFO: data, then TLAST, TKEEP and TSTRB if it is framed."""
    return stream.word.bits + stream.side.bits * stream.framed


def is_rare(core: Core, stream: Stream) -> bool:
    """Whether registers can hold its beats, though they could not pass one a clock."""
    return stream.depth <= 2 and 0 < stream.item_beats * _RARE_CLOCKS <= core.item_samples


def fifos_for(core: Core, stream: Stream, writer: Writer) -> list[Fifo]:
    """One FIFO or, if the stream is just over a power of two deep, a second for the rest."""
    if stream.depth == 1 and stream in core.inputs:
        return [Fifo(0, 0)]
    if is_rare(core, stream) and writer.asks_first:
        return [Fifo(1, 2 - stream.depth)]
    # The default depth only has to keep a beat a clock going. A greater one is for storing.
    beside = writer.claims if stream.depth <= DEFAULT_DEPTH else writer.puts + _ROUND_TRIP
    places = max(stream.depth + writer.inherited + beside, writer.puts + _ROUND_TRIP)
    bits = (places - 1).bit_length()
    half = 1 << bits - 1
    rest_bits = (max(places - half, DEFAULT_DEPTH) - 1).bit_length()
    if (half - (1 << rest_bits)) * beat_bits(stream) < _BLOCK_RAM_BITS:
        return [Fifo(bits, writer.claims)]
    return [Fifo(bits - 1, writer.claims), Fifo(rest_bits, 0)]


def fifo_luts(stream: Stream, fifos: list[Fifo]) -> int:
    """An estimate for AMD's parts, where four LUTs hold 32 words of 6 bits or 64 of 3."""

    def luts(fifo: Fifo) -> int:
        bits, control = beat_bits(stream), 2 + 3 * fifo.address_bits
        if fifo.address_bits <= 1:
            return control
        if fifo.is_block:
            return control + bits
        return control + 4 * -(-bits // (3 if fifo.address_bits == _MOST_LUT_ADDRESS_BITS else 6))

    return sum(map(luts, fifos))
