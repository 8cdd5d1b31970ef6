"""Arrays that must be decoded or gathered, kept on disk so that memory does not limit them."""

import tempfile
from collections.abc import Iterable

import numpy as np


def spool(chunks: Iterable[np.ndarray]) -> np.ndarray:
    """Chunks, not all empty, joined in a nameless temporary file and mapped."""
    with tempfile.TemporaryFile() as file:
        for chunk in chunks:
            file.write(chunk.tobytes())
        file.flush()
        return np.asarray(np.memmap(file, chunk.dtype, "r")).reshape(-1, *chunk.shape[1:])
