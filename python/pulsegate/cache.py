"""Build products, kept by the content they were made from, and checked on every use."""

import hashlib
import json
import logging
import os
import shutil
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path

from .errors import NO_ROOM, PulsegateError, writing

Key = Iterable[str | bytes | Path]

_COMPLETE, _MARKS = ".complete", ".checksums"
# A larger entry is an installation of tools, which would take seconds to read. Only the sizes of
# its large files, the programs and libraries, are checked.
_MOST_READ_BYTES = 1 << 28
_LARGE_BYTES = 1 << 20


def cache_root() -> Path:
    import platformdirs  # `info` has no use for it

    return Path(os.environ.get("PULSEGATE_CACHE") or platformdirs.user_cache_dir("pulsegate"))


def digest(parts: Key) -> str:
    """A hash of text, bytes and the contents of files."""
    total = hashlib.sha256()
    for part in parts:
        data = part.read_bytes() if isinstance(part, Path) else part
        total.update(hashlib.sha256(data.encode() if isinstance(data, str) else data).digest())
    return total.hexdigest()[:24]


def checksum(path: Path) -> str:
    """The size and a CRC of the whole file, which survive copying."""
    crc = 0
    with path.open("rb") as file:
        while block := file.read(_LARGE_BYTES):
            crc = zlib.crc32(block, crc)
        return f"{file.tell()}:{crc:08x}"


def is_cached(kind: str, key: Key) -> bool:
    return (_folder(kind, key) / _COMPLETE).exists()


def cached(kind: str, key: Key, build: Callable[[Path], object]) -> Path:
    """The folder that `build` filled for this key. Of two processes, one builds and one waits.

    A folder whose files are no longer as `build` left them is built again.
    """
    folder = _folder(kind, key)
    if _is_sound(folder):
        return folder
    from filelock import FileLock  # slow to import, and a warm cache does not need it

    with writing(f"the cache {folder.parent} (PULSEGATE_CACHE moves it)", only=NO_ROOM):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not _is_sound(folder):
                _build(folder, build)
    return folder


def _folder(kind: str, key: Key) -> Path:
    return cache_root().absolute() / kind / digest(key)


def _is_sound(folder: Path) -> bool:
    try:
        return (folder / _COMPLETE).exists() and all(
            mark == (checksum(folder / name) if ":" in mark else _size(folder / name))
            for name, mark in json.loads((folder / _MARKS).read_bytes()).items()
        )
    except (OSError, ValueError):
        return False


def _size(file: Path) -> str:
    return str(file.stat().st_size)


def _build(folder: Path, build: Callable[[Path], object]) -> None:
    complete = (folder / _COMPLETE).exists()
    if complete and not (folder / _MARKS).exists():  # version 0.1 kept no checksums
        return _seal(folder)
    if complete:
        logging.getLogger("pulsegate").warning("%s is damaged, and is being rebuilt", folder)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    try:
        build(folder)
    except PulsegateError as error:  # a tool that finds the disk full has its own words for that
        if shutil.disk_usage(folder).free < _LARGE_BYTES:
            raise OSError(NO_ROOM[0], os.strerror(NO_ROOM[0])) from error
        raise
    return _seal(folder)


def _seal(folder: Path) -> None:
    sizes = {file: file.stat().st_size for file in folder.rglob("*") if file.is_file()}
    if sum(sizes.values()) <= _MOST_READ_BYTES:
        marks = {file: checksum(file) for file in sizes}
    else:
        marks = {file: str(size) for file, size in sizes.items() if size >= _LARGE_BYTES}
    temporary = folder.with_suffix(_MARKS)
    temporary.write_text(json.dumps({str(f.relative_to(folder)): m for f, m in marks.items()}))
    temporary.replace(folder / _MARKS)
    (folder / _COMPLETE).touch()
