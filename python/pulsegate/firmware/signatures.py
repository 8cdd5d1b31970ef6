"""A kernel's `step` as clang reads it, held against the streams and registers it is given."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pulsegate.cache import cached
from pulsegate.errors import PulsegateError

from .clang import SourceLines, build_key, compile_cpp
from .kernel import UNSTATED, Kernel, Register, Stream, Word
from .rendering import render

_TEMPLATE = Path(__file__).parent / "templates" / "signatures.cpp.j2"
_FLAGS = ("-S", "-emit-llvm", "-DPG_LOWERING", "-gline-tables-only")
_C_BITS = {"bool": 1, "char": 8, "short": 16, "int": 32, "long": 64, "long long": 64}
_INTEGER = r"ap_(?P<unsigned>u)?int<(?P<bits>\d+)>"
_KINDS = {  # how clang spells each, and how an error does
    "stream": (rf"hls::stream<{_INTEGER}> &", "an hls::stream& of ap_int, ap_uint or ap_axiu"),
    "framed stream": (
        r"hls::stream<ap_axi(?P<unsigned>u)<(?P<bits>\d+), 0, 0, 0>> &",
        "an hls::stream& of ap_axiu",
    ),
    "counter": (rf"{_INTEGER} &", "a reference to an ap_int or ap_uint"),
    "setting": (rf"(?:const )?{_INTEGER}(?: &)?", "an integer by value"),
}


@dataclass(frozen=True)
class _Parameter:
    cpp: str
    kind: str = ""  # a key of _KINDS, or none that a core can pass
    word: Word = UNSTATED


@dataclass(frozen=True)
class _Signature:
    place: str  # file and line
    result: str
    parameters: list[_Parameter]


def adopt_signature(kernel: Kernel, definitions: Sequence[str]) -> None:
    """Refuse a `step` that does not fit, and give its types to the arguments that state none."""
    step = _read(str(kernel.header), kernel.cpp_type, definitions)
    if fault := next(_faults(kernel, step), None):
        raise PulsegateError(f"{step.place}: the step of kernel {kernel.name} {fault}")
    registers = []
    for argument, parameter in zip(kernel.arguments, step.parameters, strict=True):
        if isinstance(argument, Register):
            registers.append(replace(argument, word=parameter.word))
        elif argument.word == UNSTATED:
            argument.word, argument.framed = parameter.word, parameter.kind == "framed stream"
    kernel.registers = registers


def _faults(kernel: Kernel, step: _Signature) -> Iterator[str]:
    if step.result != "bool":
        yield f"returns {step.result}, not bool: false when it is starved, and otherwise true"
    if len(step.parameters) != len(kernel.arguments):
        names = ", ".join(argument.name for argument in kernel.arguments) or "none"
        yield f"has {len(step.parameters)} parameters, and is given {names}"
    for argument, parameter in zip(kernel.arguments, step.parameters, strict=True):
        kind, stated = _kind(argument, parameter), argument.word != UNSTATED
        word = Word(argument.word.bits) if kind == "framed stream" else argument.word
        if parameter.kind != kind or (stated and parameter.word != word):
            needed = argument.cpp if stated else _KINDS[kind][1]
            yield f"takes {parameter.cpp} for the {kind} {argument.name}, which needs {needed}"


def _kind(argument: Stream | Register, parameter: _Parameter) -> str:
    if isinstance(argument, Register):
        return "setting" if argument.setting else "counter"
    inferred = argument.word == UNSTATED and parameter.kind == "framed stream"
    return "framed stream" if argument.framed or inferred else "stream"


def _read(header: str, cpp_type: str, definitions: Sequence[str]) -> _Signature:
    def build(folder: Path) -> None:
        source = folder / "signature.cpp"
        text = render(_TEMPLATE, header=header, cpp_type=cpp_type, definitions=definitions)
        source.write_text(text)
        compile_cpp(source, folder / "signature.ll", "lowering", _FLAGS)

    key = [header, cpp_type, *definitions, _TEMPLATE, *_FLAGS, *build_key([header])]
    ir = (cached("signature", key, build) / "signature.ll").read_text()
    [symbol] = re.findall(r"^@pg_step = .*?ptr (@\w+)", ir, re.MULTILINE)
    [definition] = re.findall(rf"^define .*{symbol}\(.*", ir, re.MULTILINE) or [""]
    [(result, taken)] = re.findall(r"\[Step = (.+?) ?\([^(]*\*\)\((.*)\)[\w ]*\]", ir)
    place = SourceLines(ir).of(definition) or Path(header).name
    return _Signature(place, _as_written(result), [_parameter(cpp) for cpp in _split(taken)])


def _as_written(cpp: str) -> str:
    cpp = re.sub(r"ap_int_base<(\d+), true>", r"ap_int<\1>", cpp)
    return re.sub(r"ap_int_base<(\d+), false>", r"ap_uint<\1>", cpp)


def _split(parameters: str) -> list[str]:
    whole: list[str] = []
    for piece in _as_written(parameters).split(", ") if parameters else ():
        if whole and whole[-1].count("<") > whole[-1].count(">"):
            whole[-1] += f", {piece}"
        else:
            whole.append(piece)
    return whole


def _parameter(cpp: str) -> _Parameter:
    for kind, (pattern, _) in _KINDS.items():
        if found := re.fullmatch(pattern, cpp):
            return _Parameter(cpp, kind, Word(int(found["bits"]), not found["unsigned"]))
    if bits := _C_BITS.get(re.sub(r"^(un)?signed ", "", cpp)):
        return _Parameter(cpp, "setting", Word(bits, bits > 1 and not cpp.startswith("unsigned")))
    return _Parameter(cpp)
