"""A table of numbers, from under its titles and headings."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TextIO

import numpy as np

from pulsegate.errors import PulsegateError
from pulsegate.files.spooling import spool

from .headings import find_top
from .rows import RowParser

_BLOCK_CHARACTERS = 1 << 18
_SKIPPING_STEP = 1.5  # of its neighbours' length


@dataclass(frozen=True, eq=False)
class Table:
    values: np.ndarray  # rows x numeric columns, all finite
    columns: tuple[int, ...]  # each column's place among a line's fields
    names: list[str]  # each column's heading, empty if it has none
    units: list[str]  # what a second row of headings says
    titles: list[list[str]]  # the fields of every line above the numbers
    breaks: np.ndarray  # rows that follow a blank line, a comment or repeated titles
    restarts: bool  # whether titles are repeated between rows
    empty_lines: dict[int, int]  # a row that follows a line of empty cells, and that line's number
    notes: tuple[str, ...]
    ended: bool  # by a line end, so the last number is surely whole

    def named(self, pattern: str) -> list[int]:
        """The columns whose heading begins with a match."""
        matches = re.compile(pattern, re.IGNORECASE).match
        return [i for i, name in enumerate(self.names) if name and matches(name)]

    def heading(self, column: int) -> str:
        return f"{self.names[column]} {self.units[column]}".strip()

    def refuse_lost_rows(self, axis: int | None, record_starts: np.ndarray | None = None) -> None:
        """A line of empty cells is a lost row, unless it parts records or `axis` skips nothing."""
        excused = set() if record_starts is None else set(record_starts.tolist())
        for row, line in self.empty_lines.items():
            if row not in excused and (axis is None or _skips(self.values[:, axis], row)):
                raise PulsegateError(
                    f"line {line} is empty, where a measured value should be; "
                    "if none is missing, delete the line"
                )


def _skips(axis: np.ndarray, row: int) -> bool:
    step = axis[row] - axis[row - 1]
    beside = np.r_[np.diff(axis[max(0, row - 2) : row]), np.diff(axis[row : row + 2])]
    beside = np.abs(beside[beside * step > 0])
    return bool(len(beside) and abs(step) > _SKIPPING_STEP * beside.max())


def open_text(path: Path) -> TextIO:
    return path.open(encoding="utf-8-sig", errors="replace")


def text_blocks(file: TextIO) -> Iterator[str]:
    """Whole lines, many at a time."""
    return iter(lambda: file.read(_BLOCK_CHARACTERS) + file.readline(), "")


def read_table(path: Path) -> Table:
    with open_text(path) as file:
        blocks = text_blocks(file)
        head = next(blocks, "")
        if "\0" in head:
            raise PulsegateError("not UTF-8 text: save it as CSV (UTF-8)")
        if not head.strip():
            raise PulsegateError("the file is empty")
        top = find_top(head)
        parser = RowParser(top)
        body = head.split("\n", len(top.titles))[-1]
        values = spool(parser.parse(chain([body], blocks)))

    def between(rows: list[int]) -> np.ndarray:
        found = np.array(rows, int)
        return found[(found > 0) & (found < len(values))]

    blanks, repeats = np.unique(between(parser.blanks), return_counts=True)
    if len(blanks) == len(values) - 1:  # double spacing, as Python's csv writes on Windows
        blanks = blanks[repeats > repeats.min(initial=len(parser.blanks))]
    restarts = between(parser.repeated_titles)
    return Table(
        values,
        top.columns,
        *top.headings(),
        top.titles,
        np.unique(np.r_[blanks, restarts, between(parser.comments)]),
        len(restarts) > 0,
        {row: parser.empty_lines[row] for row in blanks.tolist() if row in parser.empty_lines},
        tuple(parser.notes),
        parser.ended,
    )
