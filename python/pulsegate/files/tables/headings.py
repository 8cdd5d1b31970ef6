"""The top of a table: where its numbers begin, and what the lines above call its columns."""

import re
from dataclasses import dataclass
from itertools import islice

import numpy as np

from pulsegate.errors import PulsegateError

from .damage import NEARBY_ROWS, counts_up, is_damaged_row, is_garbled, is_quantity, resembles
from .dialect import Dialect, find_layout, is_number, to_number

_UNIT = r"[(\[]?(?:[pnuµμm]?(?:s|sec|seconds?|v|volts?|a)|[km]?ev|sequence|adc|a\.u\.|-|)[)\]]?"
_ONE_NAME = re.compile(r"\w+(?: ?[(\[].*[)\]])?")


@dataclass(frozen=True)
class Top:
    dialect: Dialect
    columns: tuple[int, ...]  # the fields that hold numbers
    word_columns: set[int]
    titles: list[list[str]]  # the fields of every line above the first row
    doubtful: int  # how many lines below the titles are taken for damaged rows

    def headings(self) -> tuple[list[str], list[str]]:
        """Names and units: the last line that names the columns, and one of units below it."""
        titles = self.titles
        if self.dialect.delimiter == " ":
            # `# Energy (keV) Counts` is two headings, and a title's words are none.
            joined = (re.sub(r" (?=[(\[])", "", " ".join(row).lstrip("#%")) for row in titles)
            titles = [row for row in map(str.split, joined) if len(row) == self.columns[-1] + 1]
        rows = [
            [row[i].lstrip("#% ") if i < len(row) else "" for i in self.columns]
            for row in titles
            if any(row)
        ]
        # pandas leaves the first heading blank, and CoMPASS all but the first few.
        rows = [row for row in rows if all(row[1:2])]
        blank = [""] * len(self.columns)
        if len(rows) > 1 and len(self.columns) > 1 and _are_units(rows[-1]):
            return rows[-2], rows[-1]
        return (rows[-1], blank) if rows else (blank, blank)


def find_top(head: str) -> Top:
    dialect, columns = find_layout(head)
    written = head.split("\n")
    lines = map(dialect.fields, written)
    titles, rows = [], []
    for fields in lines:
        if _is_a_row(fields, columns):
            below = islice(lines, 2 * NEARBY_ROWS)
            rows = [fields, *(row for row in below if _is_a_row(row, columns))]
            break
        titles.append(fields)
    nearby = _values(rows, dialect, columns)
    if not any(map(any, titles)):
        _refuse_numbers_for_headings(nearby)
    columns = _with_spoilt_columns(columns, rows)
    words = {i for row in rows[:1] for i, field in enumerate(row) if field} - set(columns)
    count = len(titles)
    single_spaced = len(written) > count + 1 and bool(written[count + 1].strip())
    while titles and len(nearby):
        above = titles[-2] if len(titles) > 1 else []
        if len(columns) > 1 and any(above) and _are_units(titles[-1]):
            break
        empty_cell = len(columns) == 1 and _is_an_empty_cell(written[len(titles) - 1], above)
        pointed = dialect.pointed("\t".join(titles[-1])).split("\t")
        if not (empty_cell and single_spaced) and not is_damaged_row(pointed, nearby, words):
            break
        titles.pop()
    return Top(dialect, columns, words, titles, count - len(titles))


def _are_units(fields: list[str]) -> bool:
    return all(re.fullmatch(_UNIT, field, re.IGNORECASE) for field in fields)


def _is_a_row(fields: list[str], columns: tuple[int, ...]) -> bool:
    cells = [fields[i] for i in columns if i < len(fields)]
    if len(cells) > 3 and counts_up(cells):
        return False  # columns headed by their numbers
    wide_enough = len(cells) > len(columns) // 2
    return wide_enough and is_number(cells[0]) and 2 * sum(map(is_number, cells)) >= len(cells)


def _values(rows: list[list[str]], dialect: Dialect, columns: tuple[int, ...]) -> np.ndarray:
    """The first few rows that are whole."""
    whole = (row for row in rows if len(row) > columns[-1])
    cells = [dialect.pointed("\t".join(row[i] for i in columns)).split("\t") for row in whole]
    values = np.array([list(map(to_number, row)) for row in cells]).reshape(-1, len(columns))
    return values[~np.isnan(values).any(axis=1)][: NEARBY_ROWS + 1]


def _refuse_numbers_for_headings(values: np.ndarray) -> None:
    """pandas heads unnamed columns 0, 1, ..., which in a narrow table look like a row."""
    last = values.shape[1] - 1
    numbered = len(values) > NEARBY_ROWS and values[0].tolist() == list(range(last + 1))
    if numbered and not resembles(last, values[1:, last:]):
        raise PulsegateError(
            f"its first row, `{','.join(map(str, range(last + 1)))}`, is unlike the next and may "
            "be headings: replace it with names, or put a line of names above it"
        )


def _is_an_empty_cell(line: str, above: list[str]) -> bool:
    """In one column, a blank line may follow a title; under the column's name it is a cell."""
    if line.strip(' "'):
        return False
    return bool(_ONE_NAME.fullmatch(" ".join(above).strip())) or ('"' in line and not above)


def _with_spoilt_columns(columns: tuple[int, ...], rows: list[list[str]]) -> tuple[int, ...]:
    """Add the columns that only look like words, so that they are refused and not passed over."""
    others = set(range(min(map(len, rows), default=0))) - set(columns)
    if len(rows) == 1:
        spoilt = [i for i in others if is_garbled(rows[0][i]) or is_number(rows[0][i])]
    else:
        cells = {i: {row[i] for row in rows} for i in others}
        spoilt = [i for i in others if len(cells[i]) > 1 and all(map(is_quantity, cells[i]))]
    return tuple(sorted([*columns, *spoilt]))
