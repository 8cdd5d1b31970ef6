"""What the headings of a waveform's columns mean."""

import re

from pulsegate.files.tables import Table

from .reading import seconds_in

TIME = r"(?:time(?!tag|stamp)|zeit|temps|seconds?|x-axis|[tx]|in s)(?![a-z])"
COUNTER = r"(?:index|sample[ _]?(?:index|number|no)|[ni#]|no\.?|unnamed.*)$"
RECORD = r"(?:record|event|segment|trigger|pulse|trace|shot|waveform|wf)"
RECORD_NUMBER = RECORD + r"(?:[ _]?(?:id|no|number|index|#))?$"
LEAST_RECORD_SAMPLES = 16  # fewer unnamed columns than this are channels


def unnamed_index(table: Table) -> list[int]:
    """The column of row numbers that pandas writes with no heading."""
    return [0] if not table.names[0] and any(table.names) else []


def seconds_of(table: Table, column: int) -> float | None:
    """The seconds in the unit that a column's heading names."""
    scales = map(seconds_in, re.findall(r"[^\W\d_]+", table.heading(column)))
    return next(filter(None, scales), None)
