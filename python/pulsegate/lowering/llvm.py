"""Compiling kernels with clang, and reading the LLVM IR into plain Python objects."""

import ctypes
import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from llvmlite import binding

from pulsegate.errors import PulsegateError
from pulsegate.firmware.clang import SourceLines, compile_cpp, run_zig
from pulsegate.firmware.members import LAYOUT_FLAGS, Layouts

_FRONT_END = [
    *("-S", "-emit-llvm", "-O2", "-DPG_LOWERING", "-gline-tables-only", "-fno-jump-tables"),
    *("-fno-threadsafe-statics", "-Xclang", "-disable-llvm-passes"),
    # A shift that may overflow gets a trap, which stays unless its count is proven small enough.
    *("-fsanitize=shift-exponent", "-fsanitize-trap=shift-exponent", "-fno-sanitize-merge"),
    *LAYOUT_FLAGS,
]
_OPTIMISER = [
    *("-S", "-emit-llvm", "-O2", "-w", "-fno-vectorize", "-fno-slp-vectorize"),
    *("-mllvm", "-inline-threshold=1000000", "-mllvm", "-unroll-threshold=1000000"),
    *("-mllvm", "-inline-cold-callsite-threshold=1000000"),
    *("-mllvm", "-unroll-max-iteration-count-to-analyze=4096", "-mllvm", "-unroll-runtime=0"),
    *("-mllvm", "-unroll-max-upperbound=4096"),  # a fixed loop that may break early
]
_CONSTANT = re.compile(r"[\w ]*?\bconstant (.*?)(?:, comdat.*|, align.*)?")
_ADDRESSED_TYPE = re.compile(r"getelementptr (?:(?:inbounds|nuw|nusw) )*(.+?), ptr ")


@dataclass(frozen=True)
class Argument:
    position: int


@dataclass(frozen=True)
class Address:
    """A place in a global variable, or in no variable if `name` is empty."""

    name: str
    offset: int = 0


@dataclass(eq=False)
class Block:
    instructions: list["Instruction"] = field(default_factory=list)


@dataclass(eq=False)
class Instruction:
    opcode: str
    text: str
    bits: int  # of its integer result; 0 for a pointer or none, -1 for any other type
    operands: list[Any] = field(default_factory=list)  # None is an undefined value
    operand_bits: list[int] = field(default_factory=list)
    incoming: list[Block] = field(default_factory=list)  # of a phi


