"""What stands at each of the core's stream ports: a RAM that replays, or a result buffer."""

from functools import partial

from litex.gen import LiteXModule
from litex.soc.interconnect import stream
from migen import READ_FIRST, If, Memory, Mux, Signal

from pulsegate.firmware.core import Core, Stream

from ..protocol import PortRegister, input_bytes, output_words, port_register
from .registers import Registers

_WORD = [("data", 32)]


class Feed(LiteXModule):
    """Plays what the host has loaded, a beat a clock, or else passes `live` on. Adds TLAST."""

    def __init__(
        self, core: Core, port: Stream, words: int, registers: Registers, reset: Signal
    ) -> None:
        address = partial(port_register, core, port)
        beat = [("data", 8 * input_bytes(port))]
        self.ram = stream.SyncFIFO(_WORD, words, buffered=True)
        self.splitter = stream.Converter(32, 8 * input_bytes(port))
        self.stage = stream.Buffer(beat, pipe_valid=True, pipe_ready=True)
        self.live, self.source = stream.Endpoint(beat), self.stage.source
        replayed, staged = self.splitter.source, self.stage.sink

        allowed, played = registers.setting(address(PortRegister.OPEN), 16, reset), Signal(16)
        period = registers.setting(address(PortRegister.PERIOD), 32, reset)
        playing, place = Signal(), Signal(32, reset=1)
        registers.show(address(PortRegister.LEVEL), self.ram.level)
        self.comb += [
            self.ram.sink.valid.eq(registers.pulse(address(PortRegister.DATA), write=True)),
            self.ram.sink.data.eq(registers.written),
            self.ram.source.connect(self.splitter.sink),
            playing.eq(played != allowed),
            If(playing, replayed.connect(staged, keep={"valid", "ready", "data"})).Else(
                self.live.connect(staged, keep={"valid", "ready", "data"})
            ),
        ]
        self.sync += If(replayed.valid & replayed.ready, played.eq(played + 1))
        if port.framed:
            self.comb += staged.last.eq(place == period)
            self.sync += If(
                staged.valid & staged.ready, If(staged.last, place.eq(1)).Else(place.eq(place + 1))
            )


class Ring(LiteXModule):
    """A FIFO of which any word can be read: `word` is that at `offset`, three clocks later.

    So the processors may copy it in bursts, which can read a word twice, and then `drop` them all.
    """

    def __init__(self, words: int, offset: Signal) -> None:
        self.sink, self.word = stream.Endpoint(_WORD), Signal(32, reset_less=True)
        self.level, self.drop = Signal(max=words + 1), Signal(max=words + 1)
        self.drop_oldest, self.hidden, self.empty = Signal(), Signal(), Signal()
        self.full = self.level[-1]
        newest, oldest, dropped = Signal(max=words), Signal(max=words), Signal.like(self.drop)
        ram = Memory(32, words)
        writer = ram.get_port(write_capable=True, mode=READ_FIRST)
        reader = ram.get_port(mode=READ_FIRST)
        self.specials += ram, writer, reader
        self.comb += [
            self.sink.ready.eq(~self.full),
            self.empty.eq(self.level == 0),
            writer.we.eq(self.sink.valid & ~self.full),
            writer.adr.eq(newest),
            writer.dat_w.eq(self.sink.data),
        ]
        self.sync += [
            If(writer.we, newest.eq(newest + 1)),
            dropped.eq(self.drop | self.drop_oldest),
            oldest.eq(oldest + dropped),
            self.level.eq(self.level - dropped + writer.we),
            reader.adr.eq(oldest + offset),
            self.word.eq(reader.dat_r),
        ]


class Drain(LiteXModule):
    """Holds an output's beats for the host. When it is full the core must wait, or drop."""

    def __init__(
        self, core: Core, port: Stream, words: int, registers: Registers, reset: Signal
    ) -> None:
        address = partial(port_register, core, port)
        self.stage = stream.Buffer([("data", port.word.bits)], pipe_valid=True, pipe_ready=True)
        self.splitter = stream.Converter(32 * output_words(port), 32)
        self.ring = ring = Ring(words, registers.offset)
        self.sink, self.recorded = self.stage.sink, stream.Endpoint(_WORD)

        kept, split = registers.setting(address(PortRegister.OPEN), 1, reset), self.splitter.source
        registers.show(address(PortRegister.LEVEL), Mux(ring.hidden, 0, ring.level))
        registers.show(address(PortRegister.DATA), ring.word)
        registers.show(address(PortRegister.PERIOD), words)
        reads, drops = (registers.pulse(address(PortRegister.DATA), write=w) for w in (False, True))
        self.comb += [
            self.splitter.sink.data.eq(self.stage.source.data),
            self.splitter.sink.valid.eq(self.stage.source.valid & kept),
            self.stage.source.ready.eq(self.splitter.sink.ready | ~kept),
            split.ready.eq(ring.sink.ready),
            ring.sink.valid.eq(split.valid | self.recorded.valid),
            ring.sink.data.eq(Mux(self.recorded.valid, self.recorded.data, split.data)),
            ring.drop.eq(Mux(drops, registers.written, reads & ~ring.empty)),
        ]
