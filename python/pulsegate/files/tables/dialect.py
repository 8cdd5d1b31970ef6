"""Which marks separate a table's columns, its decimals and its thousands."""

import math
import re
from collections import Counter
from dataclasses import dataclass, replace

from pulsegate.errors import PulsegateError

_NUMBER = re.compile(r"[-+]?(?:(?:\d[\d., ]*|[.,]\d+)(?:e[-+]?\d+)?|nan|inf(?:inity)?)", re.I)
_TYPOGRAPHY = {
    "\N{MINUS SIGN}": "-",
    "\u00a0": "",
    "\u202f": "",
    "\u2009": "",
    "\u2019": "",
    "'": "",
}
OVERLOAD = 1e37  # instruments write 9.9e37 for a reading beyond their range
_SAMPLE_FIELDS = 6000
_ROWS_BEYOND_DOUBT = 16
_ADC_TOP = 65535


def is_number(field: str) -> bool:
    return _NUMBER.fullmatch(field.strip()) is not None


def to_number(field: str) -> float:
    """Of a field with a decimal point, the measured value; NaN for whatever is not one."""
    try:
        value = float(field.replace(" ", "") if _WITH_THOUSANDS.fullmatch(field) else field)
    except ValueError:
        return math.nan
    return value if abs(value) < OVERLOAD and "_" not in field else math.nan


def _grouped(mark: str) -> str:
    return rf"[-+]?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+"


_WITH_THOUSANDS = re.compile(
    "|".join(rf"{_grouped(group)}(?:[{point}]\d*)?" for group, point in (",.", ".,", (" ", ".,")))
)


@dataclass(frozen=True)
class Dialect:
    delimiter: str  # a space stands for any run of white space, and a tab also for one column
    decimal: str = "."

    def tabbed(self, text: str) -> str:
        """The same lines with a tab between fields, and no quotes."""
        for mark, plain in _TYPOGRAPHY.items():
            text = text.replace(mark, plain)
        if self.delimiter == " ":
            return "\n".join("\t".join(line.split()) for line in text.replace('"', "").split("\n"))
        if self.delimiter != "\t":
            text = text.replace("\t", " ")
        parts = text.split('"')
        if "\n" in "".join(parts[1::2]):  # a lone quote, such as an inch mark, ends with its line
            return "\n".join(map(self.tabbed, text.split("\n")))
        parts[::2] = [part.replace(self.delimiter, "\t") for part in parts[::2]]
        return "".join(parts)

    def fields(self, line: str) -> list[str]:
        return [field.strip() for field in self.tabbed(line).split("\t")]

    def pointed(self, text: str) -> str:
        """Tabbed text with a decimal point, and nothing between thousands."""
        group = "," if self.decimal == "." else "."
        if group in text:
            grouped = rf"(?<![\d.,]){_grouped(group)}(?![\d{group}])"
            text = re.sub(grouped, lambda number: number[0].replace(group, ""), text)
        return text.replace(self.decimal, ".")


