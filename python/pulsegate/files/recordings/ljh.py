"""LJH 2.0 to 2.2, the record files of NIST's microcalorimeter readout."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pulsegate.errors import PulsegateError
from pulsegate.files.mapping import find_bytes
from pulsegate.files.output import atomic_file

from .channels import choose_channel
from .reading import check_length, map_records
from .recording import Recording

SUFFIXES = (".ljh", ".noi")
_MAGIC = b"#ljh memorial file format"
_MAX_HEADER_BYTES = 1 << 16
_SEARCHED_BYTES = 1 << 24  # a larger file is searched for a second header only on suspicion
_PROBED_RECORDS = 64
_YEAR_2100_US = 4_102_444_800_000_000
_PREFIX_2_2 = [("row_count", "<i8"), ("posix_us", "<i8")]
_PREFIXES = {
    "2.0": [("unused", "<u2"), ("milliseconds", "<u4")],
    "2.1": [("ticks_4us", "u1"), ("unused", "u1"), ("milliseconds", "<u4")],
    "2.2": _PREFIX_2_2,
}


@dataclass(frozen=True)
class _Header:
    text: bytes
    keys: dict[str, str]

    def number(self, key: str, default: float | None = None) -> float:
        try:
            value = float(self.keys.get(key.lower(), str(default)))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise PulsegateError(f"its LJH header has no number for `{key}`")
        return value

    @property
    def version(self) -> str:
        return self.keys.get("save file format version", "not stated")

    @property
    def record(self) -> np.dtype:
        if self.version[:3] not in _PREFIXES:
            raise PulsegateError(f"its LJH version is {self.version}; 2.0 to 2.2 can be read")
        if self.number("Digitized Word Size in Bytes", 2) != 2:
            raise PulsegateError("its LJH header states samples of other than 2 bytes")
        length = check_length(int(self.number("Total Samples")))
        return np.dtype([*_PREFIXES[self.version[:3]], ("samples", "<u2", (length,))])


def recognises(path: Path, head: bytes) -> bool:
    return head.lower().startswith(_MAGIC) or path.suffix.lower() in SUFFIXES


def read(path: Path, channel: str | None) -> Recording:
    header = _read_header(path)
    records, notes = map_records(path, len(header.text), header.record)
    _check_alignment(path, header, records, cut=bool(notes))
    # Only DASTARD counts the pre-trigger samples right; older clients state three too few.
    dastard = "dastard" in header.keys.get("software version", "").lower()
    presamples = int(header.number("Presamples")) + (0 if dastard else 3)
    if not 0 <= presamples <= records["samples"].shape[1]:
        raise PulsegateError(f"its LJH header claims {presamples} presamples, which cannot be")
    period_s = header.number("Timebase") * header.number("Number of samples per point", 1)
    if not 0 < period_s < math.inf:
        raise PulsegateError(f"its LJH header claims a timebase of {period_s:g} s")
    offset_s = header.number("Timestamp offset (s)", 0)

    def read_timestamps_s(rows: slice) -> np.ndarray:
        if header.version.startswith("2.2"):
            return records["posix_us"][rows] / 1e6
        fine_s = records["ticks_4us"][rows] * 4e-6 if header.version.startswith("2.1") else 0
        return offset_s + (records["milliseconds"][rows] / 1e3 + fine_s)

    def read_counters(rows: slice) -> tuple[np.ndarray, np.ndarray]:
        return records["row_count"][rows], records["posix_us"][rows]

    # The readout's error signals, unlike its feedback, are signed.
    names = re.findall(
        r"(?i)(?<![a-z])(chan|err)(\d+)", f"{header.keys.get('channel name')} {path.name}"
    )
    signed = bool(names) and names[-1][0].lower() == "err"
    # The name's number comes first: older clients put another numbering in the header.
    name = channel_in_name(path) or header.keys.get("channel", "0").removesuffix(".0")
    return Recording(
        path,
        f"LJH {header.version}",
        records["samples"].view("<i2" if signed else "<u2"),
        period_s,
        presamples,
        choose_channel([name], channel),
        notes,
        read_timestamps_s,
        read_counters if header.version.startswith("2.2") else None,
        max(1, int(header.number("Subframe divisions", header.number("Number of rows", 1)))),
    )


def _check_alignment(path: Path, header: _Header, records: np.ndarray, cut: bool) -> None:
    """Records have no marker. Where they are out of step, samples are read as their times."""
    recent = header.version.startswith("2.2")
    doubts = []
    for probed in (records[:_PROBED_RECORDS], records[-_PROBED_RECORDS:]):
        times = probed["posix_us" if recent else "milliseconds"].astype(np.int64)
        backwards = times[1:] < times[:-1]
        impossible = (times[1:] < 0) | (times[1:] > _YEAR_2100_US)
        doubts.append(impossible | (backwards & (backwards.sum() > 2)))
    if cut or any(map(np.any, doubts)) or path.stat().st_size < _SEARCHED_BYTES:
        second = find_bytes(path, header.text[: len(_MAGIC)], len(header.text))
        if second >= 0:
            raise PulsegateError(
                f"a second LJH header begins at byte {second}: files cannot be joined, so give "
                "each by itself"
            )
    if any(4 * doubt.sum() > len(doubt) for doubt in doubts):
        raise PulsegateError(
            f"its timestamps are impossible, so its records are not the {records.itemsize} bytes "
            f"that its header implies (LJH {header.version}, {records['samples'].shape[1]} samples)"
        )


def channel_in_name(path: Path) -> str | None:
    """The N of `..._chanN`, by which an array's files are told apart."""
    found = re.findall(r"chan(\d+)", path.name, re.IGNORECASE)
    return str(int(found[-1])) if found else None


