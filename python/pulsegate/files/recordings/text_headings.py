"""What the headings of a waveform's columns mean, and the settings above them."""

import re

from pulsegate.errors import PulsegateError
from pulsegate.files.tables import Table
from pulsegate.files.units import seconds_in, size_in, unit_of

TIME = (
    r"(?:time(?!tag|stamp)(?:[num]?s(?:ec)?)?|zeit|temps|sec(?:ond)?s?|x-axis|[tx]|in s)(?![a-z])"
)
COUNTER = r"(?:index|sample[ _]?(?:index|number|no)|[ni#]|no\.?|unnamed.*)$"
RECORD = r"(?:record|event|segment|trigger|pulse|trace|shot|waveform|wf)"
RECORD_NUMBER = RECORD + r"(?:[ _]?(?:id|no|number|index|#))?$"
LEAST_RECORD_SAMPLES = 16  # fewer unnamed columns than this are channels

_LONGEST_BARE_PERIOD_S = 1e-4  # a setting with no unit that gives more is not in seconds or Hz
_NOT_A_UNIT = (
    r"time|zeit|temps|t|x|axis|in|en|of|from|since|rel(?:ative)?|abs(?:olute)?|elapsed|offset|base"
    rf"|stamp|values?|data|plot|ch(?:an(?:nel)?)?|c|{RECORD}"
)
# Infiniium, Rigol DHO, Tektronix, Siglent and others, in that order.
_SETTING = re.compile(
    r"(?<![a-z])(?:(?P<rate>sampl(?:e|ing)[ _]?(?:rate|frequency))|[xt][ _]?inc(?:rement)?"
    r"|(?:sampl(?:e|ing)|time|horizontal)[ _]?(?:interval|period|step)|delta[ _]?t|dt)"
    r"(?: ?[(\[](?P<before>[^)\]]*)[)\]]|_(?P<suffix>[a-z]+))?[\s:=,;|]+(?:ch\d+:)?"
    r"(?P<value>\+?\d+(?:[.,]\d+)?(?:e[-+]?\d+)?)"
    r"(?: ?(?P<after>[^\W\d_]+(?:/s)?)(?![\w:=]| ?=)|[\t,;](?P<beside>[^\W\d_]+(?:/s)?)(?!\w))?",
    re.IGNORECASE,
)


def unnamed_index(table: Table) -> list[int]:
    """The column of row numbers that pandas writes with no heading."""
    return [0] if not table.names[0] and any(table.names) else []


def time_unit(table: Table, column: int) -> str:
    """What a column's headings give as its unit, known or not; empty if they give none."""
    name = re.sub(r"(?i)^time(?:stamp)?", "", table.names[column])
    return table.units[column].strip("()[]- ") or unit_of(name, _NOT_A_UNIT, "s")


def stated_period_s(table: Table) -> float | None:
    """The time between samples, as the lines above the numbers give it."""
    lines = ["\t".join(fields[:100]) for fields in table.titles]
    for above, below in zip(table.titles, table.titles[1:], strict=False):
        if "Increment" in above[: len(below)]:  # older Rigols put the value under its name
            lines.append(f"xinc {below[above.index('Increment')]}")
    periods = (_period_s(found) for found in map(_SETTING.search, lines) if found)
    return next((period for period in periods if 1e-15 < period < 1e6), None)


def _period_s(setting: re.Match[str]) -> float:
    """Zero if the setting does not surely give one."""
    value, base = float(setting["value"].replace(",", ".")), "Hz" if setting["rate"] else "s"
    unit = setting["before"] or setting["suffix"] or setting["after"]
    spelt = re.sub(r"(?i)sa?(?:mples)?/s$|sps$", "Hz", unit or setting["beside"] or "")
    size = size_in(spelt, base)
    if not size and unit:
        if setting["after"] and setting.string[setting.end() :].strip(" \t,;"):
            return 0  # a word of a sentence
        if setting["rate"]:
            raise PulsegateError(f"`{unit[:40]}` is not a known unit of sample rate: use Hz")
        return value * (seconds_in(unit) or 0)
    period = value and (1 / value / (size or 1) if setting["rate"] else value * (size or 1))
    return period if size or period < _LONGEST_BARE_PERIOD_S else 0
