"""CAEN WaveDump's binary files, saved with OUTPUT_FILE_HEADER YES."""

import re
import struct
from pathlib import Path

import numpy as np

from pulsegate.errors import PulsegateError

from .channels import choose_rows
from .reading import check_length, map_records, require_all_equal, sidecar_path, take_rows
from .recording import Recording

SUFFIXES = (".dat",)
_HEADER = [(name, "<u4") for name in ("size", "board", "pattern", "channel", "event", "ticks")]
_X742_HEADER = [*_HEADER, ("dc_offset", "<u4"), ("start_cell", "<u4")]
_X742_LENGTHS = (136, 256, 520, 1024)
_MAX_CHANNEL = 63
_TOP_CODE = 0x3FFF  # WaveDump's boards have at most 14 bits
_PROBED_BYTES = 1 << 18
_MOST_BYTE_BITS = 0.8  # of the words' bits; those of a true 16-bit signal come to 1 or more


def has_its_name(path: Path) -> bool:
    return re.fullmatch(r"(wave_?\d+|TR_\d_\d)\.(dat|txt)", path.name, re.IGNORECASE) is not None


def recognises(path: Path, head: bytes) -> bool:
    """There is no magic number: the header must be plausible, and the next one like it."""
    if len(head) < 24:
        return False
    size, board, _, channel = struct.unpack_from("<4I", head)
    if size <= 24 or channel > _MAX_CHANNEL or board > 0xFFFF:
        return False
    with path.open("rb") as file:
        file.seek(size)
        following = file.read(8)
    return following == head[:8] or has_its_name(path) or path.stat().st_size == size


def read(path: Path, channel: str | None) -> Recording:
    size = int(np.fromfile(path, "<u4", 1)[0])
    records, notes = map_records(path, 0, _record(path, size))
    require_all_equal(records["size"], "bytes")
    name, rows = choose_rows(records["channel"], channel)
    samples = take_rows(records["samples"], rows)
    # No timestamps: the trigger time tag rolls over every few seconds, at a rate the file omits.
    return Recording(path, "WaveDump binary", samples, channel=name, notes=notes)


def _record(path: Path, size: int) -> np.dtype:
    """The header gives a record's bytes, but not a sample's: that shows in the samples."""
    check_length((size - 24) // 2)
    for header in (_HEADER, _X742_HEADER):
        length, odd = divmod(size - 4 * len(header), 4)
        if not odd and length in _X742_LENGTHS and _holds_floats(path, 4 * len(header), length):
            return np.dtype([*header, ("samples", "<f4", (length,))])
    as_bytes = np.dtype([*_HEADER, ("samples", "u1", (size - 24,))])
    if size % 2 or _holds_bytes(path, map_records(path, 0, as_bytes)[0]["samples"]):
        return as_bytes
    return np.dtype([*_HEADER, ("samples", "<u2", ((size - 24) // 2,))])


def _holds_floats(path: Path, offset: int, length: int) -> bool:
    """The x742 saves floats, whose upper halves lie above any 14-bit code."""
    data = np.fromfile(path, "u1", 4 * length, offset=offset)
    fours = data[: len(data) // 4 * 4].reshape(-1, 4)
    exponents = np.isin(fours[:, 3] & 0x7F, range(0x40, 0x46))
    unlike = np.ptp(fours, axis=1) > 16  # an 8-bit baseline may lie there too, in all four bytes
    return bool(2 * (exponents & unlike).sum() > len(fours))


def _holds_bytes(path: Path, records: np.ndarray) -> bool:
    """An 8-bit board's signal is smoother byte by byte than as 16-bit words."""
    step = -(-records.size // _PROBED_BYTES)
    probed = np.ascontiguousarray(records[::step, :_PROBED_BYTES])
    words = probed.view("<u2")
    byte_bits, word_bits = _bits_in_steps(probed), _bits_in_steps(words)
    if words.max() > _TOP_CODE:
        return byte_bits <= word_bits
    if byte_bits < _MOST_BYTE_BITS * word_bits:
        return True
    if byte_bits <= word_bits and not np.median(np.diff(probed) != 0):
        raise PulsegateError(
            "its samples are too flat to tell 8 bits from 16: put `dtype: uint8` or "
            f"`uint16`, `record_header_bytes: 24` and `record_samples` in {sidecar_path(path).name}"
        )
    return False


def _bits_in_steps(records: np.ndarray) -> float:
    return float(np.log2(1 + np.abs(np.diff(records.astype(np.float32)))).sum())
