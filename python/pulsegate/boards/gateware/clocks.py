"""A Zynq board's clocks."""

from collections.abc import Mapping

from litex.gen import LiteXModule
from litex.soc.cores.clock import S7MMCM
from migen import ClockDomain, If, Instance, Signal
from migen.genlib.cdc import MultiReg
from migen.genlib.resetsync import AsyncResetSynchronizer

_RETRY_BITS = 17  # a millisecond, of which an MMCM needs a tenth to lock


class Relock(LiteXModule):
    """An MMCM that has lost its lock needs a reset. This gives them until it locks."""

    def __init__(self, locked: Signal, bits: int = _RETRY_BITS) -> None:
        self.reset, is_locked, unlocked_for = Signal(), Signal(), Signal(bits)
        self.specials += MultiReg(locked, is_locked, "reference")
        self.sync.reference += [
            If(is_locked, unlocked_for.eq(0)).Else(unlocked_for.eq(unlocked_for + 1)),
            self.reset.eq(~is_locked & (unlocked_for[3:] == 0)),
        ]


class Mmcm(LiteXModule):
    """Its feedback passes a clock buffer, so its clocks are in phase with the pin that feeds it.

    LiteX's has none, which would leave the hold time at the ADC's pins to chance.
    """

    def __init__(
        self, source: Signal, hz: float, clocks: Mapping[ClockDomain, float], buffered: bool = False
    ) -> None:
        planner = S7MMCM(speedgrade=-1)
        planner.register_clkin(Signal(), hz)
        for wanted_hz in clocks.values():
            planner.create_clkout(ClockDomain("planned"), wanted_hz, margin=1e-6)
        plan = planner.compute_config()

        self.locked, feedback, fed_back = Signal(), Signal(), Signal()
        self.cd_reference, self.relock = (
            ClockDomain("reference", reset_less=True),
            Relock(self.locked),
        )
        outputs: dict[str, object] = {}
        buffers = {feedback: fed_back}
        if buffered:
            self.comb += self.cd_reference.clk.eq(source)
        else:
            buffers[source] = self.cd_reference.clk
        for n, domain in enumerate(clocks):
            buffers[outputs.setdefault(f"o_CLKOUT{n}", Signal())] = domain.clk
            outputs[f"p_CLKOUT{n}_DIVIDE{'' if n else '_F'}"] = plan[f"clkout{n}_divide"]
            self.specials += AsyncResetSynchronizer(domain, ~self.locked)
        self.specials += [Instance("BUFG", i_I=raw, o_O=clock) for raw, clock in buffers.items()]
        self.specials += Instance(
            "MMCME2_BASE",
            p_CLKIN1_PERIOD=1e9 / hz,
            p_CLKFBOUT_MULT_F=plan["clkfbout_mult"],
            p_DIVCLK_DIVIDE=plan["divclk_divide"],
            i_CLKIN1=source,
            i_CLKFBIN=fed_back,
            i_RST=self.relock.reset,
            i_PWRDWN=0,
            o_CLKFBOUT=feedback,
            o_LOCKED=self.locked,
            **outputs,
        )
