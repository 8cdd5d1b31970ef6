"""A run's results, a chunk of rows at a time: into a CSV file, or kept as arrays."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import numpy as np

from pulsegate.files.inputs import Source
from pulsegate.files.output import atomic_file

from .writing import csv_line

Columns = Mapping[str, np.ndarray]


class ResultTable:
    """Columns hold numbers, flags or the product's own words; never a user's text."""

    def __init__(self, file: TextIO | None, formats: Mapping[str, str]) -> None:
        self._file, self._formats = file, formats
        self._chunks: list[Columns] = []
        self._headed = False

    def add(self, columns: Columns) -> None:
        if self._file is None:
            self._chunks.append(columns)
            return
        if not self._headed:
            self._file.write(csv_line(columns))
            self._headed = True
        line = ",".join(
            self._formats.get(name, "%d" if values.dtype.kind in "biu" else "%s")
            for name, values in columns.items()
        )
        rows = zip(*(values.tolist() for values in columns.values()), strict=True)
        self._file.write("".join(map(f"{line}\n".__mod__, rows)))
        self._file.flush()  # a full disk shows before any other output replaces an earlier one

    @property
    def summary(self) -> dict[str, Columns]:
        """`columns`, for a run that writes no file."""
        if not self._chunks:
            return {}
        names = self._chunks[0]
        return {"columns": {n: np.concatenate([chunk[n] for chunk in self._chunks]) for n in names}}


@contextmanager
def result_table(
    out: Path | None, inputs: Sequence[Source], formats: Mapping[str, str] | None = None
) -> Iterator[ResultTable]:
    """`formats` gives columns a %-format. Other floats are written with all their digits."""
    if out is None:
        yield ResultTable(None, {})
        return
    with atomic_file(out, inputs=inputs) as temporary, temporary.open("w") as file:
        yield ResultTable(file, formats or {})
