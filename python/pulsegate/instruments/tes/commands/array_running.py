"""`run` on an array's continuous stream: trigger, tag and measure every channel."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pulsegate.designs import Design
from pulsegate.errors import PulsegateError
from pulsegate.files import off
from pulsegate.files.inputs import Source
from pulsegate.files.output import beside
from pulsegate.files.recordings import Recording
from pulsegate.files.results import Columns, result_table
from pulsegate.parallel import in_order

from ..channels import channel_designs, channel_settings
from ..coincidence import in_order_of_time, neighbour_places
from ..config import Config
from ..firmware.tagging import ParallelArray, Tags
from ..settings import Settings
from ..signals.records import CHUNK_SAMPLES
from ..signals.streams import as_frames
from .channel_table import COUNTERS, TABLE_DECIMALS, ChannelTable
from .results import (
    DECIMALS,
    Totals,
    off_model,
    off_records,
    result_columns,
    warn_of_misfit,
    with_energies,
)
from .running import is_off
from .spectra import EnergyHistogram, with_spectrum


def array_columns(tags: Tags, numbers: np.ndarray, period_s: float | None) -> Columns:
    """`numbers` gives the N of chanN for each place in a frame."""
    times_s = tags["frame"] * period_s if period_s else None
    columns = {**result_columns(tags, tags["record"], times_s), "channel": numbers[tags["channel"]]}
    return columns | {name: tags[name] for name in ("frame", "coincident")}


def run_array(
    design: Design[Config], data: Recording, out: Path | None, **options: Any
) -> dict[str, object]:
    """Write a row for each record, or an OFF file for each channel; and NAME.channels.csv."""
    jobs, spectrum = options.pop("jobs", None), options.pop("spectrum", None)
    if stray := options.keys() - {"format", "neighbours"}:
        raise PulsegateError(
            f"--{min(stray).replace('_', '-')} does not apply to an array's stream"
        )
    stream, settings = as_frames(design, data), Settings.of(design)
    period_s = stream.sample_period_s or settings.learned.sample_period_s
    core = ParallelArray(design, jobs)
    channels = len(core.numbers)
    tagged = in_order(  # one thread, so the core runs on while the last results are written
        lambda rows: (rows.stop, core.tag(stream.codes(rows, signed=settings.digitizer.signed))),
        stream.slices(max(4 * CHUNK_SAMPLES // channels, 1)),
        jobs=1,
    )

    def counters() -> list[list[int]]:
        each = map(core.counters, range(channels))
        return [[counted[f"channel_{name}"] for name in COUNTERS] for counted in each]

    recorded = partial(
        record_array, design, [data.path], period_s, tagged, counters, out, **options
    )
    if spectrum is None:
        return recorded()
    histogram = EnergyHistogram.suiting(
        [own.learned.calibration for own in channel_settings(design)], design.name
    )
    others = out, beside(out, ".channels.csv")
    return with_spectrum(
        spectrum, histogram, [data.path], others, partial(recorded, histogram=histogram)
    )


def record_array(
    design: Design[Config],
    inputs: Sequence[Source],
    period_s: float | None,
    tagged: Iterable[tuple[int, Tags]],
    counters: Callable[[], list[list[int]] | None],
    out: Path | None,
    format: str | None = None,
    neighbours: Path | None = None,
    histogram: EnergyHistogram | None = None,
) -> dict[str, object]:
    """`tagged` gives the frames so far with their new results.

    `counters` gives each channel's COUNTERS, or None once a board is out of reach. Live times and
    missed triggers are then left out.
    """
    summary: dict[str, object] = {}
    writer = _off_writer if is_off(out, format) else _table_writer
    data, totals = inputs[0] if inputs else "the ADC", Totals(Settings.of(design))
    designs, channels = channel_designs(design), ChannelTable(design, period_s, counters)
    windows = np.array([
        max(rise // 4, 2) if (asked := own.config.trigger.coincidence_samples) is None else asked
        for own, rise in zip(designs.values(), channels.rises, strict=True)
    ])  # fmt: skip
    places = neighbour_places(channels.numbers, neighbours)
    ordered = in_order_of_time(
        channels.following(tagged), places, windows, totals.settings.record_samples
    )
    with (
        writer(design, inputs, out, period_s, summary) as write,
        result_table(
            beside(out, ".channels.csv"), inputs, TABLE_DECIMALS, channels.columns
        ) as table,
    ):
        for tags in with_energies(ordered, channels.calibrations, data):
            write(tags)
            totals.add(tags)
            channels.counts.add(tags)
            if histogram:
                histogram.add(tags["energy_ev"][tags.good])
        table.add(columns := channels.columns())
    if out is None:
        summary["channel_columns"] = table.summary["columns"]
    if not totals.fits():
        warn_of_misfit(data, design, "train it on a folder of its channels' records")
    sizes = {"channels": len(designs), "frames": channels.frames}
    return {**sizes, **totals.summary(data), **channels.summary(columns, data), **summary}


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
        tags = tags.only(np.argsort(tags["channel"], kind="stable"))
        borders = np.searchsorted(tags["channel"], np.arange(len(models) + 1))
        for place in np.flatnonzero(np.diff(borders)).tolist():
            own, model = tags.only(slice(*borders[place : place + 2])), models[place]
            posix_ns = np.rint(own["frame"] * model.frame_period_s * 1e9).astype(np.int64)
            add(place, off_records(model, own, own["frame"], posix_ns))

    with off.channel_files(out, models, inputs) as add:
        yield write
    summary["files"] = str(out.with_stem(f"{out.stem}_chanN"))
