"""NumPy's .npy: a stream, records x samples, or records x channels x samples."""

import math
import tokenize
import warnings
from pathlib import Path

import numpy as np

from pulsegate.errors import PulsegateError
from pulsegate.files.inputs import Arrays

from .channels import choose_from_array
from .reading import check_array, cut_off_note
from .recording import Recording

SUFFIXES = (".npy",)


def recognises(path: Path, head: bytes) -> bool:
    return head.startswith(np.lib.format.MAGIC_PREFIX) or path.suffix.lower() in SUFFIXES


def read(path: Path, channel: str | None) -> Recording:
    shape, fortran_order, dtype, offset = _read_header(path)
    check_array(shape, dtype)
    whole = (path.stat().st_size - offset) // (math.prod(shape[1:]) * dtype.itemsize)
    notes: tuple[str, ...] = ()
    if whole < shape[0]:
        # A file cut short keeps its whole records; one with under a thousandth has a bad header.
        if whole * 1000 < shape[0] or (fortran_order and len(shape) > 1):
            raise PulsegateError(
                f"the header claims the shape {shape}, but the file has {path.stat().st_size} bytes"
            )
        stream_note = f"the file is cut off; {whole} of its {shape[0]} samples are used"
        notes = (cut_off_note(whole) if len(shape) > 1 else stream_note,)
        shape = (whole, *shape[1:])
    array = np.memmap(path, dtype, "r", offset, shape, "F" if fortran_order else "C")
    samples, channel = choose_from_array(np.asarray(array), channel)
    return Recording(path, "NumPy", samples, channel=channel, notes=notes)


def read_given(given: Arrays, channel: str | None) -> Recording:
    """An array in memory, taken as a .npy file of it would be."""
    if len(given.arrays) != 1:
        raise PulsegateError(f"a recording is one array, not {len(given.arrays)}")
    [array] = given.arrays.values()
    try:
        check_array(array.shape, array.dtype)
        samples, channel = choose_from_array(array.view(), channel)
    except PulsegateError as error:
        raise PulsegateError(f"{given}: {error}") from error
    samples.flags.writeable = False  # of our view only
    return Recording(Path(given.name), "array", samples, channel=channel)


def _read_header(path: Path) -> tuple[tuple[int, ...], bool, np.dtype, int]:
    header = np.lib.format
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            if header.read_magic(file) == (1, 0):
                return *header.read_array_header_1_0(file), file.tell()
            return *header.read_array_header_2_0(file), file.tell()
        except (ValueError, TypeError, SyntaxError, tokenize.TokenError) as error:
            raise PulsegateError("not a .npy file, or its header is damaged") from error
