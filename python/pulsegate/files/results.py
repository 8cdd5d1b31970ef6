"""Results as CSV in which text stays text: a row at a time, or whole columns at speed."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import BinaryIO

import numpy as np

from .inputs import Source
from .output import atomic_file

Columns = Mapping[str, np.ndarray]

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def csv_line(values: Iterable[object]) -> str:
    """One row. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    line = io.StringIO()
    csv.writer(line).writerow(map(_cell, values))
    return line.getvalue().removesuffix("\r\n") + "\n"


def _cell(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.12g}"
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value


class ResultTable:
    """A run's results, a chunk of rows at a time: into a CSV file, or kept as arrays.

    Columns hold numbers, flags or the product's own words; never a user's text.
    """

    def __init__(self, file: BinaryIO | None, decimals: Mapping[str, int]) -> None:
        self._file, self._decimals = file, decimals
        self._chunks: list[Columns] = []

    def add(self, columns: Columns) -> None:
        if self._file is None:
            self._chunks.append(columns)
            return
        if not self._file.tell():
            self._file.write(csv_line(columns).encode())
        shown = (_shown(values, self._decimals.get(name)) for name, values in columns.items())
        cells = map(_cells, _joined(shown))
        self._file.write(b"\n".join([*map(b",".join, zip(*cells, strict=True)), b""]))
        self._file.flush()  # a full disk shows before any other output replaces an earlier one

    @property
    def summary(self) -> dict[str, Columns]:
        """`columns`, for a run that writes no file."""
        if not self._chunks:
            return {}
        names = self._chunks[0]
        return {"columns": {n: np.concatenate([chunk[n] for chunk in self._chunks]) for n in names}}


def _shown(values: np.ndarray, decimals: int | None) -> np.ndarray:
    wide = {"f": np.float64, "u": np.uint64, "i": np.int64, "b": np.int64}
    values = np.asarray(values, wide.get(values.dtype.kind))
    return values if decimals is None else values.round(decimals)


def _joined(columns: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Many neighbours with one type of number become a block, which is quicker to write."""
    for kind, group in groupby(columns, lambda values: values.dtype.kind):
        alike = list(group)
        yield from [np.transpose(alike)] if kind in "iuf" and len(alike) > 3 else alike


def _cells(values: np.ndarray) -> list[bytes]:
    """The text of each row of a column or a block.

    orjson gives the shortest digits that read back exactly, ten times as fast as `repr`.
    """
    import orjson

    if not len(values):
        return []
    if values.dtype.kind not in "iuf":
        return "\n".join(values.tolist()).encode().split(b"\n")
    text = orjson.dumps(np.ascontiguousarray(values), option=orjson.OPT_SERIALIZE_NUMPY)
    rows = text[values.ndim : -values.ndim].split(b"," if values.ndim == 1 else b"],[")
    for i in set(np.nonzero(~np.isfinite(values))[0]):  # JSON has only `null` for these
        rows[i] = ",".join(map(str, values[i].ravel().tolist())).encode()
    return rows


@contextmanager
def result_table(
    out: Path | None,
    inputs: Sequence[Source],
    decimals: Mapping[str, int] | None = None,
    so_far: Callable[[], Columns] | None = None,
) -> Iterator[ResultTable]:
    """`decimals` rounds columns in the file. Other floats are written with all their digits.

    `so_far` gives a checkpoint of a table that is added only at the end.
    """

    def text() -> bytes:
        assert so_far
        ResultTable(buffer := io.BytesIO(), decimals or {}).add(so_far())
        return buffer.getvalue()

    if out is None:
        yield ResultTable(None, {})
        return
    with (
        atomic_file(out, inputs=inputs, so_far=text if so_far else None) as temporary,
        temporary.open("wb") as file,
    ):
        yield ResultTable(file, decimals or {})
