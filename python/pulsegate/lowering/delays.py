"""How long each operation takes, on a small, slow FPGA with local routing."""

from .effects import Effect, Item, Ram
from .values import ON_SLICE

_LOGIC_SHARE = 0.55  # of the clock period; the rest goes to flip-flops and long wires
_ONE_BLOCK_BITS = 18 * 1024  # a larger RAM spreads over the chip, and its wires take a whole clock


class Delays:
    def __init__(self, clock_mhz: float) -> None:
        self.budget = _LOGIC_SHARE * 1000 / clock_mhz  # for the logic of one stage

    def of(self, item: Item) -> float:
        """In nanoseconds."""
        if isinstance(item, Effect):
            if isinstance(ram := item.target, Ram):
                return self.budget if ram.depth * ram.bits > _ONE_BLOCK_BITS else 2.5
            return {"state": 1.5, "claim": 2.0, "write": 2.0}.get(item.kind, 0.0)
        if item.is_wiring or not item.args or item.op == "updated":
            return 0.0
        if item.detail is ON_SLICE:
            return self.budget
        bits = min(64, max(value.word.bits for value in item.args))
        match item.op:
            case "mul":
                return self.budget
            case "add" | "sub" | "less":
                return 0.9 if bits <= 3 else 1.4 if bits <= 5 else 1.8 + 0.04 * bits
            case "equal":
                return 0.9 + 0.04 * bits
            case "rom":
                return 2.5
            case "select":
                return 0.9 if item.word.bits < 48 else 1.6  # the condition has far to go
        return 0.5
