"""The members of a core's kernels, read from clang's dump of their layout."""

import re
import tempfile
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
_RAM = re.compile(r"(?:struct )?pg::ram<(?:struct )?ap_int_base<(\d+), \w+>, (\d+)")

# Each scalar or array by its path and, if it is a RAM, its rows and their bits.
Members = dict[str, tuple[int, int] | None]


def members_of(core: Core) -> dict[Kernel, Members]:
    with tempfile.TemporaryDirectory(prefix="pulsegate-") as scratch:
        source = Path(scratch, "members.cpp")
        source.write_text(render(_TEMPLATE, core=core))
        dump = compile_cpp(source, source.with_suffix(".o"), "lowering", _FLAGS)

    found: dict[str, Members] = {f"kernel{number}": {} for number in range(len(core.kernels))}
    outer: list[tuple[str, str]] = []  # the type and name of a member and of those around it
    for row in _ROW.finditer(Layouts(dump).rows["struct pg_kernels"]):
        indent, kind, name = row.groups("")
        outer[len(indent) // 2 - 1 :] = [(kind, "" if "(base)" in row[0] else name)]
        (_, kernel), *inner = outer
        if inner and _is_whole(kind) and not any(_is_whole(around) for around, _ in inner[:-1]):
            path = ".".join(part for _, part in inner if part)
            ram = next(filter(None, (_RAM.match(around) for around, _ in inner)), None)
            found[kernel][path] = (int(ram[2]), int(ram[1])) if ram else None
    return dict(zip(core.kernels, found.values(), strict=True))


class Layouts:
    """Every struct in a dump, to tell which member lies at an offset."""

    def __init__(self, dump: str) -> None:
        records = re.findall(r"^ +0 \| (\S.*)\n((?:.*\|   .*\n)*) +\| \[sizeof=(\d+)", dump, re.M)
        self.rows = {name: rows for name, rows, _ in records}
        self._sizes = {name: int(size) for name, _, size in records}

    def path(self, record: str, offset: int) -> list[str]:
        """The members and indices that lead to a byte of a struct."""
        if record not in self.rows or record.startswith("struct ap_int_base<"):
            return [f"byte{offset}"] if offset else []
        rows = [row for row in _ROW.finditer(self.rows[record]) if len(row[1]) == 2]
        starts = {int(re.split("[:|]", r[0])[0]): r for r in rows if "(empty)" not in r[0]}
        start = max((at for at in starts if at <= offset), default=None)
        if start is None:
            return []
        _, kind, name = starts[start].groups("")
        if "(base)" in starts[start][0]:
            kind, name = f"{kind} {name}".strip(), ""
        kind, *extents = re.split(r"\[(?=[\d\[\]]+$)", kind.removeprefix("const "))
        size = self._sizes.get(kind) or _C_BYTES.get(kind.split()[-1], 4)
        index, offset = divmod(offset - start, size) if extents else (0, offset - start)
        steps = [name] * bool(name) + [str(index)] * bool(extents)
        return steps + self.path(kind, offset)


def _is_whole(kind: str) -> bool:
    """Whether a type is a number or an array, rather than a struct of members."""
    return kind.endswith("]") or not re.match(r"(struct|class|union) (?!ap_int_base<)", kind)
