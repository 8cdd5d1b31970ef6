"""Text with a sample on each line, as oscilloscopes save it: a stream, or record after record."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from pulsegate.errors import PulsegateError
from pulsegate.files.tables import Table

from .channels import choose_channel
from .reading import cut_off_note, narrowed
from .recording import Recording, row_slices
from .text_headings import (
    COUNTER,
    LEAST_RECORD_SAMPLES,
    RECORD,
    RECORD_NUMBER,
    TIME,
    seconds_of,
    unnamed_index,
)

_PROBED_ROWS = 100_000
_GAP_STEPS = 2.5  # times printed with few digits jitter by up to a step


def read_columns(path: Path, table: Table, channel: str | None) -> Recording:
    axis, number, signals = _roles(table)
    period_s = None if axis is None else _period_s(table, axis)
    if len(signals) > 1 and set(signals) <= set(table.named(RECORD + r"[ _#]*\d")):
        table.refuse_lost_rows(axis)
        samples = narrowed(table.values[:, signals].T)  # a record in each column
        return Recording(
            path, "text", samples, period_s, None, choose_channel(["0"], channel), table.notes
        )
    names = {table.names[i] or str(place): i for place, i in enumerate(signals, 1)}
    if len(names) < len(signals):
        names = {str(place): i for place, i in enumerate(signals, 1)}
    name = choose_channel(list(names), channel)
    starts = _record_starts(table, axis, number)
    table.refuse_lost_rows(axis, starts)
    samples, notes = _cut(narrowed(table.values[:, names[name]]), starts)
    return Recording(path, "text", samples, period_s, channel=name, notes=table.notes + notes)


def _roles(table: Table) -> tuple[int | None, int | None, list[int]]:
    """The column of times or indices, that of the records' numbers, and those of samples."""
    width = table.values.shape[1]
    axes = table.named(TIME) + table.named(COUNTER) + unnamed_index(table)
    numbers = table.named(RECORD_NUMBER)
    if width > 1 and not any(table.names) and _is_an_axis(table.values[:, 0]):
        axes = [0]
    axes += [i for i in table.named("sample$") if _is_an_axis(table.values[:, i])]
    signals = [i for i in range(width) if i not in axes + numbers]
    if not signals and _is_an_axis(table.values[:, -1]):
        raise PulsegateError(f"it has the column `{table.names[-1]}`, but none of samples")
    if not signals:  # such as a column of samples headed `x`
        signals, axes, numbers = [width - 1], [i for i in axes if i != width - 1], []
    return axes[0] if axes else None, numbers[0] if numbers else None, signals


def _is_an_axis(values: np.ndarray) -> bool:
    """Whether a column rises by one step nearly everywhere, as times do and signals do not."""
    steps = np.diff(values[:1000])
    if not len(steps) or steps.max() <= 0:
        return False
    usual = np.median(steps)
    return bool((steps >= 0).all() or np.mean(np.abs(steps - usual) < usual / 5) > 0.85)


def _period_s(table: Table, column: int) -> float | None:
    for above, below in zip(table.titles, table.titles[1:], strict=False):
        if "Increment" in above[: len(below)]:  # Rigol counts samples, and states their spacing
            stated = below[above.index("Increment")]
            return float(stated) if re.fullmatch(r"[1-9]\.?\d*e-\d+", stated, re.I) else None
    times = table.values[:_PROBED_ROWS, column]
    steps = np.diff(times)
    steps = steps[(steps >= 0) & (steps <= _longest_step(steps))]
    # Oscilloscopes write seconds unless they say otherwise; whole numbers count samples.
    scale = seconds_of(table, column) or (1.0 if (times % 1).any() else None)
    return float(steps.mean() * scale) if scale and steps.any() else None


def _longest_step(steps: np.ndarray) -> float:
    """The most that time may advance between samples that are neighbours."""
    too_coarse_to_tell = not len(steps) or (steps == 0).any()
    return np.inf if too_coarse_to_tell else float(_GAP_STEPS * np.median(steps))


def _rows_after(column: np.ndarray, is_break: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """The rows that are reached by a step for which `is_break` holds."""
    found = [
        np.flatnonzero(is_break(np.diff(column[part.start : part.stop + 1]))) + part.start + 1
        for part in row_slices(len(column), 1)
    ]
    return np.concatenate(found)


def _record_starts(table: Table, axis: int | None, number: int | None) -> np.ndarray:
    """The rows where a new record begins: its number changes, or time steps back or jumps."""
    count = len(table.values)
    if number is not None:
        return _rows_after(table.values[:, number], lambda steps: steps != 0)
    if axis is not None:
        longest = _longest_step(np.diff(table.values[:_PROBED_ROWS, axis]))
        if longest < 0:
            raise PulsegateError("its times run backwards: sort the rows by rising time")
        return _rows_after(table.values[:, axis], lambda steps: (steps < 0) | (steps > longest))
    starts = table.breaks
    if table.restarts:
        return starts
    # With nothing else to go by, blank lines and comments part records only at even intervals.
    even = len(starts) and starts[0] >= LEAST_RECORD_SAMPLES and _are_even(starts, count)
    return starts if even and (len(starts) > 1 or 2 * starts[0] == count) else starts[:0]


def _are_even(starts: np.ndarray, count: int) -> bool:
    return bool((np.diff(starts) == starts[0]).all() and count - starts[-1] <= starts[0])


def _cut(samples: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
    if not len(starts):
        return samples, ()
    count, extra = divmod(len(samples), int(starts[0]))
    if not _are_even(starts, len(samples)) or (count == 1 and extra):
        raise PulsegateError(
            f"its samples break off after row {starts[0]} of the numbers, and the pieces differ in "
            "length: it is neither one stream nor records of one length"
        )
    records = samples[: len(samples) - extra].reshape(count, -1)
    return records, (cut_off_note(count),) if extra else ()
