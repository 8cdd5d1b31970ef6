"""The description of an IP core, from which its C++, Verilog, emulator and driver are made."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from pulsegate.cache import digest
from pulsegate.designs.config import Target
from pulsegate.errors import PulsegateError

DEFAULT_DEPTH = 16
FIRST_REGISTER = 0x10  # Vitis keeps the addresses below for block control
REGISTER_STRIDE = 16  # and takes this much for an output with its valid flag


@dataclass(frozen=True)
class Word:
    """An integer type of 1 to 64 bits."""

    bits: int
    signed: bool = False

    @classmethod
    def holding(cls, low: int, high: int) -> "Word":
        """The narrowest word for every value from `low` to `high`."""
        if low >= 0:
            return cls(max(1, int(high).bit_length()))
        return cls(1 + max(int(~low).bit_length(), int(max(high, 0)).bit_length()), True)

    @property
    def low(self) -> int:
        return -(1 << self.bits - 1) if self.signed else 0

    @property
    def high(self) -> int:
        return (1 << self.bits - self.signed) - 1

    @property
    def cpp(self) -> str:
        return f"ap_{'' if self.signed else 'u'}int<{self.bits}>"


@dataclass(frozen=True)
class Field:
    """`count` values in a packet. Each takes `beats` beats, the low beat first."""

    name: str
    meaning: str
    count: int = 1
    beats: int = 1
    signed: bool = False
    scale: float = 1.0  # the physical value of one code


@dataclass(eq=False)
class Stream:
    """A FIFO between two kernels, or an AXI-Stream port if only one kernel uses it."""

    name: str
    word: Word
    depth: int = DEFAULT_DEPTH
    framed: bool = False  # carries TLAST and TKEEP, as `ap_axiu`; ports only
    fields: Sequence[Field] = ()  # the layout of one packet, for the driver
    item_beats: int = 0  # beats to a record or frame where that is fixed, to locate a mismatch
    meaning: str = ""  # of a port's beats and its TLAST, for the datasheet

    @property
    def beat_cpp(self) -> str:
        return f"ap_axiu<{self.word.bits}, 0, 0, 0>" if self.framed else self.word.cpp

    @property
    def cpp(self) -> str:
        """Its type as a function's parameter."""
        return f"hls::stream<{self.beat_cpp}>&"

    @property
    def packet_beats(self) -> int:
        return sum(field.count * field.beats for field in self.fields)


@dataclass(frozen=True)
class Register:
    """An AXI-Lite register of at most 32 bits. The host writes settings and reads counters.

    `value` is a setting's value in this design. The open flow resets to it, and Vitis to zero.
    """

    name: str
    word: Word
    meaning: str
    setting: bool
    value: int = 0
    immediate: bool = False  # a command or a selector: it ignores `apply`, and `load` leaves it

    @property
    def cpp(self) -> str:
        """Its type as a function's parameter."""
        return self.word.cpp if self.setting else f"{self.word.cpp}&"


@dataclass(eq=False)
class Kernel:
    """An instance of a C++ struct with `bool step(inputs..., outputs..., registers...)`."""

    name: str
    cpp_type: str
    header: str  # relative to hls/
    inputs: Sequence[Stream]
    outputs: Sequence[Stream]
    registers: Sequence[Register] = ()
    multipliers: int = 0  # DSP slices and RAM bits, to refuse a design before synthesis
    memory_bits: int = 0
    fork: bool = False  # its output FIFOs are as deep as the graph needs

    @property
    def arguments(self) -> list[Stream | Register]:
        return [*self.inputs, *self.outputs, *self.registers]


