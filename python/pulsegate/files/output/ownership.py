"""Which files pulsegate wrote. One that the user made, replaced or edited is not among them."""

import json
import os
import zlib
from contextlib import suppress
from functools import partial
from pathlib import Path

from pulsegate.errors import PulsegateError

_ATTRIBUTE = "user.pulsegate"
_BLOCK_BYTES = 8 << 20
_LONGEST_NAME = 200  # bytes, which leaves room for our suffix

Manifest = dict[str, list[str]]  # a relative path, and the checksums it has if it is ours


def checksum(path: Path) -> str:
    """The size and a CRC of the whole file, which survive copying."""
    crc = 0
    with path.open("rb") as file:
        for block in iter(partial(file.read, _BLOCK_BYTES), b""):
            crc = zlib.crc32(block, crc)
        return f"{file.tell()}:{crc:08x}"


def fingerprint(path: Path) -> str:
    """As `checksum`, of a large file's ends only: it knows a file again, but not every edit."""
    size = path.stat().st_size
    with path.open("rb") as file:
        crc = zlib.crc32(file.read(_BLOCK_BYTES))
        file.seek(max(file.tell(), size - _BLOCK_BYTES))
        return f"{size}:{zlib.crc32(file.read(_BLOCK_BYTES), crc):08x}"


def hidden(folder: Path, name: str, kind: str) -> Path:
    stem = name if len(encoded := os.fsencode(name)) <= _LONGEST_NAME else zlib.crc32(encoded)
    return folder / f".{stem}.pulsegate-{kind}"


def refuse_foreign(path: Path, ours: list[str]) -> None:
    if path.is_dir():
        raise PulsegateError(f"{path} is a folder, where a file is to be written")
    if path.exists() and path.stat().st_size and checksum(path) not in ours:
        cause = (
            "has changed since pulsegate wrote it" if ours else "was not written by this command"
        )
        raise PulsegateError(f"{path} exists and {cause}: remove it or choose another name")


def mark_as_ours(temporary: Path, target: Path) -> None:
    """Record a single file as ours: in an extended attribute, or failing that a hidden file."""
    mark = checksum(temporary)
    try:
        os.setxattr(temporary, _ATTRIBUTE, mark.encode())
    except (OSError, AttributeError):
        both = [mark, checksum(target)] if target.exists() else [mark]
        write_manifest({target.name: both}, temporary.parent, target.parent, target.name)


def known_marks(path: Path) -> list[str]:
    marks = read_manifest(path.parent, path.name).get(path.name, [])
    with suppress(OSError, AttributeError):
        marks.append(os.getxattr(path, _ATTRIBUTE).decode())
    return marks


def read_manifest(folder: Path, command: str) -> Manifest:
    """A missing or damaged manifest vouches for nothing, nor any for a file outside its folder."""
    try:
        entries = json.loads(hidden(folder, command, "files").read_bytes()).items()
        return {
            name: list(marks)
            for name, marks in entries
            if not Path(name).is_absolute() and ".." not in Path(name).parts
        }
    except (OSError, ValueError, AttributeError, TypeError):
        return {}


def write_manifest(manifest: Manifest, staging: Path, folder: Path, command: str) -> None:
    temporary = hidden(staging, command, "files")
    temporary.write_text(json.dumps(manifest, indent=0, sort_keys=True) + "\n")
    temporary.replace(folder / temporary.name)
