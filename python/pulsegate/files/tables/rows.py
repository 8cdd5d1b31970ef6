"""The rows below a table's titles, at the speed of `numpy.loadtxt` where they are plain."""

import math
import re
from collections.abc import Iterable, Iterator

import numpy as np

from pulsegate.errors import PulsegateError

from .damage import NEARBY_ROWS, is_comment, is_damaged_row
from .dialect import OVERLOAD, is_number, to_number
from .headings import Top


class RowParser:
    def __init__(self, top: Top) -> None:
        # Lines among the rows, each as the number of the row that follows it.
        self.blanks: list[int] = []
        self.comments: list[int] = []
        self.repeated_titles: list[int] = []
        self.empty_lines: dict[int, int] = {}  # of the blanks that may be cells, the line's number
        self.notes: list[str] = []
        self.ended = True
        self._dialect, self._columns, self._words = top.dialect, top.columns, top.word_columns
        self._titles = {_without_digits(" ".join(title)) for title in top.titles}
        self._lines = len(top.titles)
        self._last_doubtful_line = self._lines + top.doubtful
        self._rows = 0
        self._footer: list[str] = []  # the fields of the first line that is not a row
        self._footer_fault = ""

    def parse(self, blocks: Iterable[str]) -> Iterator[np.ndarray]:
        last_rows = np.empty((0, len(self._columns)))
        for block in blocks:
            self.ended = block.endswith("\n")
            tabbed = self._dialect.tabbed(block.removesuffix("\n"))
            values = self._parse_quickly(tabbed)
            if values is None:
                values = self._parse_around_breaks(tabbed.split("\n"))
            self._lines += tabbed.count("\n") + 1
            self._rows += len(values)
            last_rows = np.concatenate([last_rows, values[-NEARBY_ROWS:]])[-NEARBY_ROWS:]
            yield values
        if not self._rows or is_damaged_row(self._footer, last_rows, self._words):
            raise PulsegateError(self._footer_fault or "no rows of numbers found")
        if self._footer:
            self.notes.append(
                f"the text after the last row of numbers is ignored ({self._footer_fault})"
            )

    def _parse_quickly(self, tabbed: str) -> np.ndarray | None:
        """None unless every line is a plain row."""
        lines = self._dialect.pointed(tabbed).split("\n")
        first = lines[0].split("\t")
        even = tabbed.count("\t") == len(lines) * (len(first) - 1)
        if self._footer or not even or not lines[0].strip() or self._is_too_wide(first):
            return None
        try:
            values = np.loadtxt(
                lines, delimiter="\t", comments=None, usecols=self._columns, ndmin=2
            )
        except ValueError:
            return None
        return values if len(values) == len(lines) and np.abs(values).max() < OVERLOAD else None

    def _parse_around_breaks(self, lines: list[str]) -> np.ndarray:
        kept: list[int] = []
        for i, line in enumerate(lines):
            row = self._rows + len(kept)
            if line[:1].isdigit() or not self._note_break(line, self._lines + i + 1, row):
                kept.append(i)
        if len(kept) < len(lines):
            values = self._parse_quickly("\n".join([lines[i] for i in kept]))
            if values is not None:
                return values
        rows = (self._parse_line(lines[i], self._lines + i + 1, i == len(lines) - 1) for i in kept)
        return np.array([row for row in rows if row]).reshape(-1, len(self._columns))

    def _note_break(self, line: str, number: int, row: int) -> bool:
        """Whether the line parts rows, and is not one."""
        text = line.strip()
        if not text and number > self._last_doubtful_line:
            self.blanks.append(row)
            if "\t" in line or len(self._columns) == 1 or self._dialect.delimiter == " ":
                self.empty_lines[row] = number
        elif (text[:1].isalpha() or is_comment(text)) and self._repeats_a_title(text):
            self.repeated_titles.append(row)
        elif is_comment(text):
            self.comments.append(row)
        else:
            return False
        return True

    def _repeats_a_title(self, text: str) -> bool:
        return _without_digits(text) in self._titles

    def _parse_line(self, line: str, number: int, is_last: bool) -> list[float] | None:
        fields = [field.strip() for field in self._dialect.pointed(line).rstrip().split("\t")]
        row = [to_number(fields[i]) for i in self._columns if i < len(fields)]
        short = len(row) < len(self._columns)
        if not short and not math.isnan(sum(row)) and not self._is_too_wide(fields):
            if self._footer:
                raise PulsegateError(self._footer_fault)
            return row
        fault = self._fault(line, number, row)
        if number <= self._last_doubtful_line:
            raise PulsegateError(f"{fault}; if that line is no row, begin it with #")
        if not row or not is_number(fields[self._columns[0]]):
            if not self._footer:
                self._footer, self._footer_fault = fields, fault
        elif is_last and not self.ended and short:
            self.notes.append(f"the file is cut off in line {number}; its whole rows are used")
        else:
            raise PulsegateError(fault)
        return None

    def _is_too_wide(self, fields: list[str]) -> bool:
        return any(map(is_number, fields[self._columns[-1] + 1 :]))

    def _fault(self, line: str, number: int, row: list[float]) -> str:
        fields = [field.strip() for field in line.rstrip().split("\t")]
        for i, value in zip(self._columns, row, strict=False):
            if math.isnan(value):
                shown = {"nan": "NaN", "": "empty"}.get(fields[i].lower(), f"`{fields[i][:40]}`")
                return f"line {number}, column {i + 1} is {shown}, where a measured value should be"
        return f"line {number} has {len(fields)} columns, where others have {self._columns[-1] + 1}"


def _without_digits(text: str) -> str:
    """So that `# event 7` repeats `# event 1`."""
    return " ".join(re.sub(r"\d+", "0", text).split())
