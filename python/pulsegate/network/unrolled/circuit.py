"""The C++ of a kernel that is written out: one statement for each value."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pulsegate.firmware.configs import Member, config_cpp
from pulsegate.firmware.core import Stream, Word

from ..graph import Tensor


@dataclass(frozen=True)
class Wire:
    """One integer of a step."""

    cpp: str
    low: int
    high: int

    @classmethod
    def constant(cls, number: int) -> "Wire":
        return cls(f"{Word.holding(number, number).cpp}({number}LL)", number, number)

    @property
    def word(self) -> Word:
        return Word.holding(self.low, self.high)

    @property
    def is_constant(self) -> bool:
        return self.low == self.high

    def shifted(self, places: int) -> "Wire":
        if not places:
            return self
        return Wire(f"pg::shl<{places}>({self.cpp})", self.low << places, self.high << places)


class Circuit:
    def __init__(self, name: str) -> None:
        self.name = name
        self.inputs: list[Stream] = []
        self.outputs: list[Stream] = []
        self.multipliers = self.memory_bits = 0
        self.starved = ""  # the condition on which it has nothing to do, if not an empty input
        self._configs: list[str] = []
        self._members: list[str] = []
        self._lines: list[str] = []
        self._wires: dict[str, Wire] = {}

    def config(self, name: str, members: Mapping[str, Member]) -> str:
        self._configs.append(config_cpp(name, members))
        return name

    def member(self, cpp_type: str, role: str) -> str:
        name = f"{role}{len(self._members)}"
        self._members.append(f"{cpp_type} {name};")
        return name

    def line(self, statement: str) -> None:
        self._lines.append(statement)

    def wire(self, expression: str, low: int, high: int) -> Wire:
        """The value of an expression that lies from `low` to `high`. Equal ones are shared."""
        if low == high:
            return Wire.constant(low)
        if expression not in self._wires:
            wire = self._wires[expression] = Wire(f"v{len(self._wires)}", int(low), int(high))
            self.line(f"const {wire.word.cpp} {wire.cpp} = {expression};")
        return self._wires[expression]

    def read(self, stream: Stream, tensor: Tensor, width: int) -> list[Wire]:
        """The values of one beat."""
        beat, port = f"beat{len(self.inputs)}", f"in{len(self.inputs)}"
        self.inputs.append(stream)
        taken = f"{port}.read()"
        if self.starved:
            taken = f"{port}.empty() ? {stream.word.cpp}(0) : {taken}"
        self.line(f"const {stream.word.cpp} {beat} = {taken};")
        parts = (f"pg::part<{tensor.word.cpp}>({beat}, {at})" for at in range(width))
        return [self.wire(part, tensor.low, tensor.high) for part in parts]

    def write(self, stream: Stream, tensor: Tensor, values: Sequence[Wire]) -> None:
        beat, port = f"result{len(self.outputs)}", f"out{len(self.outputs)}"
        self.outputs.append(stream)
        self.line(f"{stream.word.cpp} {beat} = 0;")
        for at, value in enumerate(values):
            self.line(f"pg::set_part<{tensor.word.cpp}>({beat}, {at}, {value.cpp});")
        self.line(f"{port}.write({beat});")

    def cpp(self) -> str:
        ports = [f"{stream.cpp} in{at}" for at, stream in enumerate(self.inputs)]
        ports += [f"{stream.cpp} out{at}" for at, stream in enumerate(self.outputs)]
        starved = self.starved or " || ".join(f"in{at}.empty()" for at in range(len(self.inputs)))
        body = [f"if ({starved}) return false;", *self._lines, "return true;"]
        return "".join(
            [
                *self._configs,
                f"struct {self.name} {{\n",
                *(f"  {member}\n" for member in self._members),
                f"  bool step({', '.join(ports)}) {{\n#pragma HLS INLINE\n",
                *(f"    {line}\n" for line in body),
                "  }\n};\n",
            ]
        )
