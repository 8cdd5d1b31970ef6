"""A result is built in a hidden folder beside its destination, and moved in when complete."""

import errno
import fcntl
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from pulsegate.cache import checksum
from pulsegate.errors import NO_ROOM, PulsegateError, writing
from pulsegate.files.inputs import Source, refuse_inputs
from pulsegate.files.mapping import require_whole_files
from pulsegate.files.spooling import writing_temporary

from . import checkpoints, ownership
from .ownership import flushed, hidden, is_ours, known_marks, read_manifest, refuse_foreign

_AMPLE_BYTES = 1 << 26


@contextmanager
def atomic_file(
    path: str | Path,
    *,
    inputs: Iterable[str | Source] = (),
    ending: bytes = b"",
    so_far: Callable[[], bytes] | None = None,
) -> Iterator[Path]:
    """Yield a temporary path, which becomes `path` if the block succeeds.

    Enter before the long work: a destination that cannot be replaced is refused on entry.

    Under `Checkpoints`, flush each whole result. A checkpoint is the file as it then is and the
    `ending` that its format needs; or `so_far()`, for a file that is written only at the end.
    """
    path, target = Path(path), Path(os.path.realpath(path))
    if is_stream(path):
        with writing_temporary(), tempfile.TemporaryDirectory() as folder:
            yield (temporary := Path(folder, path.name))
            require_whole_files()
            with writing(path), temporary.open("rb") as source, path.open("ab") as sink:
                shutil.copyfileobj(source, sink)
        return
    _require_replaceable(path, target, inputs)
    with _staging(target.parent, target.name, path) as staging:
        temporary = staging / target.name
        if saving := checkpoints.active.get():
            with saving.keeping(checkpoints.File(temporary, target, ending, so_far)):
                yield temporary
            return
        yield temporary
        _install({temporary: target}, path)


@contextmanager
def atomic_files(
    path: Path, names: Sequence[str], earlier: Iterable[Path], *, inputs: Sequence[Source] = ()
) -> Iterator[list[Path]]:
    """As `atomic_file`, for the files with these `names` that `path` stands for, in its folder.

    They share one lock, so there may be more than a process can hold open. The `earlier` files
    would be taken for some of them, and go if the block succeeds.
    """
    targets = [path.with_name(name) for name in names]
    stale = sorted(set(earlier) - set(targets))
    for target in (*targets, *stale):
        _require_replaceable(target, target, inputs)
    with _staging(path.absolute().parent, path.name, path) as staging, ExitStack() as stack:
        moves = {staging / target.name: target.absolute() for target in targets}
        for file in stale:
            stack.enter_context(outdating(file))
        if saving := checkpoints.active.get():
            for temporary, target in moves.items():
                stack.enter_context(saving.keeping(checkpoints.File(temporary, target, b"", None)))
        yield list(moves)
        if not saving:
            _install(moves, path)


def _require_replaceable(path: Path, target: Path, inputs: Iterable[str | Source]) -> None:
    with writing(path):
        refuse_inputs([path], inputs)
        # The file of a killed measurement has changed since it was marked.
        if not (checkpoints.active.get() and known_marks(target) and path.is_file()):
            refuse_foreign(path, known_marks(target))


def _install(moves: Mapping[Path, Path], shown: Path) -> None:
    require_whole_files()
    with writing(shown):
        for temporary, target in moves.items():
            refuse_foreign(target, known_marks(target))
            flushed(temporary)
        for temporary, target in moves.items():
            ownership.mark_as_ours(temporary, target)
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
    with writing(path):
        if path.exists() and not path.is_dir():
            raise PulsegateError(f"{path} is a file, and the result is a folder")
        expected = [file for pattern in writes for file in path.glob(pattern)]
        refuse_inputs(expected, inputs)
    if saving := checkpoints.active.get():
        with (
            _staging(path.absolute().parent, path.name, path) as new,
            saving.keeping(checkpoints.Folder(new, path.absolute(), command)),
        ):
            yield new
        return
    with writing(path):
        _refuse_foreign(path, command, (file.relative_to(path).as_posix() for file in expected))
    with _staging(path.absolute(), command, path) as new:
        yield new
        require_whole_files()
        with writing(path):
            _publish(new, path, command)
    shutil.rmtree(hidden(path, command, "work"), ignore_errors=True)


