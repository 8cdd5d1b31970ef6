"""Telling a row of numbers that has gone bad from the titles and totals around the numbers."""

import re

import numpy as np

from .dialect import is_number, to_number

NEARBY_ROWS = 8
_FEW_NUMBERS = 3  # as many as a title or a setting holds
_MISSING = re.compile(r"(?i:n/?a|null|none)$|#(?:N/A|NV|[A-Z/0]+[!?]|#+$)")
# A ruled line, DOS's end of file, a setting or time of day, a date, flags.
_NO_VALUE = re.compile(r"[-=_~`]{3,}$|\x1a|.*:|\d{1,4}([-/.])\d\d\1\d{2,4}\b|0x[\da-f]+$", re.I)
_VALUE, _UNIT = r"[-+]?\d[\d.,]*(?:e[-+]?\d+)?", r"[^\W\d_]{1,4}"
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


def is_quantity(field: str) -> bool:
    """A number with its unit beside it, such as `5 mV`; or the `ms,5` of `1 ms,5 mV`."""
    return _QUANTITY.fullmatch(field) is not None and not _NO_VALUE.match(field)


def is_damaged_row(fields: list[str], nearby: np.ndarray, word_columns: set[int]) -> bool:
    """Whether a line next to the `nearby` rows of numbers was one of them."""
    line = " ".join(fields).strip()
    if not line or is_comment(line) or _LABEL.match(line):
        return False
    fields = [field for i, field in enumerate(fields) if i not in word_columns]
    line = " ".join(fields)
    others = [field for field in fields if field and not is_number(field)]
    if others and all(map(is_garbled, others)):
        return True
    words = line.split()
    numbers = np.array([to_number(word) for word in words if is_number(word)])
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
