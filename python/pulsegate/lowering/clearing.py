"""A register that goes back to its first value does so through its flip-flops' own reset.

As a choice in front of the register, it would cost a LUT a bit.
"""

from .conditions import is_gate
from .effects import Effect, Step
from .schedule import Schedule
from .values import Value

Clear = tuple[Value, bool]  # a condition, and the value of it that clears

_LEAST_BITS = 3  # the reset's own condition takes a LUT


def split_clears(step: Step, plan: Schedule, update: Effect) -> tuple[Value, list[Clear]]:
    """What a register takes unless it is cleared, and when it is."""
    assert isinstance(update.target, int)
    [value], stage, first = update.values, plan.stage[update], step.reset[update.target]
    clears: list[Clear] = []
    while value.op == "select" and plan.stage[value] == stage and value.word.bits >= _LEAST_BITS:
        when, a, b = value.args
        if not (a.equals(first) or b.equals(first)) or not _is_early(plan, when, stage):
            break
        clears.append((when, a.equals(first)))
        value = b if a.equals(first) else a
    return value, clears


def _is_early(plan: Schedule, value: Value, stage: int) -> bool:
    """Whether only gates part it from registers. A reset pin is slower than a data pin."""
    if plan.stage[value] < stage or not value.args:
        return value.op != "ram" or plan.stage[value] < stage
    plain = is_gate(value) or value.is_wiring
    return plain and all(_is_early(plan, arg, stage) for arg in value.args)
