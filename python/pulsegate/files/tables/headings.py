"""The lines above a table's numbers: what they call its columns, and whether one was a row."""

import re

import numpy as np

from pulsegate.errors import PulsegateError

from .damage import NEARBY_ROWS, counts_up, is_damaged_row, resembles
from .dialect import Layout, is_number

_UNIT = re.compile(
    r"[(\[].*[)\]]|(?:[pnuµμm]|pico|nano|micro|milli)?(?:s|secs?|seconds?|v|volts?|a)|[km]?ev"
    r"|min|sequence|samples?|adc|lsb|counts|a\.u\.|-|",
    re.IGNORECASE,
)
_ONE_NAME = re.compile(r"\w+(?: ?[(\[].*[)\]])?")


def headings(titles: list[list[str]], layout: Layout) -> tuple[list[str], list[str]]:
    """Names and units: the last line that names the columns, and one of units below it."""
    columns, blank = layout.columns, [""] * len(layout.columns)
    if layout.delimiter == " ":
        # `# Gamma energy (keV) Counts` is two headings, and a title's words are none.
        joined = (re.sub(r" (?=[(\[])", "", " ".join(row).lstrip("#%")) for row in titles)
        splits = (row for text in joined for row in (re.split(r"(?<=[)\]]) ", text), text.split()))
        titles = [row for row in splits if len(row) == columns[-1] + 1]
    rows = [[row[i].lstrip("#% ") if i < len(row) else "" for i in columns] for row in titles]
    # pandas leaves the first heading blank, and CoMPASS all but the first few.
    rows = [blank, *(row for row in rows if any(row) and all(row[1:2]))]
    if len(rows) > 2 and len(columns) > 1 and _are_units(rows[-1]):
        return rows[-2], rows[-1]
    return blank if re.search(r":$|=", rows[-1][0]) else rows[-1], blank  # a setting names nothing


def damaged_title(lines: list[str], count: int, values: np.ndarray, layout: Layout) -> int | None:
    """The number of a line, among the first `count`, that may have been a row."""
    titles, width = [[], *map(layout.fields, lines[:count])], len(layout.columns)
    for number, fields in enumerate(titles):
        cells = [fields[i] for i in layout.columns if i < len(fields)]
        numbers = [] if len(cells) > 3 and counts_up(cells) else [*map(is_number, cells)]
        mostly = len(numbers) > width // 2 and numbers[0] and 2 * sum(numbers) >= len(cells)
        if mostly or (any(numbers) and not len(values)):
            return number
    if not any(map(any, titles)):
        _refuse_numbers_for_headings(values[: NEARBY_ROWS + 1])
    if not count or not len(values) or (width > 1 and any(titles[-2]) and _are_units(titles[-1])):
        return None
    if width == 1 and not any(titles[-1]) and "".join(lines[count + 1 : count + 2]).strip():
        # A blank line may follow a title; under the column's name it is an empty cell.
        named = _ONE_NAME.fullmatch(" ".join(titles[-2]).strip())
        return count if named or ('"' in lines[0] and count == 1) else None
    return count if is_damaged_row(titles[-1], values[:NEARBY_ROWS], layout) else None


def _are_units(fields: list[str]) -> bool:
    return all(map(_UNIT.fullmatch, fields))


def _refuse_numbers_for_headings(values: np.ndarray) -> None:
    """pandas heads unnamed columns 0, 1, ..., which in a narrow table look like a row."""
    last = values.shape[1] - 1
    numbered = len(values) > NEARBY_ROWS and values[0].tolist() == list(range(last + 1))
    if numbered and not resembles(last, values[1:, last:]):
        raise PulsegateError(
            f"its first row, `{','.join(map(str, range(last + 1)))}`, is unlike the next and may "
            "be headings: replace it with names, or put a line of names above it"
        )
