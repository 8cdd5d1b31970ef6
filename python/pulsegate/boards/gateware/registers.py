"""The board's own registers, on a Wishbone bus."""

from litex.gen import LiteXModule
from litex.soc.interconnect import wishbone
from migen import Case, If, Signal

_ADDRESS_BITS = 10


class Registers(LiteXModule):
    def __init__(self) -> None:
        self.bus = bus = wishbone.Interface(addressing="word")
        self.written = bus.dat_w
        self._values: dict[int, Signal | int] = {}
        self._starts = Signal()
        self.comb += self._starts.eq(bus.cyc & bus.stb & ~bus.ack)
        self.sync += bus.ack.eq(self._starts)

    def show(self, address: int, value: Signal | int) -> None:
        self._values[int(address)] = value

    def pulse(self, address: int, *, write: bool) -> Signal:
        """High for the clock after an access, while `written` still holds."""
        pulse, addressed = Signal(), self.bus.adr[:_ADDRESS_BITS] == int(address)
        self.sync += pulse.eq(self._starts & addressed & (self.bus.we == write))
        return pulse

    def setting(self, address: int, bits: int, reset: Signal) -> Signal:
        value = Signal(bits)
        self.sync += If(reset, value.eq(0)).Elif(
            self.pulse(address, write=True), value.eq(self.written)
        )
        return value

    def do_finalize(self) -> None:
        reads = {address: self.bus.dat_r.eq(value) for address, value in self._values.items()}
        self.sync += Case(self.bus.adr[:_ADDRESS_BITS], reads | {"default": self.bus.dat_r.eq(0)})
