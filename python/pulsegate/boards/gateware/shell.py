"""The whole of a board's logic but its clocks: the module that is both built and simulated."""

from functools import reduce
from operator import or_

from litex.gen import LiteXModule
from litex.soc.interconnect import axi, wishbone
from migen import (
    Array,
    ClockDomain,
    ClockSignal,
    If,
    Instance,
    Mux,
    Record,
    ResetInserter,
    Signal,
)

from pulsegate.firmware.core import Core
from pulsegate.firmware.ports import CONTROL, address_bits, data_bytes

from ..catalogue import ADC_BITS, BOARDS, Board
from ..protocol import VERSION, Register
from .adc import Adc
from .bridge import Bridge
from .bus import FROM_ARM, TO_ARM, ArmPort, Router
from .ports import Drain, Feed
from .recorder import Recorder
from .registers import Registers

_RESET_CLOCKS = 31  # over before the reply to the request that asked for it has left
_LIT_BITS = 23  # `active` stays high for 2^23 clocks


class Shell(LiteXModule):
    """`pins` holds its ports by name. It leaves unused those that the board lacks."""

    def __init__(self, core: Core, board: Board) -> None:
        widths = {"baud_step": 32, "adc_first": ADC_BITS, "adc_second": ADC_BITS}
        names = ("rx", "tx", "active", *widths)
        pins = {name: Signal(widths.get(name, 1), name_override=name) for name in names}
        arm = {n: Signal(bits, name_override=f"arm_{n}") for n, bits in (FROM_ARM | TO_ARM).items()}
        self.cd_sys, self.cd_adc = ClockDomain("sys"), ClockDomain("adc")
        self.pins = {*pins.values(), self.cd_sys.clk, self.cd_sys.rst}
        self.pins |= {*arm.values(), self.cd_adc.clk, self.cd_adc.rst}
        serial = Record([("rx", 1), ("tx", 1)])
        self.comb += [serial.rx.eq(pins["rx"]), pins["tx"].eq(serial.tx)]
        self.bridge = Bridge(serial, pins["baud_step"])
        self.registers = registers = Registers()
        reset = self._reset()
        registers.show(Register.VERSION, VERSION)
        registers.show(Register.BOARD, BOARDS.index(board))
        registers.show(Register.SESSION, registers.setting(Register.SESSION, 32, reset))
        registers.show(Register.PORTS, len(core.outputs) << 16 | len(core.inputs))
        masters = [self.bridge.wishbone]
        if board.has_arm:
            self.arm = ArmPort(arm)
            masters.append(self.arm.wishbone)

        wires = self._control(core, masters, reset) | {
            "i_ap_clk": ClockSignal(),
            "i_ap_rst_n": ~reset,
        }
        ends, sides = [], []
        sizes = [board.buffer_words] * len(core.inputs) + board.result_words(core)
        for port, words in zip(core.inputs + core.outputs, sizes, strict=True):
            feeds = port in core.inputs
            side = ResetInserter()((Feed if feeds else Drain)(core, port, words, registers, reset))
            self.add_module(f"{port.name}_port", side)
            end = side.source if feeds else side.sink
            data, keep = Signal(8 * data_bytes(port)), Signal(data_bytes(port))
            along, against = ("i", "o") if feeds else ("o", "i")
            signals = {"TDATA": data, "TVALID": end.valid}
            if port.framed and feeds:
                signals |= {"TLAST": end.last, "TKEEP": ~keep, "TSTRB": ~keep}
            wires |= {f"{along}_{port.name}_{name}": wire for name, wire in signals.items()}
            wires[f"{against}_{port.name}_TREADY"] = end.ready
            self.comb += [side.reset.eq(reset), data.eq(end.data) if feeds else end.data.eq(data)]
            ends.append(end)
            sides.append(side)
        drains = sides[len(core.inputs) :]
        shown = registers.setting(Register.WINDOW_OUTPUT, len(drains).bit_length(), reset)
        self.sync += registers.window.eq(Array(drain.ring.word for drain in drains)[shown])
        if board.samples_for(core):
            self._sample([pins["adc_first"], pins["adc_second"]], sides[0], drains[0], reset)
        self.specials += Instance(core.top, name="core", **wires)

        moved, quiet = Signal(), Signal(32)
        registers.show(Register.QUIET, quiet)
        self.sync += [
            moved.eq(reduce(or_, (end.valid & end.ready for end in ends)) | reset),
            If(moved, quiet.eq(0)).Elif(~quiet[-1], quiet.eq(quiet + 1)),
            pins["active"].eq(quiet[_LIT_BITS:] == 0),
        ]

    def _sample(self, pins: list[Signal], feed: Feed, drain: Drain, reset: Signal) -> None:
        self.adc = adc = Adc(pins, feed.source.ready, self.registers, reset)
        self.recorder = recorder = ResetInserter()(Recorder(drain.ring, self.registers, reset))
        self.comb += [
            recorder.reset.eq(reset),
            *(sink.data.eq(adc.source.data) for sink in (feed.live, recorder.sink)),
            feed.live.valid.eq(adc.source.valid & ~adc.recording),
            recorder.sink.valid.eq(adc.source.valid & adc.recording),
            adc.source.ready.eq(Mux(adc.recording, recorder.sink.ready, feed.live.ready)),
            drain.recorded.valid.eq(recorder.put),
            drain.recorded.data.eq(recorder.word),
        ]

    def _reset(self) -> Signal:
        """High after power-up, and when the host asks."""
        reset, left = Signal(reset=1), Signal(max=_RESET_CLOCKS + 1, reset=_RESET_CLOCKS)
        asked = self.registers.pulse(Register.RESET, write=True)
        self.sync += [
            reset.eq(left != 0),
            If(asked, left.eq(_RESET_CLOCKS)).Elif(left != 0, left.eq(left - 1)),
        ]
        return reset

    def _control(
        self, core: Core, masters: list[wishbone.Interface], reset: Signal
    ) -> dict[str, Signal]:
        """Share the bus between the board's registers and the core's AXI-Lite port."""
        bus, lite = wishbone.Interface(addressing="word"), axi.AXILiteInterface()
        self.router = Router(self.registers.bus, bus, address_bits(core) - 2, reset)
        self.arbiter = wishbone.Arbiter(masters, self.router.wishbone)
        self.converter = axi.Wishbone2AXILite(bus, lite)
        address = slice(address_bits(core))
        to_core = {"AWADDR": lite.aw.addr[address], "ARADDR": lite.ar.addr[address]}
        to_core |= {"WDATA": lite.w.data, "WSTRB": lite.w.strb}
        from_core = {"RDATA": lite.r.data, "RRESP": lite.r.resp, "BRESP": lite.b.resp}
        for name in ("aw", "w", "ar", "b", "r"):
            along, against = (from_core, to_core) if name in ("b", "r") else (to_core, from_core)
            along[f"{name.upper()}VALID"] = getattr(lite, name).valid
            against[f"{name.upper()}READY"] = getattr(lite, name).ready
        sides = {"i": to_core, "o": from_core}
        return {
            f"{way}_{CONTROL}_{name}": wire for way in sides for name, wire in sides[way].items()
        }
