"""A table's lines, sorted into rows, which `numpy.loadtxt` reads, and the lines around them."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import compress, groupby

import numpy as np

from pulsegate.errors import PulsegateError

from .damage import NEARBY_ROWS, NUMBER, is_comment, is_cut_line, is_damaged_row
from .dialect import Layout, is_number
from .headings import damaged_title

_OVERLOAD = 1e37  # instruments write 9.9e37 for a reading beyond their range


class RowParser:
    def __init__(self, layout: Layout) -> None:
        self.layout, self.columns = layout, layout.columns
        self.titles: list[list[str]] = []  # the fields of each line above the first row
        # Lines between rows, each as the number of the row that follows it.
        self.blanks: list[int] = []
        self.comments: list[int] = []
        self.repeated_titles: list[int] = []
        self.empty_lines: dict[int, int] = {}  # of the blanks that may be cells, the line's number
        self.notes: list[str] = []
        self.ended = True  # by a line end, so that the last number is surely whole
        self._stray: tuple[list[str], int, int] | None = None  # fields, line and row of any other
        self._title_forms: set[str] = set()
        cell = {True: rf" *{NUMBER} *\t", False: r"[^\t]*\t"}
        runs = groupby(map(set(self.columns).__contains__, range(self.columns[-1] + 1)))
        shape = "".join(f"(?:{cell[numeric]}){{{len([*run])}}}+" for numeric, run in runs)
        self._row = re.compile(rf"{shape}(?:(?!{cell[True]}){cell[False]})*+", re.ASCII)

    def parse(self, blocks: Iterable[str]) -> Iterator[np.ndarray]:
        lines, rows, last_rows = 0, 0, np.empty((0, len(self.columns)))
        for block in blocks:
            pointed = self.layout.pointed(self.layout.tabbed(block.removesuffix("\n")))
            texts, self.ended = pointed.split("\n"), block.endswith("\n")
            if not self.ended and len(texts) + rows > 1 and is_cut_line(texts, self.columns):
                where = f"line {lines + len(texts)}"
                self.notes.append(f"the file is cut off in {where}; its whole rows are used")
                texts[-1], self.ended = "", True
            values, others = self._split(texts, pointed.count("\t"), at_top=not rows)
            written = block.split("\n") if others else []
            for count, i in enumerate(others):
                self._place(texts[i], written[i], lines + i + 1, rows + i - count)
            number = None if rows else damaged_title(written, len(self.titles), values, self.layout)
            if number:
                fault = self._fault(self.titles[number - 1], number)
                raise PulsegateError(f"{fault}; if that line is no row, begin it with #")
            lines, rows = lines + len(texts), rows + len(values)
            if not rows:
                raise PulsegateError("no rows of numbers found")
            if self._stray and self._stray[2] < rows:
                raise PulsegateError(self._fault(*self._stray[:2]))
            last_rows = np.concatenate([last_rows, values[-NEARBY_ROWS:]])[-NEARBY_ROWS:]
            yield values
        if self._stray:
            fault = self._fault(*self._stray[:2])
            if is_damaged_row(self._stray[0], last_rows, self.layout):
                raise PulsegateError(fault)
            self.notes.append(f"the text after the last row of numbers is ignored ({fault})")

    def _split(self, lines: list[str], tabs: int, at_top: bool) -> tuple[np.ndarray, list[int]]:
        """The rows' values, and the places of the other lines."""
        whole = np.ones(len(lines), bool)
        values = self._load(lines, tabs)
        for trusted in (set("0123456789-+"), set()):  # matching every line takes longer
            if values is None:
                found = [ln[:1] in trusted or bool(self._row.fullmatch(ln + "\t")) for ln in lines]
                whole, rows = np.array(found), [*compress(lines, found)]
                values = self._load(rows, "".join(rows).count("\t") if trusted else None)
        assert values is not None
        kept = np.ones(len(values), bool)
        kept[np.flatnonzero(~(np.abs(values) < _OVERLOAD)) // len(self.columns)] = False
        if at_top and len(values) and values.shape[1] > 3 and values[0, 0] in (0, 1):
            kept[0] &= (np.diff(values[0]) != 1).any()  # or the columns are headed by their numbers
        whole[whole] = kept
        return values if kept.all() else values[kept], np.flatnonzero(~whole).tolist()

    def _load(self, lines: list[str], tabs: int | None) -> np.ndarray | None:
        """None unless every line is a row, as wide as the first if their `tabs` are given."""
        if not lines:
            return np.empty((0, len(self.columns)))
        even = tabs in (None, len(lines) * lines[0].count("\t"))
        if even and self._row.fullmatch(lines[0] + "\t"):
            with suppress(ValueError):
                if tabs == 0:  # a column reads in half the time if laid out as a line
                    return np.loadtxt(["\t".join(lines)], float, None, "\t", ndmin=2).T
                rows = np.loadtxt(lines, float, None, "\t", usecols=self.columns, ndmin=2)
                return rows if len(rows) == len(lines) else None
        return None

    def _place(self, pointed: str, written: str, number: int, row: int) -> None:
        """Note a line that is not a row."""
        text = pointed.strip()
        if not row:
            self.titles.append(self.layout.fields(written))
            self._title_forms.add(_without_digits(text))
        elif not text:
            self.blanks.append(row)
            if "\t" in pointed or len(self.columns) == 1 or self.layout.delimiter == " ":
                self.empty_lines[row] = number
        elif (text[0].isalpha() or is_comment(text)) and _without_digits(text) in self._title_forms:
            self.repeated_titles.append(row)
        elif is_comment(text):
            self.comments.append(row)
        else:
            fields = self.layout.fields(written)
            if any(map(is_number, fields[self.columns[0] : self.columns[0] + 1])):
                raise PulsegateError(self._fault(fields, number))
            self._stray = self._stray or (fields, number, row)

    def _fault(self, fields: list[str], number: int) -> str:
        for i in (i for i in self.columns if i < len(fields)):
            cell = self.layout.pointed(fields[i])
            if not re.fullmatch(NUMBER, cell, re.ASCII) or abs(float(cell)) >= _OVERLOAD:
                shown = {"nan": "NaN", "": "empty"}.get(cell.lower(), f"`{fields[i][:40]}`")
                return f"line {number}, column {i + 1} is {shown}, where a measured value should be"
        return f"line {number} has {len(fields)} columns, where others have {self.columns[-1] + 1}"


def _without_digits(text: str) -> str:
    """So that `# event 7` repeats `# event 1`."""
    return " ".join(re.sub(r"\d+", "0", text).split())
