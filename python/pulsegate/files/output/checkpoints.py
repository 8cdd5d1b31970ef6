"""The files of a measurement, which cannot be made again: saved as it goes, and never replaced."""

import logging
import os
import shutil
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from itertools import count
from pathlib import Path
from typing import BinaryIO, Self

from pulsegate.cache import checksum
from pulsegate.errors import writing

from . import ownership

INTERVAL_S = 10

_COPIED_WHOLE_BYTES = 1 << 24  # a longer file is added to, which is not atomic
_BLOCK_BYTES = 1 << 20
_log = logging.getLogger(__name__)

active: "ContextVar[Checkpoints | None]" = ContextVar("checkpoints", default=None)


class Checkpoints:
    """While this is entered, what `atomic_file` and `atomic_folder` write is saved at each `reach`.

    The files of an earlier run move into a folder beside them when the first result is saved. If
    a block fails, its file keeps all that it held at the last `reach`.
    """

    def __init__(self) -> None:
        self.summary: dict[str, str] = {}
        self._folder_name = time.strftime("before-%Y%m%d-%H%M%S")
        self._outputs: list[Output] = []
        self._earlier: dict[Path, tuple[int, ...]] = {}
        self._due: float | None = None
        self._saving: Future[None] | None = None

    def __enter__(self) -> Self:
        self._thread = ThreadPoolExecutor(1)  # a slow disk must not hold up the results
        self._token = active.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        active.reset(self._token)
        self._thread.shutdown()

    def reach(self) -> None:
        """Call often, whenever every file ends with a whole result. Saves them if it is time."""
        for output in self._outputs:
            output.note()
        if self._saving and not self._saving.done():
            return
        if self._saving:
            self._saving.result()
        if self._due is None or time.monotonic() >= self._due:
            self._due = time.monotonic() + INTERVAL_S
            self._saving = self._thread.submit(self._save, [o.saver() for o in self._outputs])

    @contextmanager
    def keeping(self, output: "Output") -> Iterator[None]:
        self.supersede(output.target)
        self._outputs.append(output)
        try:
            yield
        except BaseException:
            if self._due is not None:
                with suppress(OSError):  # then the last checkpoint stands
                    self._finish(output, failed=True)
            raise
        else:
            with writing(output.target):
                self._finish(output, failed=False)
        finally:
            self._outputs.remove(output)

    def supersede(self, path: Path) -> None:
        """Have an earlier run's file or folder moved away when the first result is saved."""
        if identity := _identity(path):
            self._earlier[path] = identity

    def _save(self, savers: list[Callable[[], None]]) -> None:
        self._move_earlier()
        for save in savers:
            save()

    def _finish(self, output: "Output", failed: bool) -> None:
        if self._saving:
            self._saving.exception()  # waits
        self._move_earlier()
        output.finish(failed)
        if output.target != output.asked:
            self.summary[f"in_place_of_{output.asked.name}"] = str(output.target)

    def _move_earlier(self) -> None:
        while self._earlier:
            path, identity = self._earlier.popitem()
            if _identity(path) == identity:
                with writing(folder := path.with_name(self._folder_name)):
                    folder.mkdir(exist_ok=True)
                    path.rename(_unused(folder / path.name))
                self.summary["earlier_files"] = str(folder)


class File:
    """A checkpoint is a copy, so nothing that happens under the final name harms the result."""

    def __init__(
        self, temporary: Path, target: Path, ending: bytes, so_far: Callable[[], bytes] | None
    ) -> None:
        self.asked = self.target = target
        self._temporary, self._ending, self._so_far = temporary, ending, so_far
        self._mode = target.stat().st_mode if target.exists() else None
        self._whole = self._saved = 0  # bytes
        self._as_left: tuple[int, ...] | None = None
        temporary.touch()

    def note(self) -> None:
        self._whole = self._temporary.stat().st_size

    def saver(self) -> Callable[[], None]:
        return partial(self._save, self._whole, self._tail())

    def finish(self, failed: bool) -> None:
        """By renaming, which needs no room on a full disk."""
        if failed:
            with self._temporary.open("r+b") as file:
                file.truncate(file.seek(self._whole))
                file.write(self._tail())
        if self._temporary.stat().st_size:
            self._install(self._temporary)

    def _tail(self) -> bytes:
        return self._so_far() if self._so_far else self._ending * bool(self._whole)

    def _save(self, whole: int, tail: bytes) -> None:
        with writing(self.target):
            if self._saved > _COPIED_WHOLE_BYTES and _identity(self.target) == self._as_left:
                self._extend(whole, tail)
            elif whole or tail:
                with (copy := self._temporary.parent.with_name("checkpoint")).open("wb") as file:
                    self._copy(0, whole, file)
                    file.write(tail)
                self._install(copy)
        self._saved = whole

    def _extend(self, whole: int, tail: bytes) -> None:
        end = self._saved
        try:
            with self.target.open("r+b") as file:
                self._copy(self._saved, whole, file)
            end = whole
        finally:  # of a copy that failed, nothing stays
            with self.target.open("r+b") as file:
                file.truncate(file.seek(end))
                file.write(tail)
            self._as_left = _identity(ownership.flushed(self.target))

    def _copy(self, start: int, end: int, sink: BinaryIO) -> None:
        with self._temporary.open("rb") as source:
            sink.seek(source.seek(start))
            for at in range(start, end, _BLOCK_BYTES):
                sink.write(source.read(min(_BLOCK_BYTES, end - at)))

    def _install(self, file: Path) -> None:
        ownership.flushed(file)
        if _identity(self.target) not in (None, self._as_left):
            taken, self.target = self.target, _unused(self.asked)
            _log.warning("another program wrote %s, so the results go to %s", taken, self.target)
        ownership.mark_as_ours(file, self.target)
        if self._mode is not None:
            file.chmod(self._mode)
        self._as_left = _identity(file.replace(self.target))


class Folder:
    """Holds files that are each written once."""

    def __init__(self, temporary: Path, target: Path, command: str) -> None:
        self.asked = self.target = target
        self._temporary, self._command = temporary, command
        self._manifest: ownership.Manifest = {}
        self._whole: list[Path] = []

    def note(self) -> None:
        self._whole = list(self._temporary.iterdir())

    def saver(self) -> Callable[[], None]:
        return partial(self._save, self._whole)

    def finish(self, failed: bool) -> None:
        if not failed:
            self.note()
        self._save(self._whole)
        if self._manifest:
            ownership.write_manifest(self._manifest, self._temporary, self.target, self._command)

    def _save(self, files: list[Path]) -> None:
        with writing(self.target):
            for file in filter(Path.exists, files):  # the last checkpoint may have moved it
                self.target.mkdir(exist_ok=True)
                place = _unused(self.target / file.name)
                self._manifest[place.name] = [checksum(ownership.flushed(file))]
                shutil.move(file, place)


Output = File | Folder


def _identity(path: Path) -> tuple[int, ...] | None:
    """Changes when a file is written or replaced. None if there is nothing to lose."""
    if not os.path.lexists(path):
        return None
    status = path.lstat()
    if path.is_dir():
        return (status.st_ino,)
    return (status.st_ino, status.st_size, status.st_mtime_ns) if status.st_size else None


def _unused(path: Path) -> Path:
    names = (path.with_stem(f"{path.stem}-{n}") if n else path for n in count())
    return next(name for name in names if not os.path.lexists(name))
