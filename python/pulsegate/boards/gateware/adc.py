"""The Red Pitaya's ADC, from its pins and its own clock to a stream in the core's."""

from litex.gen import LiteXModule
from litex.soc.interconnect import stream
from migen import Cat, If, Mux, Replicate, Signal
from migen.genlib.cdc import MultiReg

from ..catalogue import ADC_BITS
from ..protocol import ADC_LEFT_BITS, MOST_AVERAGED_BITS, AdcMode, Register
from .registers import Registers

_CROSSING_DEPTH = 16  # covers the pointers' way there and back at a sample a clock


class Adc(LiteXModule):
    """Gives so many samples from the core's first TREADY on, and counts those it refuses.

    While `recording`, they are for the recorder, which does not wait for the core.
    """

    def __init__(
        self, pins: list[Signal], core_ready: Signal, registers: Registers, reset: Signal
    ) -> None:
        self.source = source = stream.Endpoint([("data", 16)])
        mode = registers.setting(Register.ADC_MODE, 1 + max(AdcMode), reset)
        self.recording = mode[AdcMode.RECORD]
        on = registers.setting(Register.ADC_ON, 1, reset)
        self.crossing = stream.ClockDomainCrossing(
            [("data", ADC_BITS)], cd_from="adc", cd_to="sys", depth=_CROSSING_DEPTH, buffered=True
        )
        started, left, left_high = Signal(), Signal(ADC_LEFT_BITS), Signal(ADC_LEFT_BITS - 32)
        lost, code = Signal(32), self.crossing.source.data
        self._average(pins, mode, started)

        takes = Signal()
        signed = Cat(code[:-1], Replicate(~code[-1], 17 - ADC_BITS))
        self.comb += [
            self.crossing.source.ready.eq(1),
            takes.eq(self.crossing.source.valid & started & (left != 0)),
        ]
        registers.show(Register.ADC_LEFT_LOW, left[:32])
        registers.show(Register.ADC_LEFT_HIGH, left_high)
        registers.show(Register.ADC_LOST, lost)
        shown_high = Signal.like(left_high)  # as old as the low half that a read returns
        self.sync += [
            started.eq(on & (started | core_ready | self.recording)),
            source.valid.eq(takes),
            source.data.eq(Mux(mode[AdcMode.UNSIGNED], code, signed)),
            shown_high.eq(left[32:]),
            If(takes, left.eq(left - 1)),
            If(source.valid & ~source.ready & ~lost[-1], lost.eq(lost + 1)),
            If(registers.pulse(Register.ADC_LEFT_LOW, write=False), left_high.eq(shown_high)),
            If(registers.pulse(Register.ADC_LEFT_LOW, write=True), left[:32].eq(registers.written)),
            If(
                registers.pulse(Register.ADC_LEFT_HIGH, write=True), left[32:].eq(registers.written)
            ),
            If(reset, left.eq(0), lost.eq(0), source.valid.eq(0)),
        ]

    def _average(self, pins: list[Signal], mode: Signal, started: Signal) -> None:
        """Put the mean of every 2^n samples into the crossing, in offset binary."""
        on, own_mode = Signal(), Signal(6)
        self.specials += MultiReg(started, on, "adc"), MultiReg(mode[:6], own_mode, "adc")
        shift, second_input = own_mode[:5], own_mode[AdcMode.SECOND_INPUT]
        first, second, code = (Signal(ADC_BITS, reset_less=True) for _ in range(3))
        count, most = Signal(MOST_AVERAGED_BITS), Signal(MOST_AVERAGED_BITS)
        total, whole = Signal(ADC_BITS + MOST_AVERAGED_BITS), Signal()
        self.sync.adc += [
            first.eq(pins[0]),
            second.eq(pins[1]),
            code.eq(~Mux(second_input, second, first)),  # the board's input stage inverts
            most.eq(Cat(shift > bit for bit in range(MOST_AVERAGED_BITS))),
            whole.eq(on & (count == most)),
            If(on & (count != most), count.eq(count + 1)).Else(count.eq(0)),
            total.eq(code + Mux(count == 0, 0, total)),
            self.crossing.sink.valid.eq(whole),
            self.crossing.sink.data.eq(total >> shift),
        ]
