"""Steps that the readers share: checking sizes, mapping records and gathering rows."""

import os
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np

from pulsegate.errors import PulsegateError
from pulsegate.files.mapping import map_array
from pulsegate.files.spooling import spool

from .recording import row_slices

MAX_RECORD_SAMPLES = 1 << 27
RAW_FORMAT = "raw binary"


def extra_library(name: str, extra: str, reason: str) -> ModuleType:
    try:
        return import_module(name)
    except ImportError as error:
        raise PulsegateError(f"{reason}: pip install 'pulsegate[{extra}]'") from error


def check_length(samples: int) -> int:
    if not 0 < samples <= MAX_RECORD_SAMPLES:
        raise PulsegateError(f"the header claims records of {samples} samples, which cannot be")
    return samples


def map_records(path: Path, offset: int, record: np.dtype) -> tuple[np.ndarray, tuple[str, ...]]:
    """The whole records after `offset`, and a note if the file ends inside one."""
    count, extra = divmod(max(0, path.stat().st_size - offset), record.itemsize)
    if not count:
        cause = f"{extra} bytes, where one takes {record.itemsize}" if extra else "only a header"
        raise PulsegateError(f"no whole records: the file holds {cause}")
    records = map_array(path, record, offset, (count,))
    return records, (cut_off_note(count),) if extra else ()


def cut_off_note(whole: int) -> str:
    used = "one whole record is" if whole == 1 else f"{whole} whole records are"
    return f"the file is cut off mid-record; its {used} used"


def ends_mid_number(record: np.ndarray) -> bool:
    """Of a record in text with no final line end, whether its last sample has lost digits."""
    return len(record) > 1 and bool(0 <= record[-1] < record[:-1].min() / 5)


def require_all_equal(sizes: np.ndarray, unit: str) -> None:
    differing = np.flatnonzero(sizes != sizes[0])
    if len(differing):
        raise PulsegateError(
            f"record {differing[0]} claims {sizes[differing[0]]} {unit}, and those before it "
            f"{sizes[0]}: the file is damaged, or mixes record lengths"
        )


def take_rows(records: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`records[rows]`, without copying where the rows are evenly spaced."""
    step = int(rows[1] - rows[0]) if len(rows) > 1 else 1
    if (np.diff(rows) == step).all():
        return records[rows[0] : rows[-1] + 1 : step]
    return spool(records[rows[part]] for part in row_slices(len(rows), records[0].size))


def narrowed(values: np.ndarray) -> np.ndarray:
    """Numbers read from text, as integers if all are whole: then they are ADC codes."""
    parts = list(row_slices(len(values), values[0].size))
    for part in parts:
        chunk = values[part]
        if not ((chunk == np.rint(chunk)) & (np.abs(chunk) < 2**31)).all():
            return values
    return spool(values[part].astype(np.int32) for part in parts)


def sidecar_path(path: Path) -> Path:
    return path.with_name(os.fsdecode(os.fsencode(path.name)[:250] + b".yaml"))


def check_array(shape: tuple[int, ...], dtype: np.dtype) -> None:
    if dtype.kind not in "iuf":
        raise PulsegateError(f"its values are of type {dtype}, not integers or floats")
    if not 1 <= len(shape) <= 3:
        raise PulsegateError(
            f"its shape is {shape}; expected a stream, records x samples, "
            "or records x channels x samples"
        )
    if min(shape) < 1:
        raise PulsegateError(f"no samples: its shape is {shape}")
