"""Text with a record on each line, as CoMPASS, NumPy and pandas save it."""

import re
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np

from pulsegate.errors import PulsegateError
from pulsegate.files.tables import Table, rises_evenly
from pulsegate.files.units import size_in

from .channels import choose_board_rows
from .reading import cut_off_note, ends_mid_number, narrowed, take_rows
from .recording import Recording
from .text_headings import LEAST_RECORD_SAMPLES, RECORD, time_unit, unnamed_index


def read_compass(path: Path, table: Table, channel: str | None) -> Recording:
    """CoMPASS names the first sample's column; the rest run on past the headings."""
    first = table.named("samples$")
    if not first:
        raise PulsegateError("this CoMPASS list was saved without waveforms")
    recording = read_rows(path, table, slice(first[0], None), channel)
    return replace(recording, format="CoMPASS CSV")


def sample_columns(table: Table) -> slice | None:
    """Where each line is a record, the columns of its samples."""
    stems = [name and re.sub(r"[-+.\d]+", "", name).strip(" _").lower() for name in table.names]
    runs = [[i for i, _ in run] for _, run in groupby(enumerate(stems), key=lambda item: item[1])]
    run = max(runs, key=len)
    stem, first = stems[run[0]], table.values[:, run[0]]
    if len(run) < LEAST_RECORD_SAMPLES or re.match(f"ch|{RECORD}", stem):
        return None
    if not any(table.names) and len(first) > 2 and rises_evenly(first):
        if (np.diff(first) != 1).any():
            return None  # times, with a column for each channel
        run = run[1:]  # the records' numbers
    elif run[0] in unnamed_index(table):
        run = run[1:]
    return slice(run[0], run[-1] + 1)


def read_rows(path: Path, table: Table, columns: slice, channel: str | None) -> Recording:
    places = np.array(table.columns[columns])
    if len(holes := places[:-1][np.diff(places) > 1]):
        raise PulsegateError(f"column {holes[0] + 2} is among the samples, and holds no numbers")
    if not table.ended and len(table.values) > 1 and ends_mid_number(table.values[-1, columns]):
        note = cut_off_note(len(table.values) - 1)
        table = replace(table, values=table.values[:-1], notes=(*table.notes, note))
    name, rows = _channel_rows(table, channel)
    times_s = None
    for i in table.named("time"):
        scale = 1e-12 if table.names[i].lower() == "timetag" else size_in(time_unit(table, i), "s")
        times_s = table.values[rows, i] * scale if scale else times_s
    return Recording(
        path,
        "text",
        narrowed(take_rows(table.values[:, columns], rows)),
        channel=name,
        notes=table.notes,
        read_timestamps_s=None if times_s is None else times_s.__getitem__,
    )


def _channel_rows(table: Table, channel: str | None) -> tuple[str, np.ndarray]:
    boards, channels = (
        table.values[:, found[0]] if found else np.zeros(len(table.values))
        for found in (table.named("board$"), table.named("(?:channel|chan|ch)$"))
    )
    return choose_board_rows(np.clip(boards, 0, 0xFFFF), np.clip(channels, 0, 0xFFFF), channel)