def find_layout(head: str) -> tuple[Dialect, tuple[int, ...]]:
    """The dialect of a file's opening text, and which of its fields hold numbers."""
    lines = [line for line in head.split("\n") if re.search(r"[^\s,;|]", line)]
    fields = len(re.findall(r"[^\s,;|]+", lines[len(lines) // 2])) if lines else 1
    sample = "\n".join(lines[:: max(1, len(lines) // max(8, min(300, _SAMPLE_FIELDS // fields)))])
    dialects = [Dialect(mark) for mark in ";\t|, " if mark in sample or mark == "\t"]
    scored = [(*_commonest_columns(dialect.tabbed(sample)), dialect) for dialect in dialects]
    score, columns, dialect = max(scored, key=lambda entry: entry[0])
    if not score:
        raise PulsegateError("no rows of numbers found")
    if dialect.delimiter == "," and len(columns) <= 2 and _is_one_column(lines):
        dialect, columns = Dialect("\t"), (0,)
    return replace(dialect, decimal=_find_decimal(head, dialect, columns)), columns


def _commonest_columns(text: str) -> tuple[float, tuple[int, ...]]:
    """The set of numeric fields that the most lines have, and how well that explains the text."""
    rows = [line.split("\t") for line in text.split("\n")]
    shapes = [tuple(i for i, field in enumerate(row) if _is_one_number(field)) for row in rows]
    counts = Counter(shape for shape in shapes if shape)
    if not counts:
        return 0, ()
    columns = max(counts, key=lambda shape: counts[shape] * (len(shape) + 1))
    words = sum(
        len(" ".join(row).split())
        for row, shape in zip(rows, shapes, strict=True)
        if shape != columns
    )
    if counts[columns] < _ROWS_BEYOND_DOUBT and 3 * counts[columns] * len(columns) < words:
        return 0, ()  # prose with a number or two in it
    # Split at the wrong mark, a line leaves some digits outside its numbers.
    digits = sum(
        sum(map(str.isdigit, row[i])) or 1
        for row, shape in zip(rows, shapes, strict=True)
        for i in shape
    )
    whole_rows = sum(len(shape) == len(row) for row, shape in zip(rows, shapes, strict=True))
    split = len(columns) > 1
    return digits + whole_rows / (len(rows) + 1) / 2 + split / 2, columns


def _is_one_number(field: str) -> bool:
    field = field.strip()
    if field.isdigit():
        return True
    marks = [mark for mark in field if mark in "., "]
    if len(marks) > 1 or marks == [" "]:
        return _WITH_THOUSANDS.fullmatch(field) is not None
    return is_number(field)


def _is_one_column(lines: list[str]) -> bool:
    """Whether lines like `12,5` are one column with a comma in its numbers, and not two."""
    data = [line.strip() for line in lines if re.match(r"\s*[-+]?\d", line)]
    parts = [line.partition(",")[::2] for line in data if _is_one_number(line) and " " not in line]
    if not parts or len(parts) < len(data) - 1 or not any(second for _, second in parts):
        return False
    headings = lines[: lines.index(next(line for line in lines if line.strip() == data[0]))]
    if headings and re.search(r"\S\s*,\s*\S", headings[-1]):
        return False
    if any(re.match(r"0\d|\d+[eE]", second) or first == "-0" for first, second in parts):
        return True
    firsts = [to_number(first.replace(".", "")) for first, _ in parts]
    if len(firsts) > 2 and firsts == sorted(set(firsts)):
        return False  # a column of times, channels or energies
    if headings or sum(not second for _, second in parts) > 1:
        return True
    raise PulsegateError(
        f"`{data[0][:40]}` may be two columns or one number with a comma in it: "
        "add a first line that names the columns"
    )


def _find_decimal(head: str, dialect: Dialect, columns: tuple[int, ...]) -> str:
    text = dialect.tabbed(head)
    if "," not in text and (dialect.delimiter != ";" or "." not in text):
        return "."
    rows = [line.split("\t") for line in text.split("\n")]
    rows = [row for row in rows if len(row) > columns[-1] and is_number(row[columns[0]])]
    numbers = {row[i].strip() for row in rows for i in columns}
    marked = {mark: [n for n in numbers if mark in n and is_number(n)] for mark in ".,"}
    for mark, other in (".,", ",."):
        if any(not re.fullmatch(rf"{_grouped(mark)}(?:[{other}]\d*)?", n) for n in marked[mark]):
            return mark
        if any(n.count(other) > 1 for n in marked[other]):
            return mark
    mark = "," if marked[","] else "."
    if not marked[mark] or (mark == "." and dialect.delimiter != ";"):
        return "."
    # Every mark has three digits after it. Thousands are ruled out where no number in those
    # columns is without one, and they would make samples that no ADC gives.
    used = [i for i in columns if any(mark in row[i] for row in rows)]
    always = all(mark in row[i] for row in rows for i in used)
    if always and max(float(re.sub(r"\D", "", n)) for n in marked[mark]) > _ADC_TOP:
        return mark
    raise PulsegateError(
        f"the `{mark}` in {min(marked[mark])} may mark decimals or thousands: save the file "
        "with no thousands separators, or with other than three decimals"
    )
