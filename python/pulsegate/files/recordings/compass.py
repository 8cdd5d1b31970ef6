"""CAEN CoMPASS's binary list files. Its CSV is read as a table, in `text`."""

import os
from pathlib import Path

import numpy as np

from pulsegate.errors import PulsegateError

from .channels import choose_board_rows
from .reading import check_length, map_records, require_all_equal, take_rows
from .recording import Recording

SUFFIXES = (".bin",)
# A bit of the file's first word, and the field that each event then has.
_OPTIONAL = {1: ("energy", "<u2"), 2: ("energy_kev", "<f8"), 4: ("energy_short", "<u2")}
_HAS_WAVEFORMS = 8
_BOTH_ENERGIES = 5


def recognises(path: Path, head: bytes) -> bool:
    return _flags(head) is not None or (path.suffix.lower() in SUFFIXES and _is_version_1(path))


def read(path: Path, channel: str | None) -> Recording:
    flags = _flags(np.fromfile(path, "u1", 2).tobytes())
    if flags is not None and not flags & _HAS_WAVEFORMS:
        raise PulsegateError("this CoMPASS list was saved without waveforms")
    fields, offset = _fields(flags), 0 if flags is None else 2
    first, _ = map_records(path, offset, np.dtype(fields))
    length = check_length(int(first["length"][0]))
    events, notes = map_records(path, offset, np.dtype([*fields, ("samples", "<u2", (length,))]))
    require_all_equal(events["length"], "samples")
    name, rows = choose_board_rows(events["board"], events["channel"], channel)
    return Recording(
        path,
        "CoMPASS binary",
        take_rows(events["samples"], rows),
        channel=name,
        notes=notes,
        read_timestamps_s=lambda part: events["time_ps"][rows[part]] / 1e12,
    )


def _flags(head: bytes) -> int | None:
    """The low bits of the word 0xCAEx with which version 2 begins a file."""
    word = int.from_bytes(head[:2], "little")
    return word & 0xF if word >> 4 == 0xCAE else None


def _fields(flags: int | None) -> list[tuple[str, str]]:
    present = _BOTH_ENERGIES if flags is None else flags
    return [
        *[("board", "<u2"), ("channel", "<u2"), ("time_ps", "<u8")],
        *[field for bit, field in _OPTIONAL.items() if present & bit],
        ("flags", "<u4"),
        *([] if flags is None else [("probe", "u1")]),
        ("length", "<u4"),
    ]


def _is_version_1(path: Path) -> bool:
    """Version 1 has no magic number, but its first events state one plausible length."""
    header = np.dtype(_fields(None))
    lengths: list[int] = []
    with path.open("rb") as file:
        while len(lengths) < 3 and len(data := file.read(header.itemsize)) == header.itemsize:
            event = np.frombuffer(data, header)[0]
            lengths.append(int(event["length"]) if event["channel"] < 64 else 0)
            file.seek(2 * lengths[-1], os.SEEK_CUR)
    return len(lengths) == 3 and 0 < min(lengths) == max(lengths)
