"""The bus inside a board: the way in from a Zynq's processors, and an answer for every address."""

from litex.gen import LiteXModule
from litex.soc.interconnect import wishbone
from migen import FSM, Cat, If, Mux, NextState, NextValue, Signal

from ..protocol import OWN, REGISTER_BITS, WINDOW, WINDOW_BITS

# The signals of M_AXI_GP0 that are used, with their widths.
_REQUEST = {"valid": 1, "id": 12, "addr": 32, "len": 4, "size": 2, "burst": 2}
FROM_ARM = {f"{channel}{name}": bits for channel in ("ar", "aw") for name, bits in _REQUEST.items()}
FROM_ARM |= {"wvalid": 1, "wdata": 32, "wstrb": 4, "rready": 1, "bready": 1}
TO_ARM = dict.fromkeys(("arready", "awready", "wready", "rvalid", "rlast", "bvalid"), 1)
TO_ARM |= {"rid": 12, "bid": 12, "rdata": 32, "rresp": 2, "bresp": 2}

_PORT_BITS = 30  # of the byte addresses that reach M_AXI_GP0
_FIXED_BURST = 0


class ArmPort(LiteXModule):
    """AXI3 to Wishbone, a beat at a time. A write of less than a word is ignored.

    Every answer is OKAY, since Linux can take an error for a fault of the kernel's own.
    """

    def __init__(self, pins: dict[str, Signal]) -> None:
        self.wishbone = bus = wishbone.Interface(addressing="word")
        address, stride, left, number = Signal(_PORT_BITS), Signal(4), Signal(4), Signal(12)
        self.comb += [
            bus.adr.eq(address[2:]),
            bus.cyc.eq(bus.stb),
            bus.sel.eq(0xF),
            pins["rlast"].eq(left == 0),
            *(pins[name].eq(number) for name in ("rid", "bid")),
            *(pins[name].eq(0) for name in ("rresp", "bresp")),
        ]

        def accept(channel: str, then: str) -> list[object]:
            fixed, size = pins[f"{channel}burst"] == _FIXED_BURST, pins[f"{channel}size"]
            return [
                pins[f"{channel}ready"].eq(1),
                NextValue(address, pins[f"{channel}addr"]),
                NextValue(stride, Mux(fixed, 0, 1 << size)),
                NextValue(left, pins[f"{channel}len"]),
                NextValue(number, pins[f"{channel}id"]),
                NextValue(bus.we, channel == "aw"),
                NextState(then),
            ]

        advance = [NextValue(address[:12], address + stride), NextValue(left, left - 1)]
        self.fsm = fsm = FSM(reset_state="IDLE")
        # fmt: off
        fsm.act("IDLE",
            If(pins["awvalid"], NextState("TAKE_WRITE"))
            .Elif(pins["arvalid"], NextState("TAKE_READ")))
        fsm.act("TAKE_READ", *accept("ar", "ACCESS"))
        fsm.act("TAKE_WRITE", *accept("aw", "TAKE_DATA"))
        fsm.act("TAKE_DATA",
            pins["wready"].eq(1),
            NextValue(bus.dat_w, pins["wdata"]),
            If(pins["wvalid"],
                If(pins["wstrb"] == 0xF, NextState("ACCESS")).Else(NextState("WRITTEN"))))
        fsm.act("ACCESS",
            bus.stb.eq(1),
            NextValue(pins["rdata"], bus.dat_r),
            If(bus.ack, If(bus.we, NextState("WRITTEN")).Else(NextState("GIVE_DATA"))))
        fsm.act("GIVE_DATA",
            pins["rvalid"].eq(1),
            If(pins["rready"],
                *advance,
                If(left == 0, NextState("IDLE")).Else(NextState("ACCESS"))))
        fsm.act("WRITTEN",
            *advance,
            If(left == 0, NextState("CONFIRM")).Else(NextState("TAKE_DATA")))
        fsm.act("CONFIRM", pins["bvalid"].eq(1), If(pins["bready"], NextState("IDLE")))
        # fmt: on


class Router(LiteXModule):
    """Passes each access to the board's registers or the core's, and itself answers all others.

    None begins during `reset`, in which the core would take a request and forget it.
    """

    def __init__(
        self, own: wishbone.Interface, core: wishbone.Interface, core_bits: int, reset: Signal
    ) -> None:
        self.wishbone = bus = wishbone.Interface(addressing="word")
        address, word, writes = Signal.like(bus.adr), Signal(32), Signal()
        for slave in (own, core):
            self.comb += [slave.adr.eq(address), slave.dat_w.eq(word), slave.we.eq(writes)]
            self.comb += [slave.sel.eq(0xF), slave.cyc.eq(slave.stb)]
        self.comb += bus.dat_r.eq(word)
        is_own = Cat(
            address[REGISTER_BITS:] == OWN >> REGISTER_BITS,
            address[WINDOW_BITS:] == WINDOW >> WINDOW_BITS,
        )
        self.fsm = fsm = FSM(reset_state="IDLE")
        # fmt: off
        fsm.act("IDLE",
            NextValue(address, bus.adr),
            NextValue(word, bus.dat_w),
            NextValue(writes, bus.we),
            If(bus.cyc & bus.stb & ~reset, NextState("CHOOSE")))
        fsm.act("CHOOSE",
            If(is_own != 0, NextState("OWN"))
            .Elif(address[core_bits:] == 0, NextState("CORE"))
            .Else(NextState("NOBODY")))
        for state, slave in (("OWN", own), ("CORE", core)):
            fsm.act(state,
                slave.stb.eq(1),
                If(slave.ack, NextValue(word, slave.dat_r), NextState("ANSWER")))
        fsm.act("NOBODY", NextValue(word, 0), NextState("ANSWER"))
        fsm.act("ANSWER", bus.ack.eq(1), NextState("IDLE"))
        # fmt: on
