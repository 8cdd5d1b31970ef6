"""Raw samples into a result buffer: one burst, or triggered records one at a time."""

from itertools import pairwise

from litex.gen import LiteXModule
from litex.soc.interconnect import stream
from migen import FSM, C, Cat, If, Mux, NextState, NextValue, Signal

from ..catalogue import ADC_BITS
from ..protocol import TRIGGER_SAMPLES, TRIGGERED_BIT, WINDOW_BITS, Register
from .ports import Ring
from .registers import Registers


class Recorder(LiteXModule):
    """`sink` takes offset binary. Once a burst has filled the buffer it takes no more."""

    def __init__(self, ring: Ring, registers: Registers, reset: Signal) -> None:
        self.sink = stream.Endpoint([("data", ADC_BITS)])
        self.put, self.word = Signal(), Signal(32)
        words = registers.setting(Register.RECORD_WORDS, WINDOW_BITS + 1, reset)
        early = registers.setting(Register.RECORD_EARLY, WINDOW_BITS, reset)
        valid, sample = self._marked(registers.setting(Register.RECORD_STEP, ADC_BITS, reset))

        odd, paired, fires, left = Signal(), Signal(), Signal(), Signal.like(words)
        pair, keeps, hides, hid = Signal(32), Signal(), Signal(), Signal(3)
        self.sync += [
            If(valid, pair.eq(Cat(pair[16:], sample)), odd.eq(~odd)),
            paired.eq(valid & odd),
            self.word.eq(pair),
            self.put.eq(paired & keeps),
            hid.eq(Cat(hides, hid)),  # until the last word that was dropped has left the level
        ]
        self.comb += [
            fires.eq(pair[TRIGGERED_BIT] | pair[16 + TRIGGERED_BIT]),
            ring.hidden.eq(hides | (hid != 0)),
        ]
        count = If(paired, NextValue(left, left - 1))
        self.fsm = fsm = FSM(reset_state="IDLE")
        # fmt: off
        fsm.act("IDLE",
            self.sink.ready.eq(1),
            NextValue(left, early),
            If(valid & ~odd & ~self.put & ring.empty,
                If(words == 0, NextState("BURST")).Else(NextState("BEFORE"))))
        fsm.act("BURST",
            self.sink.ready.eq(1),
            keeps.eq(1),
            If(ring.full, keeps.eq(0), NextState("FULL")))
        fsm.act("FULL", self.sink.ready.eq(0))
        fsm.act("BEFORE",
            self.sink.ready.eq(1), keeps.eq(1), hides.eq(1), count,
            If(paired & (left == 1), NextState("ARMED")))
        fsm.act("ARMED",
            self.sink.ready.eq(1), keeps.eq(1), hides.eq(1),
            NextValue(left, words - early - 1),
            ring.drop_oldest.eq(paired & ~fires),
            If(paired & fires, NextState("AFTER")))
        fsm.act("AFTER",
            self.sink.ready.eq(1), keeps.eq(1), count,
            If(paired & (left == 1), NextState("IDLE")))
        # fmt: on

    def _marked(self, step: Signal) -> tuple[Signal, Cat]:
        """Each sample, with a mark on the first of a step. It is made ready by half as much."""
        line = [self.sink.data]
        line += [Signal(ADC_BITS, reset_less=True) for _ in range(TRIGGER_SAMPLES)]
        change, size = Signal(ADC_BITS + 1), Signal(ADC_BITS)
        above, calm, primed, fires = Signal(), Signal(), Signal(), Signal()
        filled, valid = Signal(4), Signal()  # a bit for each stage from `change` to `fires`
        self.sync += [
            valid.eq(self.sink.valid & filled[-2]),
            If(
                self.sink.valid,
                *(later.eq(earlier) for earlier, later in pairwise(line)),
                filled.eq(Cat(1, filled)),
                change.eq(line[0] - line[-1]),
                size.eq(Mux(change[-1], -change, change)),
                above.eq(size >= step),
                calm.eq(size <= step[1:]),
                primed.eq(~above & (primed | calm)),
                fires.eq(above & primed),
            ),
        ]
        return valid, Cat(line[len(filled)], C(0, TRIGGERED_BIT - ADC_BITS), fires)
