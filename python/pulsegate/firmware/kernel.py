"""What a core is made of: kernels, and the streams and registers that they take."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pulsegate.errors import PulsegateError

from .headers import locate

DEFAULT_DEPTH = 16


@dataclass(frozen=True)
class Word:
    """An integer type: `ap_uint<bits>`, or `ap_int<bits>` if it is signed.

    Parameters
    ----------
    bits : int
        1 to 4,096 on a stream, and 1 to 32 in a register.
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
    signed : bool, optional
        Whether the values are two's complement. By default, as the stream's word is.
    scale : float, default 1
        The physical value of one code.
    """

    name: str
    meaning: str
    count: int = 1
    beats: int = 1
    signed: bool | None = None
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
    scale : float, optional
        The value of one code, in the units of a model that reads it; see `add_network`.
    payload : Word, optional
        Of a port with TLAST, the type of the value in the low bits of TDATA.
    lanes : int, default 1
        The values of type `payload` in a beat, side by side with the first in the low bits.
    kept_beats : int, default 0
        In a feedback loop, the beats that stay in its FIFO when the core is idle.
    """

    name: str
    word: Word = UNSTATED
    depth: int = DEFAULT_DEPTH
    framed: bool = False
    fields: Sequence[Field] = ()
    item_beats: int = 0
    meaning: str = ""
    scale: float | None = None
    payload: Word | None = None
    lanes: int = 1
    kept_beats: int = 0

    @property
    def value_word(self) -> Word:
        """The type of what a beat holds, which `ap_axiu` does not say."""
        return self.payload or self.word

    @property
    def typed_fields(self) -> list[Field]:
        """Its fields, each with a stated sign."""
        signed = self.value_word.signed
        return [replace(f, signed=signed) if f.signed is None else f for f in self.fields]

    @property
    def side(self) -> Word:
        """TLAST, TKEEP and TSTRB together, if it is framed."""
        return Word(1 + self.word.bits // 4)

    @property
    def beat_cpp(self) -> str:
        return f"ap_axiu<{self.word.bits}, 0, 0, 0>" if self.framed else self.word.cpp

    @property
    def cpp(self) -> str:
        """Its type as a function's parameter."""
        return f"hls::stream<{self.beat_cpp}>&"

    @property
    def packet_beats(self) -> int:
        return sum(field.count * field.beats for field in self.fields) // self.lanes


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
        for given in (self.inputs, self.outputs, self.registers):
            if isinstance(given, Stream | Register):
                raise PulsegateError(f"kernel {self.name} takes lists: write [{given.name}]")
        caller = sys._getframe(2).f_globals  # past the dataclass's __init__
        if not caller.get("__name__", "").startswith(("pulsegate.", "dataclasses")):
            script = [Path(caller["__file__"]).parent] if "__file__" in caller else []
            self.header = locate(self.header, [*script, Path.cwd()])

    @property
    def arguments(self) -> list[Stream | Register]:
        return [*self.inputs, *self.outputs, *self.registers]

    @property
    def type_names(self) -> list[str]:
        """Its struct's name and template arguments."""
        return self.cpp_type.translate(str.maketrans("<>,", "   ")).split()
