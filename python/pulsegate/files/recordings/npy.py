"""NumPy's .npy: a stream, records x samples, or records x channels x samples."""

import math
import tokenize
import warnings
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from pulsegate.errors import PulsegateError
from pulsegate.files.inputs import Arrays
from pulsegate.files.mapping import map_array
from pulsegate.files.spooling import spool

from .channels import choose_from_array
from .reading import check_array, cut_off_note
from .recording import Recording

SUFFIXES = (".npy",)


def recognises(path: Path, head: bytes) -> bool:
    return head.startswith(np.lib.format.MAGIC_PREFIX) or path.suffix.lower() in SUFFIXES


def read(path: Path, channel: str | None) -> Recording:
    array, end, notes = _read_array(path, 0)
    if end < path.stat().st_size and not notes:
        later: list[str] = []
        array = spool(chain([array], _appended(path, end, array, later)))
        notes = (*later, f"it holds several arrays, whose {len(array)} rows are used in order")
    samples, channel = choose_from_array(array, channel)
    return Recording(path, "NumPy", samples, channel=channel, notes=notes)


def _read_array(path: Path, start: int) -> tuple[np.ndarray, int, tuple[str, ...]]:
    """The array that begins there, where it ends, and a note if the file ends before it does."""
    shape, fortran_order, dtype, offset = _read_header(path, start)
    check_array(shape, dtype)
    size, row_bytes = path.stat().st_size, math.prod(shape[1:]) * dtype.itemsize
    whole, end = (size - offset) // row_bytes, offset + shape[0] * row_bytes
    notes: tuple[str, ...] = ()
    if whole < shape[0]:
        # A file cut short keeps its whole records; one with under a thousandth has a bad header.
        if whole * 1000 < shape[0] or (fortran_order and len(shape) > 1):
            raise PulsegateError(
                f"the header claims the shape {shape}, but the file has {size} bytes"
            )
        stream_note = f"the file is cut off; {whole} of its {shape[0]} samples are used"
        notes = (cut_off_note(whole) if len(shape) > 1 else stream_note,)
        shape = (whole, *shape[1:])
    return map_array(path, dtype, offset, shape, fortran_order), end, notes


def _appended(path: Path, start: int, first: np.ndarray, notes: list[str]) -> Iterator[np.ndarray]:
    """The arrays of further `numpy.save` calls on one open file; `numpy.load` gives the first."""
    size, magic = path.stat().st_size, np.lib.format.MAGIC_PREFIX
    while start < size:
        if np.fromfile(path, "u1", len(magic), offset=start).tobytes() != magic:
            raise PulsegateError(
                f"{size - start} bytes follow the array that its header describes: save it again"
            )
        array, start, cut = _read_array(path, start)
        if array.ndim == 1 or (array.shape[1:], array.dtype) != (first.shape[1:], first.dtype):
            raise PulsegateError(
                f"it holds several arrays, of shapes {first.shape} and {array.shape}, that are not "
                "surely records of one kind: join them, and save them with one `numpy.save`"
            )
        notes += ["the file is cut off in its last array"] * len(cut)
        yield array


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


def _read_header(path: Path, start: int) -> tuple[tuple[int, ...], bool, np.dtype, int]:
    header = np.lib.format
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        file.seek(start)
        try:
            if header.read_magic(file) == (1, 0):
                return *header.read_array_header_1_0(file), file.tell()
            return *header.read_array_header_2_0(file), file.tell()
        except (ValueError, TypeError, SyntaxError, tokenize.TokenError) as error:
            raise PulsegateError("not a .npy file, or its header is damaged") from error
