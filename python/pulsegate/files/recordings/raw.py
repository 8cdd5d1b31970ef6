"""Bare samples. The suffix or the sidecar gives their type, and the sidecar their layout."""

from pathlib import Path

import numpy as np

from pulsegate.errors import PulsegateError

from .channels import choose_channel
from .reading import RAW_FORMAT, check_length, map_records, sidecar_path
from .recording import Recording

_DTYPES = {
    ".u8": "u1",
    ".i8": "i1",
    ".u16": "<u2",
    ".i16": "<i2",
    ".u32": "<u4",
    ".i32": "<i4",
    ".f32": "<f4",
    ".f64": "<f8",
}
SUFFIXES = (*_DTYPES, ".raw")


def recognises(path: Path, head: bytes) -> bool:
    if not sidecar_path(path).exists():
        return path.suffix.lower() in _DTYPES
    from .sidecar import read_sidecar  # pydantic is slow to import

    return path.suffix.lower() in _DTYPES or read_sidecar(path).dtype is not None


def read(path: Path, channel: str | None) -> Recording:
    from .sidecar import read_sidecar

    layout = read_sidecar(path)
    name = layout.dtype or _DTYPES[path.suffix.lower()]
    try:
        dtype = np.dtype(name)
    except (TypeError, ValueError, SyntaxError):
        dtype = np.dtype(object)
    if dtype.kind not in "iuf":
        raise PulsegateError(f"`dtype: {name}` is not a number type such as int16, uint16 or '>i2'")
    if layout.record_header_bytes and not layout.record_samples:
        raise PulsegateError("`record_header_bytes` needs `record_samples`")
    shape = (
        (layout.record_samples, layout.channels) if layout.record_samples else (layout.channels,)
    )
    check_length((layout.record_samples or 1) * layout.channels)
    record = np.dtype([("header", "u1", (layout.record_header_bytes,)), ("samples", dtype, shape)])
    records, notes = map_records(path, layout.header_bytes, record)
    if notes and not layout.record_samples:
        notes = (f"the file is cut off mid-sample; its {len(records)} whole samples are used",)
    chosen = choose_channel([str(number) for number in range(layout.channels)], channel)
    samples = records["samples"][..., int(chosen)]
    return Recording(path, RAW_FORMAT, samples, channel=chosen, notes=notes)
