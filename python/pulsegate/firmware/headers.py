"""Finding kernels' headers and what they include, and copying them into a project.

A header of ours is named relative to hls/, and a user's own by its absolute path.
"""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from pulsegate.errors import PulsegateError
from pulsegate.locations import HLS

_INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include[ \t]*(?:"(.+?)"|<(.+?)>)', re.MULTILINE)


def locate(header: str | Path, folders: Sequence[Path]) -> str:
    """The name of the first such file in these folders, or else in hls/."""
    tried = dict.fromkeys((f / Path(header).expanduser()).resolve() for f in (*folders, HLS))
    found = next((path for path in tried if path.is_file()), None)
    if found is None:
        raise PulsegateError(f"no header {header}: looked for {', '.join(map(str, tried))}")
    if re.search(r'["\n\r]', str(found)):
        raise PulsegateError(f"C++ cannot include {found!s}: its path has a quote or a line break")
    return str(found.relative_to(HLS) if found.is_relative_to(HLS) else found)


def is_own(header: str | Path) -> bool:
    """Whether it is the user's."""
    return not (HLS / header).is_relative_to(HLS)


def with_includes(headers: Iterable[str]) -> list[Path]:
    """The files of these headers and of all that they include, but for the compiler's own."""
    found = list(dict.fromkeys(HLS / header for header in ("base.hpp", *headers)))
    for file in found:
        for line in _INCLUDE.finditer(file.read_bytes()):
            if (included := _included(file, line)) and included not in found:
                found.append(included)
    return found


def copy_headers(headers: Sequence[str], folder: Path) -> list[str]:
    """Copy them so that they need no include path, and return where each lies in the folder."""
    places: dict[Path, Path] = {}
    for file in with_includes(headers):
        place = Path("own", file.name) if is_own(file) else file.relative_to(HLS)
        taken = place in places.values()
        places[file] = place.with_name(f"{len(places)}_{file.name}") if taken else place

    def moved(file: Path) -> bytes:
        def include(line: re.Match[bytes]) -> bytes:
            if not (included := _included(file, line)):
                return line[0]
            path = os.path.relpath(places[included], places[file].parent)
            return b'#include "%s"' % os.fsencode(path)

        return _INCLUDE.sub(include, file.read_bytes())

    for file, place in places.items():
        (folder / place).parent.mkdir(parents=True, exist_ok=True)
        (folder / place).write_bytes(moved(file))
    return [str(places[HLS / header]) for header in headers]


def _included(file: Path, line: re.Match[bytes]) -> Path | None:
    """As the compiler finds it: a name in quotes beside the file first, and any name in hls/."""
    name = os.fsdecode(line[1] or line[2])
    tried = (folder / name for folder in ([file.parent, HLS] if line[1] else [HLS]))
    return next((path.resolve() for path in tried if path.is_file()), None)
