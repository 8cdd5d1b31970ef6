"""The members of a core's kernels, read from clang's dump of their layout."""

import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from math import prod
from pathlib import Path

from .clang import compile_cpp
from .core import Core, Kernel
from .rendering import render

_TEMPLATE = Path(__file__).parent / "templates" / "members.cpp.j2"
LAYOUT_FLAGS = ("-Xclang", "-fdump-record-layouts", "-Xclang", "-fdump-record-layouts-canonical")
_FLAGS = ("-fsyntax-only", *LAYOUT_FLAGS)
_C_BYTES = {"_Bool": 1, "bool": 1, "char": 1, "short": 2, "long": 8, "__int128": 16}  # or 4
# As in `  12 |     struct pg::cycle<16> sweep`. A base class or an anonymous union has no name.
_ROW = re.compile(r"^ *\d[\d:-]* \| ((?:  )+)(.*?)(?: (\w+))?(?: \((?:base|empty)\))* ?$", re.M)
_RECORD = re.compile(r"^ +0 \| (\S.*?)(?: \(empty\))?\n((?:.*\|   .*\n)*) +\| \[sizeof=(\d+)", re.M)
_RAM = re.compile(r"struct pg::ram<(?:struct )?ap_int_base<(\d+), \w+>, (\d+)(?:, (\d+))?>")


@dataclass(frozen=True)
class Ram:
    bits: int
    rows: int
    forwarded: int  # the newest writes that a read may miss


@dataclass(frozen=True)
class Member:
    """A part of a kernel that pragmas name: a number, an array or a RAM's cells."""

    path: str  # as C++ writes it, from the dot on
    span: range  # its bytes
    dimensions: int = 0
    ram: Ram | None = None
    opened: bool = False  # an array of structs whose own members follow


def members_of(core: Core) -> dict[Kernel, list[Member]]:
    with tempfile.TemporaryDirectory(prefix="pulsegate-") as scratch:
        source = Path(scratch, "members.cpp")
        source.write_text(render(_TEMPLATE, core=core))
        layouts = Layouts(compile_cpp(source, source.with_suffix(".o"), "lowering", _FLAGS))
    kinds = (kind for _, kind, _, _ in layouts.fields("struct pg_kernels"))
    return {k: list(layouts.members(kind)) for k, kind in zip(core.kernels, kinds, strict=True)}


class Layouts:
    """Every struct in a dump, to tell which member lies at an offset."""

    def __init__(self, dump: str) -> None:
        records = _RECORD.findall(dump)
        self.rows = {name: rows for name, rows, _ in records}
        self._sizes = {name: int(size) for name, _, size in records}

    def fields(self, record: str) -> Iterator[tuple[int, str, str, list[int]]]:
        """The offset, type, name and extents of a struct's own members. A base has no name."""
        for row in _ROW.finditer(self.rows[record]):
            indent, kind, name = row.groups("")
            if "(base)" in row[0]:
                kind, name = f"{kind} {name}".strip(), ""
            kind, *extents = re.split(r"\[(?=[\d\[\]]+$)", kind.removeprefix("const "))
            if len(indent) == 2:
                start = int(re.split("[:|]", row[0])[0])
                yield start, kind, name, [int(extent.rstrip("]")) for extent in extents]

    def members(self, record: str, path: str = "", start: int = 0) -> Iterator[Member]:
        """An array of structs is opened, an element at a time, if they hold arrays or RAM."""
        if found := _RAM.fullmatch(record):
            ram = Ram(*map(int, found.groups("0")))
            yield Member(f"{path}.cells", range(start, start + self._size(record)), ram=ram)
            return
        if record not in self.rows or re.match(r"\w+ (ap_int_base<|std::)", record):
            yield Member(path, range(start, start + self._size(record)))
            return
        for offset, kind, name, extents in self.fields(record):
            own, at, size = f"{path}.{name}" if name else path, start + offset, self._size(kind)
            opened = not extents or any(m.dimensions or m.ram for m in self.members(kind))
            if extents:
                yield Member(own, range(at, at + size * prod(extents)), len(extents), opened=opened)
            for place, indices in enumerate(product(*map(range, extents)) if opened else ()):
                element = own + "".join(f"[{index}]" for index in indices)
                yield from self.members(kind, element, at + place * size)

    def path(self, record: str, offset: int) -> list[str]:
        """The members and indices that lead to a byte of a struct."""
        if record not in self.rows or record.startswith("struct ap_int_base<"):
            return [f"byte{offset}"] if offset else []
        before = [field for field in self.fields(record) if field[0] <= offset]
        held = {field[0]: field for field in before if self.rows.get(field[1]) != ""}
        if not held:
            return []
        start, kind, name, extents = held[max(held)]
        index, offset = divmod(offset - start, self._size(kind)) if extents else (0, offset - start)
        steps = [name] * bool(name) + [str(index)] * bool(extents)
        return steps + self.path(kind, offset)

    def _size(self, kind: str) -> int:
        return self._sizes.get(kind) or _C_BYTES.get(kind.split()[-1], 4)
