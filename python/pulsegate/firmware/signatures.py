"""What a kernel's `step` takes and returns, as clang reads it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pulsegate.cache import cached

from .clang import SourceLines, build_key, compile_cpp
from .rendering import render

_TEMPLATE = Path(__file__).parent / "templates" / "signatures.cpp.j2"
_FLAGS = ("-S", "-emit-llvm", "-DPG_LOWERING", "-gline-tables-only")
_C_BITS = {"bool": 1, "char": 8, "short": 16, "int": 32, "long": 64, "long long": 64}
_INTEGER = r"ap_(?P<unsigned>u)?int<(?P<bits>\d+)>"
_KINDS = {
    "stream": rf"hls::stream<{_INTEGER}> &",
    "framed stream": r"hls::stream<ap_axi(?P<unsigned>u)<(?P<bits>\d+), 0, 0, 0>> &",
    "counter": rf"{_INTEGER} &",
    "setting": rf"(?:const )?{_INTEGER}(?: &)?",
}


@dataclass(frozen=True)
class Parameter:
    cpp: str
    kind: str = ""  # a key of _KINDS, or none that a core can pass
    bits: int = 0
    signed: bool = False


@dataclass(frozen=True)
class Signature:
    place: str  # file and line
    result: str
    parameters: list[Parameter]


def read_signature(header: str, cpp_type: str, definitions: Sequence[str]) -> Signature:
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
    return Signature(place, _as_written(result), [_parameter(cpp) for cpp in _split(taken)])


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


def _parameter(cpp: str) -> Parameter:
    for kind, pattern in _KINDS.items():
        if found := re.fullmatch(pattern, cpp):
            return Parameter(cpp, kind, int(found["bits"]), not found["unsigned"])
    if bits := _C_BITS.get(re.sub(r"^(un)?signed ", "", cpp)):
        return Parameter(cpp, "setting", bits, bits > 1 and not cpp.startswith("unsigned"))
    return Parameter(cpp)
