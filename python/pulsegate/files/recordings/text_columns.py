"""Text with a sample on each line, as oscilloscopes save it: a stream, or record after record."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from pulsegate.errors import PulsegateError
from pulsegate.files.tables import Table
from pulsegate.files.units import seconds_in, size_in

from .channels import choose_channel
from .reading import cut_off_note, narrowed
from .recording import Recording, row_slices
from .text_headings import (
    COUNTER,
    LEAST_RECORD_SAMPLES,
    RECORD,
    RECORD_NUMBER,
    TIME,
    time_unit,
    unnamed_index,
)

_PROBED_ROWS = 50_000
_FEW_COLUMNS = 4
_SIGNAL = r"ch|c\d|adc|volt|signal|ampl|(?:pulse|record|event|trace)\W*\d"
_GAP_STEPS = 2.5  # times printed with few digits jitter by up to a step


def read_columns(
    path: Path, table: Table, channel: str | None, stated_s: float | None
) -> Recording:
    axis, number, signals = _roles(table)
    period_s = stated_s if axis is None else _period_s(table, axis, stated_s)
    if len(signals) > 1 and set(signals) <= set(table.named(RECORD + r"[ _#]*\d")):
        _check_continuity(table, axis, np.empty(0, int))
        samples = narrowed(table.values[:, signals].T)  # a record in each column
        return Recording(
            path, "text", samples, period_s, None, choose_channel(["0"], channel), table.notes
        )
    names = {table.names[i] or str(place): i for place, i in enumerate(signals, 1)}
    if len(names) < len(signals):
        names = {str(place): i for place, i in enumerate(signals, 1)}
    name = choose_channel(list(names), channel)
    starts = _record_starts(table, axis, number)
    samples, notes = _cut(narrowed(table.values[:, names[name]]), starts)
    return Recording(path, "text", samples, period_s, channel=name, notes=table.notes + notes)


def _roles(table: Table) -> tuple[int | None, int | None, list[int]]:
    """The column of times or indices, that of the records' numbers, and those of samples."""
    width = table.values.shape[1]
    numbers = table.named(RECORD_NUMBER)
    likely = table.named("samples?$") if any(table.names) else [0] * (width > 1)
    likely += [i for i in table.named(".")[:_FEW_COLUMNS] if size_in(time_unit(table, i), "s")]
    likely = [i for i in likely if _is_an_axis(table.values[:, i])]
    axes = table.named(TIME) + likely + table.named(COUNTER) + unnamed_index(table)
    if width > 1 and 0 not in numbers + table.named(_SIGNAL) and _is_a_ramp(table.values[:, 0]):
        axes.append(0)  # whatever it is called
    axes.sort(key=lambda i: not size_in(time_unit(table, i), "s"))
    signals = [i for i in range(width) if i not in axes + numbers]
    if not signals and _is_an_axis(table.values[:, -1]):
        raise PulsegateError(f"it has the column `{table.names[-1]}`, but none of samples")
    if not signals:  # such as a column of samples headed `x`
        signals, axes, numbers = [width - 1], [i for i in axes if i != width - 1], []
    return axes[0] if axes else None, numbers[0] if numbers else None, signals


def _is_a_ramp(values: np.ndarray) -> bool:
    steps = np.diff(values[:1000])
    return len(steps) >= 8 and _is_an_axis(values) and _is_exact(steps, 0.2)


def _is_an_axis(values: np.ndarray) -> bool:
    """Whether a column rises by one step nearly everywhere, as times do and signals do not."""
    steps = np.diff(values[:1000])
    if not len(steps) or steps.max() <= 0:
        return False
    usual = np.median(steps)
    return bool((steps >= 0).all() or np.mean(np.abs(steps - usual) < usual / 5) > 0.85)


