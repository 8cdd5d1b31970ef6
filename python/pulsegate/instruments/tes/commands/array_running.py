"""`run` on an array's continuous stream: trigger, tag and measure every channel."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from pulsegate.designs import Design
from pulsegate.errors import PulsegateError
from pulsegate.files.inputs import Source
from pulsegate.files.output import atomic_file, beside
from pulsegate.files.recordings import Recording
from pulsegate.files.results import Columns, result_table

from ..channels import channel_designs
from ..config import Config
from ..firmware.tagging import ParallelArray, Tags
from ..settings import Settings
from ..signals.records import CHUNK_SAMPLES
from ..signals.streams import as_frames
from .results import DECIMALS, Totals, off_model, off_records, result_columns, warn_of_misfit
from .running import is_off

COUNTERS = ("records", "missed", "live_frames")
_FRAMES_UNREAD = 1 << 31  # the counters have 32 bits


def array_columns(tags: Tags, numbers: np.ndarray, period_s: float | None) -> Columns:
    """`numbers` gives the N of chanN for each place in a frame."""
    times_s = tags["frame"] * period_s if period_s else None
    columns = result_columns(tags, tags["record"], times_s)
    return {**columns, "channel": numbers[tags["channel"]], "frame": tags["frame"]}


def run_array(
    design: Design[Config], data: Recording, out: Path | None, **options: Any
) -> dict[str, object]:
    """Write a row for each record, or an OFF file for each channel; and NAME.channels.csv."""
    if stray := options.keys() - {"jobs", "format"}:
        raise PulsegateError(
            f"--{min(stray).replace('_', '-')} does not apply to an array's stream"
        )
    stream, settings = as_frames(design, data), Settings.of(design)
    period_s = stream.sample_period_s or settings.learned.sample_period_s
    core = ParallelArray(design, options.get("jobs"))
    channels = len(core.numbers)
    tagged = (
        (rows.stop, core.tag(stream.codes(rows, signed=settings.digitizer.signed)))
        for rows in stream.slices(max(4 * CHUNK_SAMPLES // channels, 1))
    )

    def counters() -> list[list[int]]:
        each = map(core.counters, range(channels))
        return [[counted[f"channel_{name}"] for name in COUNTERS] for counted in each]

    return record_array(design, [data.path], period_s, tagged, counters, out, options.get("format"))


def record_array(
    design: Design[Config],
    inputs: Sequence[Source],
    period_s: float | None,
    tagged: Iterable[tuple[int, Tags]],
    counters: Callable[[], list[list[int]] | None],
    out: Path | None,
    format: str | None = None,
) -> dict[str, object]:
    """`tagged` gives the frames so far with their new results.

    `counters` gives each channel's COUNTERS, or None once a board is out of reach. Live times and
    missed triggers are then left out.
    """
    summary: dict[str, object] = {}
    writer = _off_writer if is_off(out, format) else _table_writer
    numbers, totals = np.array(list(channel_designs(design))), Totals(Settings.of(design))
    channels, frames, read_at = len(numbers), 0, 0
    counts = np.zeros((channels, len(COUNTERS)), np.int64)
    judged, good = np.zeros(channels, int), np.zeros(channels, int)

    def channel_columns() -> Columns:
        columns = {"channel": numbers, "records": judged, "good": good}
        if now := counters():
            started, missed, live = (counts + (now - counts) % 2**32).T
            columns |= {"missed": missed, "unfinished": started - judged, "live_frames": live}
            columns |= {"live_time_s": live * period_s} if period_s else {}
        return columns

    with (
        writer(design, inputs, out, period_s, summary) as write,
        result_table(beside(out, ".channels.csv"), inputs, so_far=channel_columns) as table,
    ):
        for frames, tags in tagged:
            write(tags)
            totals.add(tags)
            judged += np.bincount(tags["channel"], minlength=channels)
            good += np.bincount(tags["channel"][tags.good], minlength=channels)
            if frames - read_at >= _FRAMES_UNREAD and (now := counters()):
                counts, read_at = counts + (now - counts) % 2**32, frames
        table.add(columns := channel_columns())
    figures = {}
    if "missed" in columns:
        live_fraction = float(columns["live_frames"].mean() / frames)
        figures = {"missed": int(columns["missed"].sum()), "live_fraction": live_fraction}
    if out is None:
        summary["channel_columns"] = table.summary["columns"]
    data = inputs[0] if inputs else "the ADC"
    if not totals.fits():
        warn_of_misfit(data, design, "train it on a folder of its channels' records")
    return {"channels": channels, "frames": frames, **totals.summary(data), **figures, **summary}


@contextmanager
def _table_writer(
    design: Design[Config],
    inputs: Sequence[Source],
    out: Path | None,
    period_s: float | None,
    summary: dict[str, object],
) -> Iterator[Callable[[Tags], None]]:
    numbers = np.array(list(channel_designs(design)))
    with result_table(out, inputs, DECIMALS | {"timestamp_s": 9}) as table:
        yield lambda tags: table.add(array_columns(tags, numbers, period_s))
    summary |= table.summary


@contextmanager
def _off_writer(
    design: Design[Config],
    inputs: Sequence[Source],
    out: Path | None,
    period_s: float | None,
    summary: dict[str, object],
) -> Iterator[Callable[[Tags], None]]:
    """NAME.off stands for NAME_chanN.off. Times count from the stream's first frame."""
    assert out is not None
    models = [off_model(own, period_s, number) for number, own in channel_designs(design).items()]

    def write(tags: Tags) -> None:
        for place in np.unique(tags["channel"]):
            own, model = tags.only(tags["channel"] == place), models[place]
            posix_ns = np.rint(own["frame"] * model.frame_period_s * 1e9).astype(np.int64)
            with files[place].open("ab") as file:  # more channels than a process may hold open
                file.write(off_records(model, own, own["frame"], posix_ns))

    with ExitStack() as stack:
        names = [out.with_stem(f"{out.stem}_chan{model.channel}") for model in models]
        files = [stack.enter_context(atomic_file(name, inputs=inputs)) for name in names]
        for file, model in zip(files, models, strict=True):
            file.write_bytes(model.header())
        yield write
    summary["files"] = str(out.with_stem(f"{out.stem}_chanN"))
