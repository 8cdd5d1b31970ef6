"""The description of an IP core, from which its C++, Verilog, emulator and driver are made."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from pulsegate.cache import digest
from pulsegate.errors import PulsegateError

from .configs import Member, config_cpp
from .headers import is_own, with_includes
from .kernel import DEFAULT_DEPTH, UNSTATED, Field, Kernel, Register, Stream, Word, counter, setting
from .signatures import adopt_signature
from .target import Target
from .wiring import joined, name_fault, wiring_faults

__all__ = [
    "DEFAULT_DEPTH",
    "UNSTATED",
    "Core",
    "Field",
    "Kernel",
    "Register",
    "Stream",
    "Word",
    "counter",
    "setting",
]

FIRST_REGISTER = 0x10  # Vitis keeps the addresses below for block control
REGISTER_STRIDE = 16  # and takes this much for an output with its valid flag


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
    event_rate_hz : float, optional
        Of a triggered core, the mean rate of random events to keep up with; see `capture_windows`.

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
    facts: dict[str, float | None] = field(default_factory=dict)  # keys that report.json is given
    host_files: dict[str, bytes] = field(default_factory=dict)  # written beside the driver
    # Classes whose methods the driver gains. Their text is copied, so they may use only NumPy.
    driver_parts: list[type] = field(default_factory=list)
    # The definitions that only say what the host can change, such as the weights after a reset.
    defaults: set[str] = field(default_factory=set)
    fifos_sized: bool = False  # since the last kernel was added
    event_rate_hz: float | None = None
    networks: dict[str, Any] = field(default_factory=dict)  # what `add_network` did, by its name

    def __post_init__(self) -> None:
        if fault := name_fault(self.top):
            raise PulsegateError(f"no core can be made: {fault}")
        if self.event_rate_hz is not None and not 0 < self.event_rate_hz < math.inf:
            raise PulsegateError(f"event_rate_hz must be above 0, not {self.event_rate_hz:g}")

    def add(self, kernel: Kernel) -> None:
        """Add a kernel.

        Parameters
        ----------
        kernel : Kernel
            If its header is your own, its `step` is compiled, and held against its streams and
            registers. Those that state no type take theirs from it.
        """
        if is_own(kernel.header):
            adopt_signature(kernel, [*self.definitions_of([kernel]).values()])
        if fault := next(wiring_faults(self.top, self.kernels, kernel), None):
            raise PulsegateError(f"kernel {kernel.name} cannot join {self.top}: {fault}")
        self.kernels = joined(self.kernels, kernel)
        self.registers += [r for r in dict.fromkeys(kernel.registers) if r not in self.registers]
        self.fifos_sized = False

    def config(self, name: str, **members: Member) -> str:
        """Define a struct of constants, types and tables, as a kernel's template argument.

        Parameters
        ----------
        name : str
            The struct's name.
        **members : int, Word or array_like
            An integer becomes a constant and a `Word` a typedef. An array of integers, of one or
            two dimensions, becomes `static T member(unsigned index...)`: a ROM in hardware.

        Returns
        -------
        str
            `name`.
        """
        if fault := next(filter(None, map(name_fault, [name, *members])), None):
            raise PulsegateError(f"no config can be made: {fault}")
        text = config_cpp(name, members)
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
        """Tells apart cores that differ in weights, kernels, wiring, registers or packets.

        A setting's value, weights in RAM and a field's scale are left out: the host changes those.
        """
        text = [text for name, text in self.definitions.items() if name not in self.defaults]
        text += [
            f"{k.cpp_type} {[argument.name for argument in k.arguments]}" for k in self.kernels
        ]
        text += [f"{r.name} {r.cpp} {r.immediate}" for r in self.registers]
        for port in self.inputs + self.outputs:
            fields = [(f.name, f.count, f.beats, f.signed) for f in port.typed_fields]
            text.append(f"{port.name} {port.cpp} {port.value_word.cpp} {fields}")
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

    def downstream(self, kernels: Iterable[Kernel]) -> list[Kernel]:
        """These kernels, and all that their beats reach."""
        reached, readers = list(kernels), {s: k for k in self.kernels for s in k.inputs}
        for kernel in reached:
            fed = dict.fromkeys(readers[s] for s in kernel.outputs if s in readers)
            reached += [reader for reader in fed if reader not in reached]
        return [kernel for kernel in self.kernels if kernel in reached]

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
        named = {name for kernel in kernels for name in kernel.type_names}
        return {name: text for name, text in self.definitions.items() if name in named}
