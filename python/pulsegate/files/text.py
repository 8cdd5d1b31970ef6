"""A user's text file, in whichever encoding and with whichever line ends it was saved."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import filterfalse
from pathlib import Path
from typing import TextIO

from pulsegate.errors import PulsegateError

BLOCK_SIZE = 1 << 18
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_NOT_TEXT = "not UTF-8, UTF-16 or Windows-1252 text: save it as UTF-8"


def decoded(content: bytes) -> str:
    """A whole file's text."""
    return content.decode(_encoding(content))


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """The encoding is told from the first block that is not ASCII, so memory stays small."""
    with path.open("rb") as raw:
        telling = next(filterfalse(bytes.isascii, iter(partial(raw.read, BLOCK_SIZE), b"")), b"")
        telling += b"" if b"\0" in telling else raw.readline(BLOCK_SIZE)  # to a character's end
    try:
        with path.open(encoding=_encoding(telling)) as file:
            yield file
    except UnicodeError as error:
        raise PulsegateError(_NOT_TEXT) from error


def text_blocks(file: TextIO) -> Iterator[str]:
    """Whole lines, many at a time."""
    return iter(lambda: file.read(BLOCK_SIZE) + file.readline(), "")


def _encoding(content: bytes) -> str:
    if content.isascii():
        return "ascii"
    from charset_normalizer import from_bytes

    # A table of numbers has no language, so no measure of likeness to one may rule it out.
    fitting = from_bytes(content, cp_isolation=_ENCODINGS, threshold=99, enable_fallback=False)
    if not (found := min((match.encoding for match in fitting), key=_ENCODINGS.index, default="")):
        raise PulsegateError(_NOT_TEXT)
    return "utf_8_sig" if found == "utf_8" else found
