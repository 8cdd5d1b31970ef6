"""`run` on triggered records: tag and measure every record of a file."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np

from pulsegate.designs import Design
from pulsegate.errors import PulsegateError
from pulsegate.files import off
from pulsegate.files.inputs import Source
from pulsegate.files.output import atomic_file
from pulsegate.files.recordings import Recording, copy_records
from pulsegate.files.recordings.ljh import channel_in_name, require_ljh
from pulsegate.files.results import result_table
from pulsegate.parallel import in_order

from ..config import Config
from ..firmware.tagging import FirmwareTagger, Tags
from ..settings import Settings
from ..signals.records import open_for_design, retraining_advice
from .results import (
    DECIMALS,
    Totals,
    off_model,
    off_records,
    result_columns,
    warn_of_misfit,
    with_energies,
)
from .spectra import EnergyHistogram, with_spectrum

Write = Callable[[slice, Tags], None]

_CHUNK_SAMPLES = 1 << 22  # each chunk starts a core and loads its weights
_OTHER_FORMATS = (".ljh", ".npy", ".h5", ".json", ".n42", ".spe")


def is_off(out: Path | None, format: str | None) -> bool:
    """Whether results are OFF and not CSV. A file's name decides, and `format` must agree."""
    suffix = out.suffix.lower() if out else ""
    if suffix in _OTHER_FORMATS:
        raise PulsegateError(
            f"{out}: tags are written as CSV or OFF, so name the file .csv or .off; "
            "--good-records writes LJH"
        )
    if format not in (None, "off" if suffix == off.SUFFIX else "csv"):
        raise PulsegateError("--format is csv or off, and must agree with the name of --out")
    return suffix == off.SUFFIX


def run(
    design: Design[Config],
    file: Source,
    out: Path | None,
    *,
    channel: str | int | None = None,
    jobs: int | None = None,
    good_records: Path | None = None,
    format: str | None = None,
    spectrum: Path | None = None,
) -> dict[str, object]:
    """Write a CSV row or an OFF record for each record."""
    recording = open_for_design(design, file, channel)

    def tagged() -> Iterator[Tags]:
        tagger = FirmwareTagger(design)
        signed, length = tagger.settings.digitizer.signed, tagger.settings.record_samples
        chunks = recording.slices(_CHUNK_SAMPLES // length)
        yield from in_order(
            lambda rows: tagger.tag(recording.codes(rows, signed=signed)), chunks, jobs
        )

    given = design, file, recording, tagged(), out, good_records, format
    if spectrum is None:
        return record(*given)
    histogram = EnergyHistogram.suiting([Settings.of(design).learned.calibration], design.name)
    others = out, good_records
    return with_spectrum(spectrum, histogram, [file], others, lambda: record(*given, histogram))


def record(
    design: Design[Config],
    file: Source,
    recording: Recording,
    tagged: Iterable[Tags],
    out: Path | None,
    good_records: Path | None = None,
    format: str | None = None,
    histogram: EnergyHistogram | None = None,
) -> dict[str, object]:
    """Write the results of a recording's records, which come in order, and sum them up."""
    settings = Settings.of(design)
    if good_records is not None:
        require_ljh(recording)
        if out is not None and good_records.resolve() == out.resolve():
            raise PulsegateError(f"the tags and the good records cannot both go to {out}")
    summary: dict[str, object] = {}
    with (
        _off_writer(design, recording, out)
        if out and is_off(out, format)
        else _table_writer(recording, file, out, summary) as write,
        atomic_file(good_records, inputs=[file]) if good_records else nullcontext() as copy,
    ):
        good, totals, rows = np.zeros(len(recording.samples), bool), Totals(settings), slice(0, 0)
        for tags in with_energies(tagged, [settings.learned.calibration], file):
            rows = slice(rows.stop, rows.stop + len(tags.flags))
            write(rows, tags)
            good[rows] = tags.whole
            if histogram:
                histogram.add(tags["energy_ev"][tags.good])
            totals.add(tags)
        if copy is not None:
            copy_records(recording, good, copy)
    if not totals.fits():
        warn_of_misfit(file, design, retraining_advice(design, file))
    return {**totals.summary(file), "threshold": settings.threshold, **summary}


@contextmanager
def _table_writer(
    recording: Recording, file: Source, out: Path | None, summary: dict[str, object]
) -> Iterator[Write]:
    """With no `out`, the columns are put in the summary."""
    times = recording.read_timestamps_s

    def write(rows: slice, tags: Tags) -> None:
        numbers = np.arange(rows.start, rows.stop)
        table.add(result_columns(tags, numbers, times(rows) if times else None))

    with result_table(out, [file], DECIMALS) as table:
        yield write
    summary |= table.summary


@contextmanager
def _off_writer(design: Design[Config], recording: Recording, out: Path) -> Iterator[Write]:
    named = (channel_in_name(out), recording.channel or "", channel_in_name(recording.path))
    number = next((int(name) for name in named if name and name.isdecimal()), 1)
    model = off_model(design, recording.sample_period_s, number, recording.subframes_per_frame)

    def write(rows: slice, tags: Tags) -> None:
        file.write(off_records(model, tags, *_frames_and_times(recording, rows, model)))
        file.flush()  # a full disk shows before the good records replace earlier ones

    with atomic_file(out, inputs=[recording.path]) as temporary, temporary.open("wb") as file:
        file.write(model.header())
        yield write


def _frames_and_times(
    recording: Recording, rows: slice, model: off.OffModel
) -> tuple[np.ndarray, np.ndarray]:
    """Records without times are taken to follow each other from time 0."""
    if recording.read_counters:
        subframes, posix_us = recording.read_counters(rows)
        return subframes // recording.subframes_per_frame, posix_us * 1000
    if times := recording.read_timestamps_s:
        times_s, first_s = times(rows), times(slice(1))[0]
    else:
        record_s = recording.samples.shape[1] * model.frame_period_s
        times_s, first_s = np.arange(rows.start, rows.stop) * record_s, 0
    frames = np.rint((times_s - first_s) / model.frame_period_s).astype(np.int64)
    return frames, np.rint(times_s * 1e6).astype(np.int64) * 1000