class Module:
    def __init__(self, source: Path) -> None:
        plain, optimised = source.with_suffix(".plain.ll"), source.with_suffix(".ll")
        self.layouts = Layouts(compile_cpp(source, plain, "lowering", _FRONT_END))
        run_zig("clang", "-x", "ir", *_OPTIMISER, plain, "-o", optimised)
        self.as_written, self._text = plain.read_text(), optimised.read_text()
        plain.unlink()
        optimised.unlink()
        self.source, self._lines = source, SourceLines(self._text)
        binding.initialize_native_target()
        binding.initialize_native_asmprinter()
        self._module = binding.parse_assembly(self._text, binding.create_context())
        self._globals = dict(re.findall(r'^@"?(.+?)"? = (.*)', self._text, re.MULTILINE))
        self._bodies = function_bodies(self._text)
        self._constants: dict[str, bytes] = {}
        self._types: dict[str, Any] = {}

    def function(self, name: str) -> list[Block]:
        """Its blocks, the entry first."""
        function = self._module.get_function(name)
        # llvmlite shows no predicates, element types or locations: those are read from the text.
        body = self._bodies[name]
        lines = iter(re.findall(r"^  (?:switch [^\]]*\].*|[^ \]].*)", body, re.MULTILINE))
        known: dict[Any, Any] = {a: Argument(i) for i, a in enumerate(function.arguments)}
        blocks, pairs = [], []
        for block in function.blocks:
            blocks.append(known.setdefault(block, Block()))
            for raw in block.instructions:
                known[raw] = Instruction(raw.opcode, next(lines), _bits(raw.type))
                blocks[-1].instructions.append(known[raw])
                pairs.append((raw, known[raw]))
        widths = {raw: instruction.bits for raw, instruction in pairs}
        for raw, instruction in pairs:
            for operand in raw.operands:
                if operand not in known:  # each question to LLVM is slow, and constants recur
                    known[operand] = self._constant(operand)
                if operand not in widths:
                    widths[operand] = _bits(operand.type)
                instruction.operands.append(known[operand])
                instruction.operand_bits.append(widths[operand])
            if raw.opcode == "phi":
                instruction.incoming = [known[block] for block in raw.incoming_blocks]
        return blocks

    def _constant(self, value: Any) -> int | Address | None:
        kind = value.value_kind.name
        if kind == "constant_int":
            bits = value.type.type_width
            number = int(value.get_constant_value()) % (1 << bits)
            return number - (number >> bits - 1 << bits) if bits > 1 else number
        if kind in ("global_variable", "function"):
            return Address(value.name)
        if kind == "constant_expr":
            place = re.search(
                r'getelementptr [\w ]*\(i8, ptr @"?(.+?)"?, i64 (-?\d+)\)', str(value)
            )
            return Address(place[1], int(place[2])) if place else Address("")
        return None if kind in ("undef_value", "poison_value") else Address("")

    def strides(self, instruction: Instruction) -> list[int | list[int]]:
        """For each index of an address computation: its stride in bytes, or a struct's offsets."""
        addressed = _ADDRESSED_TYPE.search(instruction.text)
        assert addressed
        if addressed[1] not in self._types:
            probe = self._beside(f"@probe = external global {addressed[1]}")
            self._types[addressed[1]] = probe, binding.create_target_data(probe.data_layout)
        probe, layout = self._types[addressed[1]]
        kind = probe.get_global_variable("probe").global_value_type
        steps: list[int | list[int]] = [layout.get_abi_size(kind)]
        for index in instruction.operands[2:]:
            members = list(kind.elements)
            if kind.is_struct:
                steps.append([layout.get_element_offset(kind, i) for i in range(len(members))])
                kind = members[index]
            else:
                kind = members[0]
                steps.append(layout.get_abi_size(kind))
        return steps

    def constant_bytes(self, name: str) -> bytes | None:
        """The contents of a constant global, or None if it can change."""
        if name not in self._constants:
            found = _CONSTANT.fullmatch(self._globals.get(name, ""))
            if not found or "@" in found[1]:
                return None
            module = self._beside(f"@table = constant {found[1]}")
            kind = module.get_global_variable("table").global_value_type
            size = binding.create_target_data(module.data_layout).get_abi_size(kind)
            machine = binding.Target.from_default_triple().create_target_machine()
            with binding.create_mcjit_compiler(module, machine) as engine:
                engine.finalize_object()
                address = engine.get_global_value_address("table")
                self._constants[name] = ctypes.string_at(address, size)
        return self._constants[name]

    def _beside(self, line: str) -> Any:
        """A module of one global, with this one's types."""
        return binding.parse_assembly(f"{self._preamble}\n{line}", binding.create_context())

    @cached_property
    def _preamble(self) -> str:
        return "\n".join(re.findall(r"^(?:target .*|%.* = type .*)$", self._text, re.MULTILINE))

    def holds_ap_ints(self, name: str) -> bool:
        return "%struct.ap_int_base" in self._globals[name]

    def place(self, instruction: Instruction | None) -> str:
        """Its file and line, if it has any."""
        return self._lines.of(instruction.text) if instruction else ""

    def refusal(self, instruction: Instruction, what: str) -> PulsegateError:
        place = self.place(instruction) or "a kernel"
        return PulsegateError(f"{place}: {what} is outside the C++ that the open flow lowers")


def function_bodies(ir: str) -> dict[str, str]:
    """The text of each function's blocks, by its name."""
    return dict(re.findall(r"^define [^@]*@(\w+)\(.*\n((?:.*\n)*?)}", ir, re.MULTILINE))


def _bits(kind: Any) -> int:
    name = kind.type_kind.name
    return (
        kind.type_width if name == "integer" else 0 if name in ("pointer", "void", "label") else -1
    )
