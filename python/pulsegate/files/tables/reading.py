"""A table of numbers, from under its titles and headings."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TextIO

import numpy as np

from pulsegate.errors import PulsegateError
from pulsegate.files.spooling import spool
from pulsegate.files.text import BLOCK_SIZE, open_text, text_blocks

from .damage import with_spoilt_columns
from .dialect import Layout, find_layout
from .headings import headings
from .rows import RowParser

_OPENS_A_LONG_LINE = re.compile(r"(?:#.*\n|\n)*+.{99999,}")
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


def read_table(path: Path) -> Table:
    with open_text(path) as file:
        try:
            layout, blocks = _layout_and_blocks(file)
            parser = RowParser(layout)
            values = spool(parser.parse(blocks))
        except csv.Error as error:
            raise PulsegateError(f"its quotes do not close: {error}") from error

    def between(rows: list[int]) -> np.ndarray:
        found = np.array(rows, int)
        return found[(found > 0) & (found < len(values))]

    blanks, repeats = np.unique(between(parser.blanks), return_counts=True)
    if len(blanks) == len(values) - 1:  # double spacing, as Python's csv writes on Windows
        blanks = blanks[repeats > repeats.min(initial=len(parser.blanks))]
    restarts = between(parser.repeated_titles)
    return Table(
        values,
        layout.columns,
        *headings(parser.titles, layout),
        parser.titles,
        np.unique(np.r_[blanks, restarts, between(parser.comments)]),
        len(restarts) > 0,
        {row: parser.empty_lines[row] for row in blanks.tolist() if row in parser.empty_lines},
        tuple(parser.notes),
        parser.ended,
    )


def _layout_and_blocks(file: TextIO) -> tuple[Layout, Iterator[str]]:
    head = file.read(BLOCK_SIZE)
    if "\0" in head or not head.strip():
        raise PulsegateError("not text: save it as CSV" if head.strip() else "the file is empty")
    if len(head) == BLOCK_SIZE and _OPENS_A_LONG_LINE.fullmatch(head) and _is_in_last_line(file):
        return Layout("\t"), filter(None, _as_a_column(head.rpartition("\n")[2], file))
    head += file.readline()
    return with_spoilt_columns(find_layout(head), head), chain([head], text_blocks(file))


def _is_in_last_line(file: TextIO) -> bool:
    place = file.tell()
    while (part := file.readline(BLOCK_SIZE)) and not part.endswith("\n"):
        pass
    below = file.read(BLOCK_SIZE)
    file.seek(place)
    return not below.strip()


def _as_a_column(start: str, file: TextIO) -> Iterator[str]:
    """One long line, a number to a line, so that memory does not grow with it."""
    layout, rest = find_layout(start[:10_000]), ""
    separator = '"' * ('"' in start) + layout.delimiter
    for piece in chain([start], iter(partial(file.read, BLOCK_SIZE), "")):
        whole, found, rest = (rest + piece).rpartition(separator)
        yield layout.pointed(layout.tabbed(whole)).replace("\t", "\n") + "\n" * bool(found)
    yield layout.pointed(layout.tabbed(rest)).replace("\t", "\n")
