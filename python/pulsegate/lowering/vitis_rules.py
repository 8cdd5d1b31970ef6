"""Patterns that the open flow could lower, but that Vitis HLS builds slowly or wrongly."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
from llvmlite import binding

from pulsegate.errors import PulsegateError
from pulsegate.firmware.clang import SourceLines
from pulsegate.firmware.core import Core, Kernel, Word

from .effects import Ram, Step
from .llvm import Module, function_bodies
from .values import Value, reachable

_BRAM18_BITS = 18 * 1024
_RAM_CALL = re.compile(r"@pg_ram_(read|write)\(ptr [^%,]*(%[\w.]+), (.*)")
# A call of &=, |= or ^= on an ap type: the width on its left, and the mangled type on its right.
_BITWISE_ASSIGNMENT = re.compile(
    r"^  .*@_ZN11ap_int_baseILi(\d+)ELb[01]EE(?:aN|oR|eO)I(\w+)\(.*!dbg.*", re.MULTILINE
)
_MANGLED_BITS = {"b": 1, **dict.fromkeys("cah", 8), "s": 16, "t": 16, "i": 32, "j": 32}
_MANGLED_BITS |= dict.fromkeys("lmxy", 64)
_LOCAL = r"%[\w.]+"


def check_rules(module: Module, core: Core, steps: list[Step]) -> None:
    """Refuse the first broken rule, in a sentence that starts with its file and line."""
    rewriting = [f"pg_step{n}" for n, step in enumerate(steps) if _rewrites_plain_ram(step)]
    of_steps = map(partial(_step_faults, module, core), core.kernels, steps)
    ir = module.as_written  # our optimiser would hide these two, and Vitis's may not
    resets = map(partial(_reset_rams, module), range(len(steps)), steps)
    faults = chain(*of_steps, *resets, _guarded_statics(ir), _carried_dependences(ir, rewriting))
    if fault := next(faults, None):
        raise PulsegateError(fault)


def mismatched_widths(module: Module) -> Iterator[str]:
    """Advice, since the result is right. AMD's headers warn each time such a line runs."""
    lines = None
    for call in _BITWISE_ASSIGNMENT.finditer(module.as_written):
        left, right = int(call[1]), call[2]
        stated = re.search(r"Li(\d+)E", right)  # or else it has the type on the left
        bits = 1 if "ap_detail" in right and "bit" in right else int(stated[1]) if stated else left
        if _MANGLED_BITS.get(right[0], bits) != left:
            lines = lines or SourceLines(module.as_written)
            yield (
                f"{lines.of(call[0])}: this &=, |= or ^= joins two widths, so Vitis's C simulation "
                "prints a warning at every step. Cast its right side to the type on its left"
            )


def _reset_rams(module: Module, number: int, step: Step) -> Iterator[str]:
    """Holds the RAMs that a step uses against those whose reset the Vitis project turns off."""
    spared = [m.span for m in module.layouts.members(f"struct pg_state{number}") if m.ram]
    for effect in step.effects:
        if isinstance(ram := effect.target, Ram) and not any(ram.offset in s for s in spared):
            yield (
                f"{module.place(effect.origin)}: no pragma can name this RAM, so Vitis would give "
                "it a reset, at a flip-flop and about 2 LUTs a word. Keep it in a member, a plain "
                "array or a struct of your own"
            )


