"""Arrays that must be decoded or gathered, kept on disk so that memory does not limit them."""

import tempfile
from collections.abc import Iterable
from contextlib import AbstractContextManager

import numpy as np

from pulsegate.errors import NO_ROOM, writing


def writing_temporary() -> AbstractContextManager[None]:
    """For a block that writes temporary files, whose disk may not be the result's."""
    return writing(f"temporary files in {tempfile.gettempdir()} (TMPDIR moves them)", only=NO_ROOM)


def spool(chunks: Iterable[np.ndarray]) -> np.ndarray:
    """Chunks, not all empty, joined in a nameless temporary file and mapped."""
    with writing_temporary(), tempfile.TemporaryFile() as file:
        for chunk in chunks:
            file.write(np.ascontiguousarray(chunk).data)
        file.flush()
        return np.asarray(np.memmap(file, chunk.dtype, "r")).reshape(-1, *chunk.shape[1:])
