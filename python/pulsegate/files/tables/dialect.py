"""Which marks separate a table's columns, its decimals and its thousands.

`csv.Sniffer` and CleverCSV do not know numbers: both split `12,5` in two, and neither finds the
decimal mark. So each line votes for the delimiter that leaves most of its digits in numbers.
"""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from random import Random

from pulsegate.errors import PulsegateError

_GROUPED = r"[-+]?[1-9]\d{{0,2}}(?:[{}]\d{{3}})+".format
_ANY_NUMBER = re.compile(
    rf"[-+]?(?:\d+(?:\.\d*|,\d+)?|[.,]\d+)(?:e[-+]?\d+)?|nan|[-+]?inf|{_GROUPED(',')}(?:\.\d*)?"
    rf"|{_GROUPED('.')}(?:,\d*)?|{_GROUPED(' ')}(?:[.,]\d*)?",
    re.IGNORECASE,
)
_TYPOGRAPHY = {"\N{MINUS SIGN}": "-", **dict.fromkeys("\u00a0\u202f\u2009\u2019'", "")}
_VOTERS, _VOTING_CHARACTERS = 100, 500
_ADC_TOP = 65535


def is_number(field: str) -> bool:
    """With either decimal mark."""
    return _ANY_NUMBER.fullmatch(field) is not None


@dataclass(frozen=True)
class Layout:
    delimiter: str  # a space stands for any run of white space, and a tab also for one column
    decimal: str = "."
    columns: tuple[int, ...] = (0,)  # the fields that hold numbers
    words: frozenset[int] = frozenset()  # and those that hold something else

    def tabbed(self, text: str) -> str:
        """The same lines with a tab between fields, and no quotes."""
        for mark, plain in {**_TYPOGRAPHY, "\t": "\t" if self.delimiter == "\t" else " "}.items():
            text = text.replace(mark, plain) if mark in text else text  # `in` is far quicker
        if self.delimiter == " ":
            text = text.replace('"', "")
            while "  " in text:
                text = text.replace("  ", " ")
            return text.replace(" \n", "\n").replace("\n ", "\n").strip(" ").replace(" ", "\t")
        if '"' not in text or self.delimiter not in "".join(text.split('"')[1::2]):
            return (text.replace('"', "") if '"' in text else text).replace(self.delimiter, "\t")
        lines = text.split("\n")
        rows = [*map("\t".join, csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True))]
        # A lone quote, such as an inch mark, ends with its line.
        return "\n".join(rows if len(rows) == len(lines) else map(self.tabbed, lines))

    def fields(self, line: str) -> list[str]:
        return [field.strip() for field in self.tabbed(line).split("\t")]

    def pointed(self, tabbed: str) -> str:
        """With a decimal point, and nothing between thousands."""
        for mark in ("," if self.decimal == "." else ".") + " ":
            if mark in tabbed and re.search(re.escape(mark) + r"(?<=\d.)\d{3}", tabbed):
                grouped = rf"(?<![\d.,]){_GROUPED(mark)}(?!\d|[{mark}]\d)"
                tabbed = re.sub(grouped, lambda n: n[0].replace(n[0][-4], ""), tabbed)
        return tabbed.replace(self.decimal, ".")


def find_layout(head: str) -> Layout:
    """Of a file's opening text."""
    lines = [line for line in head.split("\n") if line.strip(' \t,;|"')] or [""]
    voters = Random(0).sample(lines, min(len(lines), _VOTERS))  # a stride may hit only titles
    votes: Counter[str] = Counter()
    for line in (line[:_VOTING_CHARACTERS].strip() for line in voters):
        scores = {mark: _score(line, mark) for mark in [*filter(line.count, ";\t| ,"), "\t"]}
        best = max(scores, key=scores.__getitem__)
        votes[best] += scores[best][0]
    delimiter = max(votes, key=votes.__getitem__)
    layout = Layout("\t" if delimiter == "," and _is_one_column(lines) else delimiter)
    width = len(layout.fields(lines[len(lines) // 2]))
    rows = [layout.fields(line) for line in voters[: max(8, 4000 // width)]]
    shapes = [tuple(i for i, field in enumerate(row) if is_number(field)) for row in rows]
    counts = Counter(filter(None, shapes))
    columns = max(counts, key=lambda shape: counts[shape] * (len(shape) + 1), default=())
    prose = sum(len(" ".join(r).split()) for r, s in zip(rows, shapes, strict=True) if s != columns)
    if not columns or (counts[columns] < 16 and 3 * counts[columns] * len(columns) < prose):
        raise PulsegateError("no rows of numbers found")
    filled = frozenset(i for i, field in enumerate(rows[shapes.index(columns)]) if field)
    return Layout(
        layout.delimiter, _find_decimal(head, layout, columns), columns, filled - {*columns}
    )


def _score(line: str, delimiter: str) -> tuple[int, int]:
    fields = Layout(delimiter).fields(line)
    return sum(map(str.isdigit, "".join(filter(is_number, fields)))), -fields.count("")


def _is_one_column(lines: list[str]) -> bool:
    """Whether lines like `12,5` are one column with a comma in its numbers, and not two."""
    data = [line for line in lines[:2000] if re.match(r"\s*[-+]?\d", line)]
    parts = [text.partition(",")[::2] for text in map(str.strip, data) if is_number(text)]
    if not parts or len(parts) < len(data) - 1 or not any(second for _, second in parts):
        return False
    headings = lines[: lines.index(data[0])]
    if headings and re.search(r"\S\s*,\s*\S", headings[-1]):
        return False
    if any(re.match(r"0\d|\d+[eE]", second) or first == "-0" for first, second in parts):
        return True
    firsts = [float(re.sub(r"[. ]|[eE].*", "", first)) for first, _ in parts]
    if len(firsts) > 2 and firsts == sorted(set(firsts)):
        return False  # a column of times, channels or energies
    if headings or sum(not second for _, second in parts) > 1:
        return True
    raise PulsegateError(
        f"`{data[0][:40]}` may be two columns or one number with a comma in it: "
        "add a first line that names the columns"
    )


def _find_decimal(head: str, layout: Layout, columns: tuple[int, ...]) -> str:
    text = layout.tabbed(head)
    if "," not in text and (layout.delimiter != ";" or "." not in text):
        return "."
    if "." not in text and re.search(r"\d,\d{4}", text[len(text) // 2 :]):
        return ","  # as below, but sooner
    rows = [line.split("\t") for line in text.split("\n")]
    rows = [row for row in rows if len(row) > columns[-1] and is_number(row[columns[0]].strip())]
    numbers = {row[i].strip() for row in rows for i in columns}
    marked = {mark: [n for n in numbers if mark in n and is_number(n)] for mark in ".,"}
    for mark, other in (".,", ",."):
        if any(not re.fullmatch(rf"{_GROUPED(mark)}(?:[{other}]\d*)?", n) for n in marked[mark]):
            return mark
        if any(n.count(other) > 1 for n in marked[other]):
            return mark
    mark = "," if marked[","] else "."
    if not marked[mark] or (mark == "." and layout.delimiter != ";"):
        return "."
    # Every mark has three digits after it. Thousands are ruled out where no number in those
    # columns is without one, and they would make samples that no ADC gives.
    always = all(len({mark in row[i] for row in rows}) == 1 for i in columns)
    if always and max(float(re.sub(r"\D", "", n)) for n in marked[mark]) > _ADC_TOP:
        return mark
    raise PulsegateError(
        f"the `{mark}` in {min(marked[mark])} may mark decimals or thousands: save the file "
        "with no thousands separators, or with other than three decimals"
    )
