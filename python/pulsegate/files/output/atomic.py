"""A result is built in a hidden folder beside its destination, and moved in when complete."""

import errno
import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pulsegate.errors import PulsegateError
from pulsegate.files.inputs import Source, files_among

from .ownership import (
    checksum,
    hidden,
    known_marks,
    mark_as_ours,
    read_manifest,
    refuse_foreign,
    write_manifest,
)

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def atomic_file(path: str | Path, *, inputs: Iterable[str | Source] = ()) -> Iterator[Path]:
    """Yield a temporary path, which becomes `path` if the block succeeds.

    Enter before the long work: a destination that cannot be replaced is refused on entry.
    """
    path = Path(path)
    if is_stream(path):
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder, path.name)
            with (
                _reported(path),
                Path(folder, path.name).open("rb") as source,
                path.open("ab") as sink,
            ):
                shutil.copyfileobj(source, sink)
        return
    with _reported(path):
        target = Path(os.path.realpath(path))
        _refuse_inputs([path], inputs)
        refuse_foreign(path, known_marks(target))
    with _staging(target.parent, target.name, path) as staging:
        temporary = staging / target.name
        yield temporary
        with _reported(path):
            refuse_foreign(path, known_marks(target))
            _flush(temporary)
            mark_as_ours(temporary, target)
            if target.exists():
                shutil.copymode(target, temporary)
            temporary.replace(target)


@contextmanager
def atomic_folder(
    path: str | Path,
    command: str,
    *,
    writes: Iterable[str] = (),
    inputs: Iterable[str | Source] = (),
) -> Iterator[Path]:
    """Yield an empty folder, whose files move into `path` if the block succeeds.

    They replace the files of the last run of the same `command`; all others stay. `writes` names
    the files expected, as glob patterns, so that one in the way is refused on entry.
    """
    path = Path(path)
    with _reported(path):
        if path.exists() and not path.is_dir():
            raise PulsegateError(f"{path} is a file, and the result is a folder")
        earlier = read_manifest(path, command)
        expected = [file for pattern in writes for file in path.glob(pattern)]
        _refuse_inputs(expected, inputs)
        for file in expected:
            refuse_foreign(file, earlier.get(file.relative_to(path).as_posix(), []))
    with _staging(path.absolute(), command, path) as staging:
        (staging / "new").mkdir()
        yield staging / "new"
        with _reported(path):
            _publish(staging, path, command)
    shutil.rmtree(hidden(path, command, "work"), ignore_errors=True)


def is_stream(path: Path) -> bool:
    """A device or pipe; or /dev/stdout and its like, whatever the shell has made of them."""
    return path.is_char_device() or path.is_fifo() or str(path).startswith(("/dev/std", "/dev/fd/"))


def work_folder(path: str | Path, command: str) -> Path:
    """A folder for checkpoints and logs, kept until `atomic_folder(path, command)` succeeds."""
    folder = hidden(Path(path).absolute(), command, "work")
    with _reported(Path(path)):
        folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextmanager
def _reported(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PulsegateError(f"cannot write {path}: {error.strerror or error}") from error


@contextmanager
def _staging(folder: Path, name: str, shown: Path) -> Iterator[Path]:
    """An empty, locked folder on the destination's file system. A killed run's is reused."""
    staging = hidden(folder, name, "partial")
    with _reported(shown):
        created = [parent for parent in staging.parents if not parent.exists()]
        staging.mkdir(parents=True, exist_ok=True)
        lock = os.open(staging, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(lock)
        raise PulsegateError(f"{shown} is already being written") from None
    except OSError:
        pass  # some cluster file systems have no locks
    try:
        for leftover in staging.iterdir():
            shutil.rmtree(leftover) if leftover.is_dir() else leftover.unlink()
        yield staging
    except OSError as error:
        if error.errno in _NO_ROOM:
            raise PulsegateError(f"cannot write {shown}: {error.strerror}") from error
        raise
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        os.close(lock)
        _remove_if_empty(created)


def _remove_if_empty(folders: Iterable[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()


def _flush(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())


def _refuse_inputs(outputs: Iterable[Path], inputs: Iterable[str | Source]) -> None:
    sources = files_among(inputs)
    for output in outputs:
        if output.exists() and any(output.samefile(source) for source in sources):
            raise PulsegateError(f"{output} is also an input: choose another name")


def _publish(staging: Path, folder: Path, command: str) -> None:
    new = staging / "new"
    earlier = read_manifest(folder, command)
    files = {file.relative_to(new).as_posix(): file for file in new.rglob("*") if file.is_file()}
    try:
        for name in files:
            refuse_foreign(folder / name, earlier.get(name, []))
    except PulsegateError as error:
        kept = tempfile.mkdtemp(prefix=f"{command}-", dir=folder)
        new.replace(kept)
        raise PulsegateError(f"{error}. The new result is in {kept}") from None
    stale = [
        name
        for name in earlier.keys() - files.keys()
        if (folder / name).is_file() and checksum(folder / name) in earlier[name]
    ]
    for file in files.values():
        _flush(file)
    current = {name: [checksum(file)] for name, file in files.items()}
    # Should the process be killed among the moves, the next run knows both generations.
    both = earlier | {name: marks + earlier.get(name, []) for name, marks in current.items()}
    write_manifest(both, staging, folder, command)
    replaced = [name for name in (*files, *stale) if (folder / name).exists()]
    _move_all(
        [(folder / name, staging / "old" / name) for name in replaced]
        + [(file, folder / name) for name, file in files.items()]
    )
    write_manifest(current, staging, folder, command)
    _remove_if_empty(folder / parent for name in stale for parent in Path(name).parents[:-1])


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """Make every move or, after an error or an interrupt, none."""
    begun = []
    try:
        for source, destination in moves:
            destination.parent.mkdir(parents=True, exist_ok=True)
            begun.append((source, destination))
            source.replace(destination)
    except BaseException:
        for source, destination in reversed(begun):
            if not source.exists():
                destination.replace(source)
        raise