def _read_header(path: Path) -> _Header:
    with path.open("rb") as file:
        head = file.read(_MAX_HEADER_BYTES)
    if not head.lower().startswith(_MAGIC):
        raise PulsegateError("not an LJH file: it does not begin with `#LJH Memorial File Format`")
    # The last line ends as the one before it does: after a CR, a byte 10 may be data.
    end = re.search(rb"(\r\n|\r|\n)#End of Header *(?:\1|\r\n|\r|\n)", head, re.IGNORECASE)
    if not end:
        raise PulsegateError("its LJH header has no `#End of Header` line")
    text = head[: end.end()]
    lines = (line.decode("latin-1").partition(":") for line in text.splitlines())
    return _Header(text, {key.strip().lower(): value.strip() for key, _, value in lines})


def write_ljh(
    path: str | Path,
    records: np.ndarray | Iterable[np.ndarray],
    *,
    presamples: int,
    sample_period_s: float,
    timestamps_s: np.ndarray | None = None,
    channel: int = 1,
) -> None:
    """Write LJH 2.2 from records x samples of unsigned codes, whole or in chunks.

    Without timestamps, the records follow each other from time 0.
    """
    with atomic_file(path) as temporary, temporary.open("wb") as file:
        count = 0
        for chunk in [records] if isinstance(records, np.ndarray) else records:
            length = chunk.shape[1]
            if not file.tell():
                file.write(_header_text(length, presamples, sample_period_s, channel))
            numbers = np.arange(count, count + len(chunk))
            times_s = (
                numbers * length * sample_period_s
                if timestamps_s is None
                else timestamps_s[numbers]
            )
            packed = np.empty(len(chunk), [*_PREFIX_2_2, ("samples", "<u2", (length,))])
            packed["row_count"] = np.rint(times_s / sample_period_s)
            packed["posix_us"] = np.rint(times_s * 1e6)
            packed["samples"] = Recording(Path(path), "LJH", chunk).codes()
            file.write(packed.data)
            count += len(chunk)


def _header_text(length: int, presamples: int, sample_period_s: float, channel: int) -> bytes:
    return (
        "#LJH Memorial File Format\n"
        "Save File Format Version: 2.2.0\n"
        "Software Version: pulsegate\n"
        "Number of rows: 1\n"
        "Number of columns: 1\n"
        "Row number (from 0-0 inclusive): 0\n"
        "Column number (from 0-0 inclusive): 0\n"
        f"Channel: {channel}\n"
        "Digitized Word Size in Bytes: 2\n"
        f"Presamples: {presamples - 3}\n"  # readers add 3 unless DASTARD wrote the file
        f"Total Samples: {length}\n"
        "Number of samples per point: 1\n"
        "Timestamp offset (s): 0.0\n"
        f"Timebase: {float(sample_period_s)!r}\n"
        "#End of Header\n"
    ).encode()


def copy_records(recording: Recording, keep: np.ndarray, path: str | Path) -> None:
    """Write an LJH file's header and the records where `keep` is true, byte for byte."""
    require_ljh(recording)
    header = _read_header(recording.path)
    records, _ = map_records(recording.path, len(header.text), header.record)
    with atomic_file(path, inputs=[recording.path]) as temporary, temporary.open("wb") as file:
        file.write(header.text)
        for rows in recording.slices():
            file.write(records[rows][np.asarray(keep[rows], bool)].data)


def require_ljh(recording: Recording) -> None:
    if not recording.format.startswith("LJH"):
        raise PulsegateError(
            f"{recording.path} is {recording.format}: good records are saved under the "
            "original's LJH header, so they need an LJH file"
        )
