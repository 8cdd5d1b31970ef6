"""Telling a row of numbers that has gone bad from the titles and totals around the numbers."""

import re
from dataclasses import replace
from itertools import islice

import numpy as np

from .dialect import Layout, is_number

NUMBER = r"[-+]?(?:\d++\.?\d*+|\.\d+)(?:[eE][-+]?\d+)?"  # with a decimal point
NEARBY_ROWS = 8
_FEW_NUMBERS = 3  # as many as a title or a setting holds
_MISSING = re.compile(r"(?i:n/?a|null|none)$|#(?:N/A|NV|[A-Z/0]+[!?]|#+$)")
# A ruled line, DOS's end of file, a setting or time of day, a date, flags.
_NO_VALUE = re.compile(r"[-=_~`]{3,}$|\x1a|.*:|\d{1,4}([-/.])\d\d\1\d{2,4}\b|0x[\da-f]+$", re.I)
_VALUE, _UNIT = r"[-+]?\d[\d.,]*(?:e[-+]?\d+)?", r"[^\W\d_]{1,4}"
# A number with its unit beside it, such as `5 mV`; or the `ms,5` of `1 ms,5 mV`.
_QUANTITY = re.compile(f"{_VALUE} ?{_UNIT}|{_UNIT}[,;|]{_VALUE}", re.IGNORECASE)
_LABEL = re.compile(
    r"(?:ch|chan|channel|adc|input|detector|run|sample|column|series|pulse|trace|event|record|"
    r"waveform)\W*\d+$|(?:total|sum|mean|average|min|max|minimum|maximum|rms|std)\b",
    re.IGNORECASE,
)


def is_comment(line: str) -> bool:
    return line.startswith("#") and not _MISSING.match(line)


def is_garbled(field: str) -> bool:
    """Whether a field is the remains of a number: not one, nor a word, name, date or rule."""
    if _MISSING.match(field):
        return True
    if not field or is_number(field) or _NO_VALUE.match(field):
        return False
    wordless = not re.search(r"[^\W\d_]{2}", field)
    return wordless and re.search(r"^\W*\d|\d{3}|^[^\w()\[\]%]+$", field) is not None


def with_spoilt_columns(layout: Layout, head: str) -> Layout:
    """Add the columns that only look like words, so that they are refused and not passed over."""
    lines = map(layout.fields, head.split("\n") if layout.words else [])
    numeric = (row for row in lines if len(row) > max(*layout.words, *layout.columns))
    rows = [*islice((row for row in numeric if is_number(row[layout.columns[0]])), 2 * NEARBY_ROWS)]

    def is_spoilt(cells: set[str]) -> bool:
        if len(rows) == 1:
            return any(map(is_garbled, cells))
        quantities = all(_QUANTITY.fullmatch(c) and not _NO_VALUE.match(c) for c in cells)
        return quantities and len(cells) > 1

    spoilt = {i for i in layout.words if is_spoilt({row[i] for row in rows})}
    return replace(layout, columns=tuple(sorted({*layout.columns, *spoilt})))


def is_damaged_row(fields: list[str], nearby: np.ndarray, layout: Layout) -> bool:
    """Whether a line next to the `nearby` rows of numbers was one of them."""
    line = " ".join(fields).strip()
    if not line or is_comment(line) or _LABEL.match(line):
        return False
    fields = [layout.pointed(field) for i, field in enumerate(fields) if i not in layout.words]
    line = " ".join(fields)
    others = [field for field in fields if field and not is_number(field)]
    if others and all(map(is_garbled, others)):
        return True
    words = line.split()
    numbers = np.array([float(word) for word in words if re.fullmatch(NUMBER, word)])
    if not len(numbers) or len(words) > len(numbers) + 1 or re.search("[:=]", line):
        return False
    if len(numbers) > _FEW_NUMBERS:
        return not rises_evenly(numbers)  # or it heads the columns with their times or numbers
    if counts_up(fields[1:]):
        return False  # Keysight heads its columns `x-axis,1,2`, and pandas `,0,1`
    return (not fields[0] and not others) or all(resembles(number, nearby) for number in numbers)


def resembles(number: float, nearby: np.ndarray) -> bool:
    """Whether a number would not be out of place in one of the columns."""
    low, high = nearby.min(axis=0), nearby.max(axis=0)
    margin = high - low + np.abs(low + high) / 20
    return bool(((low - margin <= number) & (number <= high + margin)).any())


def rises_evenly(values: np.ndarray) -> bool:
    steps = np.diff(values[:1000])
    return bool(np.median(steps) > 0 and np.allclose(steps, np.median(steps), rtol=0.2, atol=0))


def counts_up(cells: list[str]) -> bool:
    numberings = ([str(first + i) for i in range(len(cells))] for first in (0, 1))
    return bool(cells) and cells in numberings


def is_cut_line(lines: list[str], columns: tuple[int, ...]) -> bool:
    """Whether the last of a file's tabbed lines, which has no line end, is the start of a row."""
    *above, last = ([cell.strip() for cell in line.split("\t")] for line in lines[-50:])
    begun = re.compile(r"[-+]?[\d.]*(?:[eE][-+]?)?").fullmatch
    first = "".join(last[columns[0] : columns[0] + 1])
    if not first or not (is_number(first) or begun(first)) or len(last) > columns[-1] + 1:
        return False
    if len(last) <= columns[-1] or (begun(last[-1]) and not re.fullmatch(NUMBER, last[-1])):
        return True
    return _is_cut_number(last[-1], [row[-1] for row in above if is_number(row[-1])])


def _is_cut_number(last: str, above: list[str]) -> bool:
    if len(above) < 8 or not all(re.fullmatch(NUMBER, cell) for cell in [last, *above]):
        return False
    if all(map(str.isdigit, above)):
        return 0 < float(last) < min(map(int, above)) / 5
    # A fixed format shows in an exponent, or in a zero that a free one would have left off.
    for ending, sign in ((r"[eE].*", "."), (r"\.\d*", r"\.\d*0$")):
        its, *others = (len("".join(re.findall(ending, cell))) for cell in [last, *above])
        if min(others) == max(others) > 0 and any(re.search(sign, cell) for cell in above):
            return its < others[0]
    return False
