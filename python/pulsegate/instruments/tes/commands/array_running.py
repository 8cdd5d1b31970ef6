"""`run` on an array's continuous stream: trigger, tag and measure every channel."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from pulsegate.designs import Design
from pulsegate.errors import PulsegateError
from pulsegate.files.output import atomic_file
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

_COUNTERS = ("records", "missed", "live_frames")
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
    summary: dict[str, object] = {}
    writer = _off_writer if is_off(out, options.get("format")) else _table_writer
    with (
        writer(design, stream, out, period_s, summary) as write,
        result_table(out and out.with_suffix(".channels.csv"), [stream.path]) as table,
    ):
        core, totals = ParallelArray(design, options.get("jobs")), Totals()
        channels = len(core.numbers)
        counts = np.zeros((channels, len(_COUNTERS)), np.int64)
        judged, good, read_at = np.zeros(channels, int), np.zeros(channels, int), 0
        for rows in stream.slices(max(4 * CHUNK_SAMPLES // channels, 1)):
            tags = core.tag(stream.codes(rows, signed=settings.digitizer.signed))
            write(tags)
            totals.add(tags)
            judged += np.bincount(tags["channel"], minlength=channels)
            good += np.bincount(tags["channel"][tags.good], minlength=channels)
            if rows.stop - read_at >= _FRAMES_UNREAD or rows.stop == len(stream.samples):
                now = [core.counters(place) for place in range(channels)]
                counts += ([[c[f"channel_{n}"] for n in _COUNTERS] for c in now] - counts) % 2**32
                read_at = rows.stop
        started, missed, live = counts.T
        times = {"live_time_s": live * period_s} if period_s else {}
        own = {"records": judged, "good": good, "missed": missed, "unfinished": started - judged}
        table.add({"channel": core.numbers, **own, "live_frames": live, **times})
    if out is None:
        summary["channel_columns"] = table.summary["columns"]
    if not totals.fits(settings):
        warn_of_misfit(data.path, design, "train it on a folder of its channels' records")
    return {
        "channels": channels,
        "frames": len(stream.samples),
        **totals.summary(),
        "missed": int(missed.sum()),
        "live_fraction": float(live.mean() / len(stream.samples)),
        **summary,
    }


@contextmanager
def _table_writer(
    design: Design[Config],
    stream: Recording,
    out: Path | None,
    period_s: float | None,
    summary: dict[str, object],
) -> Iterator[Callable[[Tags], None]]:
    numbers = np.array(list(channel_designs(design)))
    with result_table(out, [stream.path], DECIMALS | {"timestamp_s": 9}) as table:
        yield lambda tags: table.add(array_columns(tags, numbers, period_s))
    summary |= table.summary


@contextmanager
def _off_writer(
    design: Design[Config],
    stream: Recording,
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
        files = [stack.enter_context(atomic_file(name, inputs=[stream.path])) for name in names]
        for file, model in zip(files, models, strict=True):
            file.write_bytes(model.header())
        yield write
    summary["files"] = str(out.with_stem(f"{out.stem}_chanN"))
