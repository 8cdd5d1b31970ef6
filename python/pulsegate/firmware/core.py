"""The description of an IP core, from which its C++, Verilog, emulator and driver are made."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from pulsegate.cache import digest
from pulsegate.errors import PulsegateError

from .headers import is_own, locate, with_includes
from .names import name_fault
from .signatures import Parameter, read_signature
from .target import Target

DEFAULT_DEPTH = 16
FIRST_REGISTER = 0x10  # Vitis keeps the addresses below for block control
REGISTER_STRIDE = 16  # and takes this much for an output with its valid flag


@dataclass(frozen=True)
class Word:
    """An integer type: `ap_uint<bits>`, or `ap_int<bits>` if it is signed.

    Parameters
    ----------
    bits : int
        1 to 64 on a stream, and 1 to 32 in a register.
    signed : bool, default False
        Whether it is two's complement.
    """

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


UNSTATED = Word(0)  # until `Core.add` reads it from a kernel's `step`


@dataclass(frozen=True)
class Field:
    """Values in a packet, which the driver decodes by name.

    Parameters
    ----------
    name, meaning : str
        Its name in the driver, and its description in the datasheet.
    count : int, default 1
        The number of values.
    beats : int, default 1
        The beats that each value takes, the low beat first.
    signed : bool, default False
        Whether the values are two's complement.
    scale : float, default 1
        The physical value of one code.
    """

    name: str
    meaning: str
    count: int = 1
    beats: int = 1
    signed: bool = False
    scale: float = 1.0


@dataclass(eq=False)
class Stream:
    """A FIFO between two kernels, or an AXI-Stream port if only one kernel uses it.

    Parameters
    ----------
    name : str
        Its name in the C++, the Verilog and the driver.
    word : Word, optional
        The type of a beat. If it is not given, `Core.add` reads it, and `framed`, from the `step`
        of the first of your kernels that takes the stream.
    depth : int, default 16
        The beats that its FIFO holds. Those on a skip connection are sized for you.
    framed : bool, default False
        Whether it carries TLAST and TKEEP, as `ap_axiu`. Only a port can.
    fields : list of Field, optional
        The layout of one packet, for the driver.
    item_beats : int, optional
        The beats of one record or frame, where that is fixed.
    meaning : str, optional
        What a port's beats and its TLAST mean, for the datasheet.
    """

    name: str
    word: Word = UNSTATED
    depth: int = DEFAULT_DEPTH
    framed: bool = False
    fields: Sequence[Field] = ()
    item_beats: int = 0
    meaning: str = ""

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


def setting(name: str, value: int, meaning: str, *, word: Word = UNSTATED) -> Register:
    """An AXI-Lite register that the host writes, and `step` takes by value.

    Parameters
    ----------
    name : str
        Its name in the driver and the C header.
    value : int
        What it holds until the host writes another.
    meaning : str
        Its description in the datasheet.
    word : Word, optional
        Its type. If it is not given, `Core.add` reads it from the kernel's `step`.

    Returns
    -------
    Register
        For the `registers` of one kernel or several.
    """
    return Register(name, word, meaning, True, value)


def counter(name: str, meaning: str, *, word: Word = UNSTATED) -> Register:
    """An AXI-Lite register that the host reads, and `step` takes by reference.

    Parameters
    ----------
    name : str
        Its name in the driver and the C header.
    meaning : str
        Its description in the datasheet.
    word : Word, optional
        Its type. If it is not given, `Core.add` reads it from the kernel's `step`.

    Returns
    -------
    Register
        For the `registers` of one kernel.
    """
    return Register(name, word, meaning, False)


@dataclass(eq=False)
class Kernel:
    """An instance of a C++ struct with `bool step(inputs..., outputs..., registers...)`.

    Parameters
    ----------
    name : str
        The instance's name, which no other kernel of the core has.
    cpp_type : str
        The struct, with any template arguments.
    header : str or path
        Its file. A relative name is looked for beside the calling script, then in the working
        directory, then among pulsegate's own headers.
    inputs, outputs : list of Stream
        The streams that `step` reads and writes, in the order of its parameters.
    registers : list, optional
        Its `setting` and `counter` registers, in the order of its parameters.
    multipliers, memory_bits : int, optional
        Its DSP slices and RAM bits, so that a core too large for its part is refused early.
    fork : bool, default False
        Whether the FIFOs of its outputs are to be sized, as those of a skip connection are.
    """

    name: str
    cpp_type: str
    header: str | Path
    inputs: Sequence[Stream]
    outputs: Sequence[Stream]
    registers: Sequence[Register] = ()
    multipliers: int = 0
    memory_bits: int = 0
    fork: bool = False

    def __post_init__(self) -> None:
        caller = sys._getframe(2).f_globals  # past the dataclass's __init__
        if not caller.get("__name__", "").startswith(("pulsegate.", "dataclasses")):
            script = [Path(caller["__file__"]).parent] if "__file__" in caller else []
            with suppress(PulsegateError):
                self.header = locate(self.header, [*script, Path.cwd()])

    @property
    def arguments(self) -> list[Stream | Register]:
        return [*self.inputs, *self.outputs, *self.registers]


@dataclass
class Core:
    """Kernels in the order that data reach them, with their streams, constants and registers.

    Parameters
    ----------
    top : str
        The name of the top module, the driver and the IP.
    target : Target, optional
        The part, the clock and the sample rate. An xc7z020 at 100 MHz if it is not given.
    summary : str, optional
        One line for the datasheet.
    item_samples : int, default 1
        The input beats of one record or frame.

    Examples
    --------
    >>> core = pulsegate.Core("slope_finder")
    >>> samples, slopes = pulsegate.Stream("samples"), pulsegate.Stream("slopes")
    >>> core.add(pulsegate.Kernel("slope", "difference", "difference.hpp", [samples], [slopes]))
    >>> pulsegate.build_ip(core, "ip")
    """

    top: str
    target: Target = field(default_factory=Target)
    summary: str = ""
    emulation: bool = False  # folded for a CPU instead of an FPGA; every stream is the same
    item_samples: int = 1
    kernels: list[Kernel] = field(default_factory=list)
    registers: list[Register] = field(default_factory=list)
    definitions: dict[str, str] = field(default_factory=dict)  # C++ text, by the name it defines
    startup_clocks: int = 0  # after a reset its inputs' TREADY stays low, and no kernel reads them
    best_effort: bool = False  # with no `target.sample_rate_hz` it has no pace to keep
    notes: list[str] = field(default_factory=list)  # sentences for the datasheet
    fifos_sized: bool = False  # since the last kernel was added

    def __post_init__(self) -> None:
        if fault := name_fault(self.top):
            raise PulsegateError(f"no core can be made: {fault}")

    def add(self, kernel: Kernel) -> None:
        """Add a kernel, after those that feed it.

        Parameters
        ----------
        kernel : Kernel
            If its header is your own, its `step` is compiled, and held against its streams and
            registers. Those that state no type take theirs from it.
        """
        if is_own(kernel.header):
            _adopt_signature(kernel, self.definitions_of([kernel]).values())
        if fault := next(_wiring_faults(self, kernel), None):
            raise PulsegateError(f"kernel {kernel.name} cannot join {self.top}: {fault}")
        self.kernels.append(kernel)
        self.registers += [r for r in dict.fromkeys(kernel.registers) if r not in self.registers]
        self.fifos_sized = False

    def config(self, name: str, **members: "int | Word | np.ndarray") -> str:
        """Define a struct of constants, types and tables, as a kernel's template argument.

        Parameters
        ----------
        name : str
            The struct's name.
        **members : int, Word or numpy.ndarray
            An integer becomes a constant and a `Word` a typedef. An array of integers, of one or
            two dimensions, becomes `static T member(unsigned index...)`: a ROM in hardware.

        Returns
        -------
        str
            `name`.
        """
        if fault := next(filter(None, map(name_fault, [name, *members])), None):
            raise PulsegateError(f"no config can be made: {fault}")
        lines = [_member(name, member, value) for member, value in members.items()]
        roms = [_rom(f"{name}_{m}", v) for m, v in members.items() if isinstance(v, np.ndarray)]
        text = f"{''.join(roms)}struct {name} {{\n{''.join(lines)}}};\n"
        if self.definitions.setdefault(name, text) != text:
            raise PulsegateError(f"{self.top} has another config named {name}")
        return name

    @property
    def headers(self) -> list[str]:
        return list(dict.fromkeys(str(k.header) for k in self.kernels))

    @property
    def has_own_kernels(self) -> bool:
        """Whether a user wrote any of them."""
        return any(map(is_own, self.headers))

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
        if found := next((s for s in self.streams if s.name == name), None):
            return found
        raise PulsegateError(f"{self.top} has no stream {name}")

    @property
    def design_id(self) -> int:
        """Tells apart cores that differ in weights, constants or kernels."""
        text = [*self.definitions.values(), *(k.cpp_type for k in self.kernels)]
        own = filter(is_own, with_includes(self.headers)) if self.has_own_kernels else ()
        return int(digest([*text, *own])[:8], 16)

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
        part.definitions, part.fifos_sized = self.definitions_of(part.kernels), self.fifos_sized
        return part

    def definitions_of(self, kernels: Iterable[Kernel]) -> dict[str, str]:
        named = {name for kernel in kernels for name in _names_in(kernel)}
        return {name: text for name, text in self.definitions.items() if name in named}


def _names_in(kernel: Kernel) -> list[str]:
    return kernel.cpp_type.translate(str.maketrans("<>,", "   ")).split()


def _adopt_signature(kernel: Kernel, definitions: Iterable[str]) -> None:
    step = read_signature(str(kernel.header), kernel.cpp_type, list(definitions))
    pairs = list(zip(kernel.arguments, step.parameters, strict=False))
    faults = [fault for pair in pairs if (fault := _parameter_fault(*pair))]
    if len(step.parameters) != len(kernel.arguments):
        names = ", ".join(argument.name for argument in kernel.arguments) or "none"
        faults.insert(0, f"has {len(step.parameters)} parameters, and is given {names}")
    if step.result != "bool":
        faults.insert(0, f"returns {step.result}, not bool: false when it is starved, else true")
    if faults:
        raise PulsegateError(f"{step.place}: the step of kernel {kernel.name} {faults[0]}")
    registers = []
    for argument, parameter in pairs:
        word = Word(parameter.bits, parameter.signed)
        if isinstance(argument, Register):
            registers.append(replace(argument, word=word))
        elif argument.word == UNSTATED:
            argument.word, argument.framed = word, parameter.kind == "framed stream"
    kernel.registers = registers


def _parameter_fault(argument: Stream | Register, parameter: Parameter) -> str | None:
    if isinstance(argument, Register):
        kind = "setting" if argument.setting else "counter"
        wanted = (
            "an integer by value" if argument.setting else "a reference to an ap_int or ap_uint"
        )
    else:
        inferred = argument.word == UNSTATED and parameter.kind == "framed stream"
        kind = "framed stream" if argument.framed or inferred else "stream"
        wanted = "a reference to an hls::stream of ap_int, ap_uint or ap_axiu"
        wanted = "a reference to an hls::stream of ap_axiu" if argument.framed else wanted
    stated = argument.word != UNSTATED
    word = Word(
        parameter.bits, argument.word.signed if kind == "framed stream" else parameter.signed
    )
    if parameter.kind == kind and (word == argument.word or not stated):
        return None
    needed = argument.cpp if stated else wanted
    return f"takes {parameter.cpp} for the {kind} {argument.name}, which needs {needed}"


def _wiring_faults(core: Core, kernel: Kernel) -> Iterator[str]:
    """What would make the C++ and the Verilog disagree, or one of them not build."""
    kernels = [*core.kernels, kernel]
    yield from filter(None, (name_fault(named.name) for named in [kernel, *kernel.arguments]))
    if core.top in [*_names_in(kernel), *(argument.name for argument in kernel.arguments)]:
        yield "its struct or one of its arguments has the name of the core"
    if any(other.name == kernel.name for other in core.kernels):
        yield "another kernel has that name"
    known = {argument.name: argument for other in core.kernels for argument in other.arguments}
    for argument in kernel.arguments:
        if known.setdefault(argument.name, argument) != argument or argument.name == "design_id":
            yield f"another stream or register is named {argument.name}"
        most = 64 if isinstance(argument, Stream) else 32
        if argument.word == UNSTATED:
            yield f"{argument.name} has no word: state one, or first add a kernel that does"
        if not 1 <= argument.word.bits <= most:
            yield f"{argument.name} must have 1 to {most} bits, not {argument.word.bits}"
    for register in kernel.registers:
        low, high = register.word.low, register.word.high
        if register.value % 1 or not low <= register.value <= high:
            yield f"{register.name} takes whole numbers from {low} to {high}, not {register.value}"
    for stream in [*kernel.inputs, *kernel.outputs]:
        users = sum(stream in (*k.inputs, *k.outputs) for k in kernels) if stream.framed else 0
        if users > 1:
            yield f"{stream.name} carries TLAST, which only a port can"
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
        if value == UNSTATED:
            raise PulsegateError(f"the type {name} is that of a stream which has no word yet")
        return f"  typedef {value.cpp} {name};\n"
    if np.any(value % 1):
        raise PulsegateError(f"the constant {name} must be whole numbers: scale it first")
    if isinstance(value, np.ndarray):
        if value.ndim not in (1, 2) or not value.size:
            raise PulsegateError(f"the table {name} must have values in one or two dimensions")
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
    text = str(np.asarray(values, np.int64).tolist()).replace(" ", "")
    return text.replace("],", "],\n").translate(str.maketrans("[]", "{}"))