def _step_faults(module: Module, core: Core, kernel: Kernel, step: Step) -> Iterator[str]:
    streams = [*kernel.inputs, *kernel.outputs]
    used = reachable(
        [value for effect in step.effects for value in (effect.enable, *effect.values)]
    )
    for full in (value for value in used if value.op == "full"):
        place, stream = module.place(full.origin), streams[full.detail]
        if stream in core.outputs:
            yield (
                f"{place}: full() on the port {stream.name} makes Vitis take two clocks a step. "
                "Write without asking, or count credits"
            )
        if _ram_read_between(step, full):
            yield (
                f"{place}: full() decides a RAM read whose data go to {stream.name}, and Vitis "
                "needs full() and its write on one clock. Write without asking, or count credits"
            )
    for table in step.tables:
        if table.entry_bytes not in (1, 2, 4, 8) or module.holds_ap_ints(table.name):
            continue
        data = module.constant_bytes(table.name) or b""
        entries = np.frombuffer(data, f"<i{table.entry_bytes}", len(data) // table.entry_bytes)
        word = Word.holding(int(entries.min()), int(entries.max()))
        wasted = (8 * table.entry_bytes - word.bits) * entries.size
        if wasted >= _BRAM18_BITS and not _is_from_config(core, table.name):
            place = module.place(table.origin) or Path(kernel.header).name
            yield (
                f"{place}: this table keeps {word.bits}-bit values in {8 * table.entry_bytes} bits "
                f"each, and Vitis may spend block RAM on them all. Make it of {word.cpp} at file "
                "scope, or pass it through Core.config"
            )


def _is_from_config(core: Core, symbol: str) -> bool:
    """Those are narrow in Vitis. Known by name, since a load that clang merges loses its line."""
    declared = "\n" + re.sub(r"^_ZL\d+", "", symbol) + "["
    return any(declared in text for text in core.definitions.values())


def _ram_read_between(step: Step, full: Value) -> bool:
    writes = [e for e in step.effects if e.kind == "write" and e.target == full.detail]
    sent = {v.detail for v in reachable([v for e in writes for v in e.values]) if v.op == "ram"}
    reads = [e for e in step.effects if e.kind == "ram_read" and e.target in sent]
    return full in reachable([value for e in reads for value in (e.enable, *e.values)])


def _rewrites_plain_ram(step: Step) -> bool:
    """Whether it reads and writes a RAM that states no distance between the two."""
    rams = [e.target for e in step.effects if isinstance(e.target, Ram) and not e.target.forwarded]
    return len(set(rams)) < len(rams)


def _guarded_statics(ir: str) -> Iterator[str]:
    """AMD's types have no constexpr constructors, so such a static is set up on its first use."""
    for static in re.findall(r"^(@_ZZ\w+) = .*%struct.ap_int_base", ir, re.MULTILINE):
        for use in re.findall(rf"^  .*{static}\b.*!dbg.*", ir, re.MULTILINE):
            yield (
                f"{SourceLines(ir).of(use)}: this uses a static of an ap type that is declared in "
                "a function, where Vitis gives it a guard that a reset upsets. Move it to file "
                "scope"
            )


def _carried_dependences(ir: str, functions: list[str]) -> Iterator[str]:
    if not functions:
        return
    ir = _inlined(ir, functions)
    bodies = function_bodies(ir)
    for function in functions:
        for write in _writes_of_own_data(bodies[function]):
            yield (
                f"{SourceLines(ir).of(write)}: this writes a RAM with a value that can come from "
                "the same RAM, so Vitis assumes a dependence from each step to the next. Write in "
                "the branch that has the new value, or use pg::forwarding_ram"
            )


def _inlined(ir: str, wanted: list[str]) -> str:
    """The wanted steps with their calls inlined and their variables in registers, and no more."""
    module = binding.parse_assembly(ir, binding.create_context())
    for function in module.functions:
        if function.is_declaration:
            continue
        if not function.name.startswith("pg_step"):
            function.add_function_attribute("alwaysinline")
        elif function.name not in wanted:
            function.linkage = "internal"
    machine = binding.Target.from_default_triple().create_target_machine()
    passes = binding.create_new_module_pass_manager()
    passes.add_global_dead_code_eliminate_pass()
    passes.add_sroa_pass()
    passes.add_always_inliner_pass()
    passes.add_sroa_pass()
    passes.run(module, binding.create_pass_builder(machine, binding.PipelineTuningOptions(0)))
    return str(module)


def _writes_of_own_data(body: str) -> Iterator[str]:
    made = dict(re.findall(rf"^  ({_LOCAL}) = (.*)", body, re.MULTILINE))

    def member(pointer: str) -> str:
        """The path to it, which is the same text wherever it is computed."""
        found = re.match(rf"getelementptr (.*), ptr ({_LOCAL})([^!]*)", made.get(pointer, ""))
        return f"{member(found[2])} {found[1]} {found[3].rstrip(', ')}" if found else pointer

    for line in re.findall(r"^.*@pg_ram_write\(.*", body, re.MULTILINE):
        [(_, ram, arguments)] = _RAM_CALL.findall(line)
        _, _, forwarded, _, data, *_ = arguments.split(", ")
        sources = re.findall(_LOCAL, data) if forwarded.endswith(" 0") else []
        seen = set(sources)
        for source in sources:
            text = made.get(source, "")
            if read := _RAM_CALL.search(text):
                if member(read[2]) == member(ram):
                    yield line
                continue
            # A branch's name is no operand: a phi lists it after each value.
            fresh = set(re.findall(_LOCAL, re.sub(rf", {_LOCAL} \]", "", text))) - seen
            seen |= fresh
            sources += fresh
