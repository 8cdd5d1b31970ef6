"""Results as CSV in which text stays text: a row at a time, or whole columns at speed."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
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
        cells = [_cells(values, self._decimals.get(name)) for name, values in columns.items()]
        self._file.write(b"\n".join([*map(b",".join, zip(*cells, strict=True)), b""]))
        self._file.flush()  # a full disk shows before any other output replaces an earlier one

    @property
    def summary(self) -> dict[str, Columns]:
        """`columns`, for a run that writes no file."""
        if not self._chunks:
            return {}
        names = self._chunks[0]
        return {"columns": {n: np.concatenate([chunk[n] for chunk in self._chunks]) for n in names}}


def _cells(values: np.ndarray, decimals: int | None) -> list[bytes]:
    """orjson gives the shortest digits that read back exactly, ten times as fast as `repr`."""
    import orjson

    kind = values.dtype.kind
    if kind not in "biuf" or not len(values):
        return [word.encode() for word in values.tolist()]
    numbers = np.ascontiguousarray(values, {"f": np.float64, "u": np.uint64}.get(kind, np.int64))
    numbers = numbers if decimals is None else numbers.round(decimals)
    cells = orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].split(b",")
    for i in np.flatnonzero(~np.isfinite(numbers)):  # JSON has only `null` for these
        cells[i] = str(numbers[i]).encode()
    return cells


@contextmanager
def result_table(
    out: Path | None, inputs: Sequence[Source], decimals: Mapping[str, int] | None = None
) -> Iterator[ResultTable]:
    """`decimals` rounds columns in the file. Other floats are written with all their digits."""
    if out is None:
        yield ResultTable(None, {})
        return
    with atomic_file(out, inputs=inputs) as temporary, temporary.open("wb") as file:
        yield ResultTable(file, decimals or {})
