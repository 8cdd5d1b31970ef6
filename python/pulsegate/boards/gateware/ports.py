"""What stands at each of the core's stream ports: a RAM that replays, or a result buffer."""

from functools import partial

from litex.gen import LiteXModule
from litex.soc.interconnect import stream
from migen import If, Signal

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


class Drain(LiteXModule):
    """Holds an output's beats for the host. When it is full the core must wait, or drop."""

    def __init__(
        self, core: Core, port: Stream, words: int, registers: Registers, reset: Signal
    ) -> None:
        address = partial(port_register, core, port)
        self.stage = stream.Buffer([("data", port.word.bits)], pipe_valid=True, pipe_ready=True)
        self.splitter = stream.Converter(32 * output_words(port), 32)
        self.buffer = stream.SyncFIFO(_WORD, words, buffered=True)
        self.sink = self.stage.sink

        kept = registers.setting(address(PortRegister.OPEN), 1, reset)
        registers.show(address(PortRegister.LEVEL), self.buffer.level)
        registers.show(address(PortRegister.DATA), self.buffer.source.data)
        self.comb += [
            self.splitter.sink.data.eq(self.stage.source.data),
            self.splitter.sink.valid.eq(self.stage.source.valid & kept),
            self.stage.source.ready.eq(self.splitter.sink.ready | ~kept),
            self.splitter.source.connect(self.buffer.sink, keep={"valid", "ready", "data"}),
            self.buffer.source.ready.eq(registers.pulse(address(PortRegister.DATA), write=False)),
        ]
