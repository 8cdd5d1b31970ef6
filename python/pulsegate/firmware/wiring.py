"""Whether a kernel can join others, and its place among them."""

import re
from collections.abc import Iterator, Sequence

from .kernel import UNSTATED, Kernel, Register, Stream

_CPP = """alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl
const const_cast constexpr continue decltype default delete do double dynamic_cast else enum
explicit export extern false float for friend goto if inline int long mutable namespace new noexcept
not not_eq nullptr operator or or_eq private protected public register reinterpret_cast return short
signed sizeof static static_assert static_cast struct switch template this throw true try typedef
typeid typename union unsigned using virtual void volatile while xor xor_eq"""
MOST_STREAM_BITS = 4096  # as in Vitis
_TAKEN = frozenset([*_CPP.split(), "main", "pg", "hls", "std", "ap_int", "ap_uint", "ap_axiu"])


def name_fault(name: object) -> str | None:
    """Why it cannot name a core, a kernel, a stream, a register or a constant."""
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        return f"the name {name!r} must be letters, digits and underscores, with a letter first"
    return f"the name {name} is taken in C++" if name in _TAKEN else None


def wiring_faults(top: str, others: Sequence[Kernel], kernel: Kernel) -> Iterator[str]:
    """What would make the C++ and the Verilog disagree, or one of them not build."""
    kernels = [*others, kernel]
    names = [f"{kernel.name}_kernel", *(argument.name for argument in kernel.arguments)]
    yield from filter(None, map(name_fault, names))
    if top in [*kernel.type_names, *names]:
        yield "its struct or one of its arguments has the name of the core"
    if any(other.name == kernel.name for other in others):
        yield "another kernel has that name"
    known = {argument.name: argument for other in others for argument in other.arguments}
    for argument in kernel.arguments:
        if known.setdefault(argument.name, argument) != argument or argument.name == "design_id":
            yield f"another stream or register is named {argument.name}"
        most = MOST_STREAM_BITS if isinstance(argument, Stream) else 32
        if argument.word == UNSTATED:
            yield f"{argument.name} has no word: state one, or first add a kernel that does"
        if not 1 <= argument.word.bits <= most:
            yield f"{argument.name} must have 1 to {most} bits, not {argument.word.bits}"
    for register in kernel.registers:
        low, high = register.word.low, register.word.high
        if register.value % 1 or not low <= register.value <= high:
            yield f"{register.name} takes whole numbers from {low} to {high}, not {register.value}"
        if register.name == "apply" and register.value != 1:
            yield "apply must have the value 1, or loading the settings would not adopt them"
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


def joined(kernels: Sequence[Kernel], kernel: Kernel) -> list[Kernel]:
    """The new kernel comes last, but before those that it feeds unless they feed it too."""
    reached, later = set(kernel.outputs), []
    for other in kernels:
        if reached.intersection(other.inputs):
            reached.update(other.outputs)
            later.append(other)
    if any(stream in other.outputs for other in later for stream in kernel.inputs):
        later = []
    return [*(other for other in kernels if other not in later), kernel, *later]