def _period_s(table: Table, column: int, stated_s: float | None) -> float | None:
    times, unit = table.values[:_PROBED_ROWS, column], time_unit(table, column)
    steps = np.diff(times)
    steps = steps[(steps >= 0) & (steps <= _longest_step(table.values[:, column]))]
    if not steps.any():
        return stated_s
    is_time = column in table.named(TIME) or not table.names[column]
    if unit and (is_time or table.units[column] or table.names[column].endswith((")", "]"))):
        scale = seconds_in(unit)
    else:  # oscilloscopes write seconds unless they say otherwise; whole numbers count samples
        scale = size_in(unit, "s") or (1.0 if is_time and (times % 1).any() else None)
    if not scale:
        return stated_s
    # A stated period has more digits, and shows an unnamed unit. A thinned file may not keep it.
    period_s = float(f"{steps.mean() * scale:.12g}")
    ratios = (1,) if unit else (1, 1e3, 1e6, 1e9, 1e12)
    agrees = stated_s and any(abs(period_s / stated_s / ratio - 1) < 0.01 for ratio in ratios)
    return stated_s if agrees else period_s


def _longest_step(times: np.ndarray) -> float:
    """The most that time may advance between samples that are neighbours."""
    steps = np.r_[np.diff(times[:_PROBED_ROWS]), np.diff(times[-_PROBED_ROWS:])]
    if not len(steps) or (steps == 0).any():  # too few digits to tell
        return np.inf
    return float(np.median(steps)) * (1.5 if _is_exact(steps, 0.05) else _GAP_STEPS)


def _is_exact(steps: np.ndarray, tolerance: float) -> bool:
    """Whether the steps are equal, but for jumps and a few that skip a sample."""
    ratios = steps / (np.median(steps) or np.inf)
    skips = (ratios > 1.5) & (ratios <= _GAP_STEPS)
    equal = np.abs(ratios[(ratios >= 0) & (ratios <= 1.5)] - 1) < tolerance
    return bool(equal.all() and skips.sum() <= max(2, len(steps) / 20))


def _rows_after(column: np.ndarray, is_break: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """The rows that are reached by a step for which `is_break` holds."""
    found = [
        np.flatnonzero(is_break(np.diff(column[part.start : part.stop + 1]))) + part.start + 1
        for part in row_slices(len(column), 1)
    ]
    return np.concatenate(found)


def _record_starts(table: Table, axis: int | None, number: int | None) -> np.ndarray:
    """The rows where a new record begins: its number changes, or time steps back or jumps."""
    count, starts = len(table.values), table.breaks
    if number is not None:
        starts = _rows_after(table.values[:, number], lambda steps: steps != 0)
    elif axis is not None:
        return _check_continuity(table, axis, None)
    elif not table.restarts:
        # With nothing else to go by, blank lines and comments part records only at even intervals.
        even = len(starts) and starts[0] >= LEAST_RECORD_SAMPLES and _are_even(starts, count)
        starts = starts if even and (len(starts) > 1 or 2 * starts[0] == count) else starts[:0]
    return _check_continuity(table, axis, starts)


def _check_continuity(table: Table, axis: int | None, starts: np.ndarray | None) -> np.ndarray:
    """Refuse a lost row or a gap in time within a record. If None, time gives the `starts`."""
    if axis is None:
        assert starts is not None
        table.refuse_lost_rows(None, starts)
        return starts
    times = table.values[:, axis]
    longest = _longest_step(times)
    if longest < 0:
        raise PulsegateError("its times run backwards: sort the rows by rising time")
    jumps = _rows_after(times, lambda steps: (steps < 0) | (steps > longest))
    steps = times[jumps] - times[jumps - 1]
    if starts is None:
        even = len(jumps) and _are_even(jumps, len(times)) and len(times) >= 2 * jumps[0]
        starts = jumps[(steps < 0) | (bool(even) & (steps > 1.5 * longest))]
    table.refuse_lost_rows(axis, starts)
    for row in np.setdiff1d(jumps[steps > 0], starts)[:1]:
        raise PulsegateError(
            f"there is a gap in time, from {times[row - 1]:.9g} to {times[row]:.9g} after row "
            f"{row} of the numbers: it is neither one stream nor records of one length"
        )
    return starts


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
