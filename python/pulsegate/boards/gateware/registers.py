"""The board's own registers, on a Wishbone bus."""

from litex.gen import LiteXModule
from litex.soc.interconnect import wishbone
from migen import Case, Cat, If, Mux, Signal

from ..protocol import REGISTER_BITS, WINDOW_BITS

_WAIT_CLOCKS = 4  # in which a buffer's word reaches the window


class Registers(LiteXModule):
    """`window` is what the window reads as, at the `offset` of some clocks before."""

    def __init__(self) -> None:
        self.bus = bus = wishbone.Interface(addressing="word")
        self.written, self.window, self.offset = bus.dat_w, Signal(32), Signal(WINDOW_BITS)
        self._values: dict[int, Signal | int] = {}
        self._in_window, self._number = bus.adr[WINDOW_BITS], bus.adr[:REGISTER_BITS]
        waited, begins = Signal(_WAIT_CLOCKS), Signal()
        self._ends = waited[-1]
        self.comb += [
            begins.eq(bus.cyc & bus.stb & ~bus.ack & (waited == 0)),
            self.offset.eq(Mux(self._in_window, bus.adr[:WINDOW_BITS], 0)),
        ]
        self.sync += [waited.eq(Cat(begins, waited)), bus.ack.eq(self._ends)]

    def show(self, address: int, value: Signal | int) -> None:
        self._values[int(address)] = value

    def pulse(self, address: int, *, write: bool) -> Signal:
        """High for the clock after an access, while `written` still holds."""
        pulse, addressed = Signal(), ~self._in_window & (self._number == int(address))
        self.sync += pulse.eq(self._ends & addressed & (self.bus.we == write))
        return pulse

    def setting(self, address: int, bits: int, reset: Signal) -> Signal:
        value = Signal(bits)
        self.sync += If(reset, value.eq(0)).Elif(
            self.pulse(address, write=True), value.eq(self.written)
        )
        return value

    def do_finalize(self) -> None:
        reads = {address: self.bus.dat_r.eq(value) for address, value in self._values.items()}
        self.sync += If(self._in_window, self.bus.dat_r.eq(self.window)).Else(
            Case(self._number, reads | {"default": self.bus.dat_r.eq(0)})
        )
