"""What every reader of a user's file does: name the file in errors, and report what it skipped."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pulsegate.errors import PulsegateError

_HEAD_BYTES = 4096


@contextmanager
def user_file(path: Path) -> Iterator[bytes]:
    """Yield the file's first bytes. An error in the block gets the file's name in front."""
    try:
        if path.exists() and not path.is_file():
            raise PulsegateError("it is a folder" if path.is_dir() else "not a regular file")
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
        if not head:
            raise PulsegateError("the file is empty")
        yield head
    except OSError as error:
        raise PulsegateError(f"{path}: {error.strerror or error}") from error
    except PulsegateError as error:
        raise PulsegateError(f"{path}: {error}") from error


def log_notes(path: Path, notes: Iterable[str]) -> None:
    for note in notes:
        logging.getLogger("pulsegate").warning("%s: %s", path, note)