@contextmanager
def outdating(path: Path) -> Iterator[None]:
    """An earlier run's file, which the block's result makes stale, goes if the block succeeds."""
    if (saving := checkpoints.active.get()) and known_marks(path):
        saving.supersede(path)
    yield
    if not saving and is_ours(path):
        path.unlink()


def is_stream(path: Path) -> bool:
    """A device or pipe; or /dev/stdout and its like, whatever the shell has made of them."""
    return path.is_char_device() or path.is_fifo() or str(path).startswith(("/dev/std", "/dev/fd/"))


def beside(path: Path | None, suffix: str) -> Path | None:
    """The place of a result's second file. A pipe or a device has none."""
    return None if path is None or is_stream(path) else path.with_suffix(suffix)


def work_folder(path: str | Path, command: str) -> Path:
    """A folder for checkpoints and logs, kept until `atomic_folder(path, command)` succeeds."""
    with writing(path):
        (folder := hidden(Path(path).absolute(), command, "work")).mkdir(
            parents=True, exist_ok=True
        )
    return folder


@contextmanager
def _staging(folder: Path, name: str, shown: Path) -> Iterator[Path]:
    """An empty, locked folder on the destination's file system. A killed run's is reused."""
    staging = hidden(folder, name, "partial")
    with ExitStack() as cleanup:
        with writing(shown):
            cleanup.callback(_remove_if_empty, [p for p in staging.parents if not p.exists()])
            staging.mkdir(parents=True, exist_ok=True)
            cleanup.callback(os.close, lock := os.open(staging, os.O_RDONLY))
            with suppress(OSError):  # some cluster file systems have no locks
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    raise PulsegateError(f"{shown} is already being written") from None
            cleanup.callback(shutil.rmtree, staging, ignore_errors=True)
            shutil.rmtree(staging / "new", ignore_errors=True)
            (staging / "new").mkdir()
        with writing(shown, only=NO_ROOM):
            try:
                yield staging / "new"
            except OSError as error:
                if error.errno != errno.ENOSPC or shutil.disk_usage(staging).free < _AMPLE_BYTES:
                    raise
                full = error.filename or tempfile.gettempdir()  # since the result's disk is not
                raise PulsegateError(f"cannot write {full}: {error.strerror}") from error


def _remove_if_empty(folders: Iterable[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()


def _refuse_foreign(folder: Path, command: str, names: Iterable[str]) -> None:
    earlier = read_manifest(folder, command)
    for name in names:
        refuse_foreign(folder / name, earlier.get(name, []))


def _publish(new: Path, folder: Path, command: str) -> None:
    files = (flushed(file) for file in new.rglob("*") if file.is_file())
    current = {file.relative_to(new).as_posix(): [checksum(file)] for file in files}
    try:
        _refuse_foreign(folder, command, current)
    except PulsegateError as error:
        kept = new.replace(tempfile.mkdtemp(prefix=f"{command}-", dir=folder))
        raise PulsegateError(f"{error}. The new result is in {kept}") from None
    earlier = read_manifest(folder, command)
    stale = [n for n in earlier.keys() - current.keys() if is_ours(folder / n, earlier[n])]
    # Should the process be killed among the moves, the next run knows both generations.
    both = earlier | {name: marks + earlier.get(name, []) for name, marks in current.items()}
    ownership.write_manifest(both, new.parent, folder, command)
    old = Path(tempfile.mkdtemp(dir=new.parent))
    moves = [(folder / name, old / name) for name in (*current, *stale) if (folder / name).exists()]
    with ExitStack() as undo:  # every move is made or, after an error or an interrupt, none
        for source, destination in moves + [(new / name, folder / name) for name in current]:
            undo.callback(_move, destination, source)
            _move(source, destination)
        undo.pop_all()
    ownership.write_manifest(current, new.parent, folder, command)
    _remove_if_empty(folder / parent for name in stale for parent in Path(name).parents[:-1])


def _move(source: Path, destination: Path) -> None:
    if not destination.exists():
        destination.parent.mkdir(parents=True, exist_ok=True)
        source.replace(destination)
