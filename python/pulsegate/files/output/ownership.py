"""Which files pulsegate wrote. One that the user made, replaced or edited is not among them."""

import json
import os
import re
import zlib
from contextlib import suppress
from pathlib import Path

from pulsegate.cache import checksum
from pulsegate.errors import PulsegateError

_ATTRIBUTE = "user.pulsegate"
_END_BYTES = 8 << 20
_OUTSIDE = re.compile(r"^/|(?:^|/)\.\.(?:/|$)")
_LONGEST_NAME = 200  # bytes, which leaves room for our suffix

Manifest = dict[str, list[str]]  # a relative path, and the checksums it has if it is ours


def fingerprint(path: Path) -> str:
    """As `checksum`, of a large file's ends only: it knows a file again, but not every edit."""
    size = path.stat().st_size
    with path.open("rb") as file:
        crc = zlib.crc32(file.read(_END_BYTES))
        file.seek(max(file.tell(), size - _END_BYTES))
        return f"{size}:{zlib.crc32(file.read(_END_BYTES), crc):08x}"


def flushed(path: Path) -> Path:
    with path.open("rb") as file:
        os.fsync(file.fileno())
    return path


def hidden(folder: Path, name: str, kind: str) -> Path:
    stem = name if len(encoded := os.fsencode(name)) <= _LONGEST_NAME else zlib.crc32(encoded)
    return folder / f".{stem}.pulsegate-{kind}"


def known_marks(path: Path) -> list[str]:
    """The checksums that a single file has if it is ours."""
    marks = read_manifest(path.parent, path.name).get(path.name, [])
    with suppress(OSError):
        marks.append(os.getxattr(path, _ATTRIBUTE).decode())
    return marks


def is_ours(path: Path, marks: list[str] | None = None) -> bool:
    marks = known_marks(path) if marks is None else marks
    return bool(marks) and path.is_file() and checksum(path) in marks


def refuse_foreign(path: Path, marks: list[str]) -> None:
    if path.is_dir():
        raise PulsegateError(f"{path} is a folder, where a file is to be written")
    if path.exists() and path.stat().st_size and not is_ours(path, marks):
        why = "has changed since pulsegate wrote it" if marks else "was not written by this command"
        raise PulsegateError(f"{path} exists and {why}: remove it or choose another name")


def mark_as_ours(file: Path, target: Path) -> None:
    """Mark the file that is to become `target`: by an extended attribute, or else a manifest."""
    mark = checksum(file)
    try:
        os.setxattr(file, _ATTRIBUTE, mark.encode())
    except OSError:
        both = [mark, checksum(target)] if target.exists() else [mark]
        write_manifest({target.name: both}, file.parent, target.parent, target.name)


def read_manifest(folder: Path, command: str) -> Manifest:
    """Empty if it is missing or damaged. It is trusted only for files inside its own folder."""
    with suppress(OSError, ValueError, AttributeError, TypeError):
        entries = json.loads(hidden(folder, command, "files").read_bytes()).items()
        return {name: list(marks) for name, marks in entries if not _OUTSIDE.search(name)}
    return {}


def write_manifest(manifest: Manifest, staging: Path, folder: Path, command: str) -> None:
    temporary = hidden(staging, command, "files")
    temporary.write_text(json.dumps(manifest, indent=0, sort_keys=True) + "\n")
    temporary.replace(folder / temporary.name)