@dataclass
class Core:
    """Kernels in the order that data reach them, with their streams, constants and registers."""

    top: str
    target: Target = field(default_factory=Target)
    summary: str = ""
    emulation: bool = False  # folded for a CPU instead of an FPGA; every stream is the same
    item_samples: int = 1  # input beats to a record or frame
    kernels: list[Kernel] = field(default_factory=list)
    registers: list[Register] = field(default_factory=list)
    definitions: dict[str, str] = field(default_factory=dict)  # C++ text, by the name it defines
    startup_clocks: int = 0  # after a reset its inputs' TREADY stays low, and no kernel reads them
    best_effort: bool = False  # with no `target.sample_rate_hz` it has no pace to keep
    notes: list[str] = field(default_factory=list)  # sentences for the datasheet

    def add(self, kernel: Kernel) -> None:
        if fault := next(_wiring_faults(self, kernel), None):
            raise PulsegateError(f"kernel {kernel.name} cannot join {self.top}: {fault}")
        self.kernels.append(kernel)
        self.registers += [r for r in kernel.registers if r not in self.registers]

    def config(self, name: str, **members: "int | Word | np.ndarray") -> str:
        """Define a struct of constants, typedefs and tables for a kernel; returns its name.

        An array of integers becomes `static T member(unsigned index...)`, a ROM in hardware.
        """
        lines = [_member(name, member, value) for member, value in members.items()]
        roms = [_rom(f"{name}_{m}", v) for m, v in members.items() if isinstance(v, np.ndarray)]
        self.definitions[name] = f"{''.join(roms)}struct {name} {{\n{''.join(lines)}}};\n"
        return name

    @property
    def streams(self) -> list[Stream]:
        return list(dict.fromkeys(s for k in self.kernels for s in (*k.inputs, *k.outputs)))

    @property
    def inputs(self) -> list[Stream]:
        written = {s for k in self.kernels for s in k.outputs}
        return [s for s in self.streams if s not in written]

    @property
    def outputs(self) -> list[Stream]:
        read = {s for k in self.kernels for s in k.inputs}
        return [s for s in self.streams if s not in read]

    @property
    def fifos(self) -> list[Stream]:
        ports = {*self.inputs, *self.outputs}
        return [s for s in self.streams if s not in ports]

    def stream(self, name: str) -> Stream:
        return {s.name: s for s in self.streams}[name]

    @property
    def design_id(self) -> int:
        """Tells apart cores that differ in weights, constants or kernels."""
        text = [*self.definitions.values(), *(k.cpp_type for k in self.kernels)]
        return int(digest(text)[:8], 16)

    @property
    def register_map(self) -> dict[int, Register]:
        """Every register by its byte offset, the design's ID first."""
        identity = Register("design_id", Word(32), "identifies the design", False, self.design_id)
        return {
            FIRST_REGISTER + REGISTER_STRIDE * index: register
            for index, register in enumerate([identity, *self.registers])
        }

    @property
    def design_settings(self) -> dict[str, int]:
        """Each setting's value in this design."""
        return {r.name: int(r.value) for r in self.registers if r.setting}

    @property
    def latched_settings(self) -> list[Register]:
        """The settings of kernels that take `apply`: they adopt them only while it is 1."""
        kernels = [k for k in self.kernels if any(r.name == "apply" for r in k.registers)]
        theirs = {r for k in kernels for r in k.registers if r.setting and r.name != "apply"}
        return [r for r in self.registers if r in theirs and not r.immediate]

    def only(self, names: Iterable[str], top: str) -> "Core":
        """A core of just these kernels; the streams that they share with the rest become ports."""
        by_name = {k.name: k for k in self.kernels}
        kept = {by_name[name] for name in names}
        part = replace(self, top=top, kernels=[], registers=[])
        for kernel in self.kernels:
            if kernel in kept:
                part.add(kernel)
        part.definitions = self.definitions_of(part.kernels)
        return part

    def definitions_of(self, kernels: Iterable[Kernel]) -> dict[str, str]:
        types = " ".join(k.cpp_type for k in kernels)
        named = set(types.translate(str.maketrans("<>,", "   ")).split())
        return {name: text for name, text in self.definitions.items() if name in named}


def _wiring_faults(core: Core, kernel: Kernel) -> Iterator[str]:
    """What would make the C++ and the Verilog disagree, or one of them not build."""
    kernels = [*core.kernels, kernel]
    if any(other.name == kernel.name for other in core.kernels):
        yield "another kernel has that name"
    known = {argument.name: argument for other in core.kernels for argument in other.arguments}
    for argument in kernel.arguments:
        if known.setdefault(argument.name, argument) != argument or argument.name == "design_id":
            yield f"another stream or register is named {argument.name}"
        most = 64 if isinstance(argument, Stream) else 32
        if not 1 <= argument.word.bits <= most:
            yield f"{argument.name} must have 1 to {most} bits, not {argument.word.bits}"
    for stream in kernel.inputs:
        if sum(k.inputs.count(stream) for k in kernels) > 1:
            yield f"{stream.name} has a reader already; use a fork"
    counters = [register for register in kernel.registers if not register.setting]
    written: list[Stream | Register] = [*kernel.outputs, *counters]
    for output in written:
        if sum([*k.outputs, *k.registers].count(output) for k in kernels) > 1:
            yield f"{output.name} has a writer already"


def _member(struct: str, name: str, value: "int | Word | np.ndarray") -> str:
    if isinstance(value, Word):
        return f"  typedef {value.cpp} {name};\n"
    if np.any(value % 1):
        raise PulsegateError(f"the constant {name} must be whole numbers: scale it first")
    if isinstance(value, np.ndarray):
        return _table(name, f"{struct}_{name}", value)
    kind = "int" if abs(int(value)) < 2**31 else "long long"
    return f"  static const {kind} {name} = {int(value)};\n"


def _rom(name: str, values: np.ndarray) -> str:
    """At file scope, where it needs no guard. Compilers for a CPU are slow on arrays of ap_int."""
    word = Word.holding(int(values.min()), int(values.max()))
    storage = next(c for c, bits in (("short", 16), ("int", 32), ("long long", 64))
                   if word.high < 1 << bits - 1)  # fmt: skip
    extents = "".join(f"[{n}]" for n in values.shape)
    return (
        f"#ifdef __SYNTHESIS__\nstatic const {word.cpp}\n#else\nstatic const {storage}\n#endif\n"
        f"{name}_rom{extents} = {_braced(values)};\n"
    )


def _table(name: str, rom: str, values: np.ndarray) -> str:
    word = Word.holding(int(values.min()), int(values.max()))
    indices = ["row", "lane"][: values.ndim]
    lanes = f"#pragma HLS ARRAY_RESHAPE variable={rom}_rom complete dim=2\n" * (values.ndim == 2)
    return (
        f"  static {word.cpp} {name}({', '.join(f'unsigned {i}' for i in indices)}) {{\n"
        f"#pragma HLS INLINE\n{lanes}"
        f"    return pg::known<{word.cpp}>({rom}_rom{''.join(f'[{i}]' for i in indices)});\n  }}\n"
    )


def _braced(values: ArrayLike) -> str:
    text = str(np.asarray(values).tolist()).replace(" ", "")
    return text.replace("],", "],\n").translate(str.maketrans("[]", "{}"))
