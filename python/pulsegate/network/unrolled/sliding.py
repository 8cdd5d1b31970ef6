"""Windows over wide beats: a whole item by wiring alone, or row by row through delay lines."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..graph import Stage
from .circuit import Circuit, Wire

_LOOPS = 5


@dataclass(frozen=True)
class Sliding:
    """Output row j has, for each tap, the value in row j * stride - above + down, at `across`."""

    rows: int
    row: int  # values in each
    above: int
    stride: int
    out_rows: int
    down: np.ndarray
    across: np.ndarray  # outside the row for padding
    padding: int = 0

    @classmethod
    def of(cls, stage: Stage) -> "Sliding":
        """From the constants of a `gather` or a `crop`."""
        c = stage.constants
        pitch = c["BEFORE"] + c["ROW"] + c["AFTER"]
        if stage.kernel == "crop":
            across, rows = c["BEFORE"] + np.arange(c["ROW"]), stage.inputs[0].size // pitch
            return cls(rows, pitch, -c["ABOVE"], 1, c["ROWS"], 0 * across, across)
        offsets = np.zeros(1, int)
        for level in range(_LOOPS):
            distance = (c[f"D{level}"] + offsets[-1]) % c["DEPTH"]
            offsets = (distance * np.arange(c[f"N{level}"])[:, None] + offsets).ravel()
        down, across = np.divmod(offsets, pitch)
        shape = (c["ROWS"], c["ROW"], c["ABOVE"], c["STRIDE"], c["OUT_ROWS"])
        return cls(*shape, down, across - c["BEFORE"], c["PADDING"])

    @property
    def lag(self) -> int:
        """The rows that arrive after an item's first, before its first window is whole."""
        return int(self.down.max()) - self.above

    @property
    def can_slide(self) -> bool:
        return 0 <= self.lag < self.rows and (self.out_rows - 1) * self.stride < self.rows

    @property
    def keeps_step(self) -> bool:
        """Whether each row in gives a row out at once."""
        return self.lag == 0 and self.out_rows == self.rows

    def whole(self, x: Sequence[Wire]) -> list[Wire]:
        rows = np.arange(self.out_rows)[:, None] * self.stride - self.above + self.down
        inside = (rows >= 0) & (rows < self.rows) & (self.across >= 0) & (self.across < self.row)
        places = np.where(inside, rows * self.row + self.across, -1).ravel()
        return [x[at] if at >= 0 else Wire.constant(self.padding) for at in places]

    def begin(self, circuit: Circuit) -> None:
        """Open a kernel whose steps this window may skip, or make with no input."""
        circuit.starved = f"in0.empty() && !{self._position(circuit)}.drains()"
        circuit.line("const bool arrives = !in0.empty();")

    def _position(self, circuit: Circuit) -> str:
        numbers = f"{self.rows}, {self.lag}, {self.stride}, {self.out_rows}"
        return circuit.member(f"pg::window_position<{numbers}>", "position")

    def slide(self, circuit: Circuit, x: Sequence[Wire]) -> list[Wire]:
        position = self._position(circuit) if self.keeps_step else "position0"
        reach, padding = int(self.down.max()), Wire.constant(self.padding)
        taps = list(zip((reach - self.down).tolist(), self.across.tolist(), strict=True))
        late = delayed(circuit, x, [tap for tap in taps if 0 <= tap[1] < self.row])
        arrives = "true" if self.keeps_step else "arrives"
        circuit.line(f"const auto {position}_now = {position};")
        circuit.line(f"if (!{position}.advance({arrives})) return true;")
        values = []
        for delay, across in taps:
            value, offset = late.get((delay, across), padding), self.lag - delay
            if offset < 0 or (self.out_rows - 1) * self.stride + offset >= self.rows:
                text = f"{position}_now.reaches<{offset}>()"
                low, high = min(value.low, self.padding), max(value.high, self.padding)
                kind = Wire("", low, high).word.cpp
                text += f" ? {kind}({value.cpp}) : {kind}({padding.cpp})"
                value = circuit.wire(text, low, high)
            values.append(value)
        return values


@dataclass(frozen=True)
class Taps:
    """The window of an endless stream, on beats that hold a row or an equal part of one."""

    stage: Stage

    @property
    def keeps_step(self) -> bool:
        return self.stage.constants["STRIDE"] == 1

    def begin(self, circuit: Circuit) -> None:
        """It never steps without input."""

    def step_beats(self, width: int) -> int:
        """Of one time step."""
        return self.stage.constants["CHANNELS"] * self.stage.constants["ROW"] // width

    def slide(self, circuit: Circuit, x: Sequence[Wire]) -> list[Wire]:
        c, beats = self.stage.constants, self.step_beats(len(x))
        delays = [tap * c["DILATION"] * beats for tap in reversed(range(c["TAPS"]))] * c["COPIES"]
        taps = [(delay, place) for place in range(len(x)) for delay in delays]
        late = delayed(circuit, x, taps)
        if not self.keeps_step:
            spans = f"{c['PHASE'] * beats}, {beats}, {(c['STRIDE'] - c['PHASE'] - 1) * beats}"
            phase = circuit.member(f"pg::padded_cycle<{spans}>", "phase")
            circuit.line(f"const bool wanted = {phase}.inside();")
            circuit.line(f"{phase}.advance();")
            circuit.line("if (!wanted) return true;")
        return [late[tap] for tap in taps]


def delayed(
    circuit: Circuit, x: Sequence[Wire], taps: Sequence[tuple[int, int]]
) -> dict[tuple[int, int], Wire]:
    """For each (delay, place): x[place] as it was so many steps ago, or zero before the first."""
    late: dict[tuple[int, int], Wire] = {}
    newest = {place: (0, wire) for place, wire in enumerate(x)}
    for delay, place in sorted(set(taps)):
        before, wire = newest[place]
        if delay > before:
            low, high = min(wire.low, 0), max(wire.high, 0)
            word = Wire("", low, high).word
            line = circuit.member(f"pg::delay_line<{word.cpp}, {delay - before}>", "line")
            wire = circuit.wire(f"{line}.shift({wire.cpp})", low, high)
            circuit.memory_bits += (delay - before) * word.bits
        late[delay, place], newest[place] = wire, (delay, wire)
    return late
