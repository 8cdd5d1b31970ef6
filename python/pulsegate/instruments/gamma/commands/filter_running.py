"""`run` for a design with filters: a stream's spectra and events, or those of triggered records."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np

from pulsegate.designs import Design
from pulsegate.errors import PulsegateError
from pulsegate.files.inputs import Source
from pulsegate.files.recordings import Recording, open_recording
from pulsegate.files.results import Columns, ResultTable, result_table
from pulsegate.files.spectra import Spectrum, spectra_columns, write_spectra
from pulsegate.firmware.core import Core
from pulsegate.parallel import in_order

from .. import filter_settings as fixed
from ..config import Config
from ..filter_reference import Events
from ..firmware.filter_emulation import Beats, Processor, events_in, record_settings
from ..firmware.filter_frames import frames_in
from ..firmware.frames import Frame
from ..signals.readout_misfit import check_rails
from ..signals.streams import adc_codes, open_stream
from .running import record

_DECIMALS = {"time_s": 12, "channel": 3, "energy_kev": 4}
_BATCH_RECORDS = 1024

log = logging.getLogger(__name__)


def run(
    design: Design[Config],
    file: Source,
    out: Path | None,
    *,
    channel: str | None = None,
    jobs: int | None = None,
    method: str | None = None,
    known_rate: float | None = None,
    frame_samples: int | None = None,
    summed: bool = False,
    force: bool = False,
    events: Path | None = None,
) -> dict[str, object]:
    """Write the spectra to `out`, and the list of events to `events`. Frames go in order."""
    config = design.config
    method = checked_method(config, method, known_rate)
    recording = open_recording(file, channel=channel)
    with event_table(events, out, [file]) if events or not out else nullcontext() as table:
        if recording.triggered and len(recording.samples) > 1:
            summary = _run_records(config, recording, file, out, table)
        else:
            length = config.frame_samples if frame_samples is None else frame_samples
            framed = replace(design, config=config.model_copy(update={"frame_samples": length}))
            stream, processor = open_stream(design, file, channel, force), Processor.whole(framed)
            totals: Counter[str] = Counter()
            codes = stream.map_frames(
                lambda codes: check_rails(codes, config, stream.name), length, 1
            )
            period, options = stream.sample_period_s, {"summed": summed, "force": force}
            pieces = _emulated(processor, codes, method)
            frames = listed_frames(config, processor.core, pieces, period, table, totals)
            summary = record(design, frames, out, stream.name, period, [file], **options)
            summary |= {"method": method, **concluded(config, totals, stream.name)}
            summary |= {"overridden_misfit": stream.misfit} if stream.misfit else {}
        return summary | (
            {"event_columns": table.summary["columns"]} if table and not events else {}
        )


def checked_method(config: Config, method: str | None, known_rate: float | None) -> str:
    method = method or fixed.filters_of(config).method
    if method not in fixed.METHODS:
        choices = ", ".join(fixed.METHODS)
        raise PulsegateError(f"no method {method} in a design with filters: choose from {choices}")
    refuse_known_rate(known_rate)
    return method


def event_table(
    events: Path | None, out: Path | None, inputs: Sequence[Source]
) -> AbstractContextManager[ResultTable]:
    taken = (out.resolve(), out.resolve().with_suffix(".frames.csv")) if out else ()
    if events and events.resolve() in taken:
        raise PulsegateError(f"{events}: --events needs a file of its own")
    return result_table(events, inputs, _DECIMALS)


def refuse_known_rate(known_rate: float | None) -> None:
    if known_rate is not None:
        raise PulsegateError(
            "a design with filters measures its live time, and takes no known rate"
        )


def _emulated(
    processor: Processor, stream: Iterator[np.ndarray], method: str
) -> Iterator[tuple[int, Beats]]:
    """On a thread of its own, so that the frames before are written meanwhile."""
    feed, end = processor.start(corrected=int(method == "network")), 0
    whole = (codes for codes in stream if len(codes) >= processor.lanes)
    for samples, beats in in_order(lambda codes: (len(codes), feed(codes)), whole, jobs=1):
        end += samples
        yield end, beats


def listed_frames(
    config: Config,
    core: Core,
    pieces: Iterable[tuple[int, Beats]],
    sample_period_s: float,
    table: ResultTable | None,
    totals: Counter[str],
) -> Iterator[Frame]:
    """The frames in `pieces`: the samples so far, with the ports' new beats. Lists the events."""
    for end, beats in pieces:
        if "events" in beats:
            totals["events"] += len(beats["events"])
        if table:
            found = events_in(beats["events"], end)
            table.add({"time_s": found.time * sample_period_s, **_columns(config, found)})
        for frame in frames_in(config, core, beats["results"]):
            totals.update({n: frame.columns[n] for n in ("resets", "line_inside", "line_beside")})
            yield frame


def _columns(config: Config, events: Events) -> Columns:
    columns = {"sample": events.time, "channel": events.channel}
    if config.kev_per_bin is not None:
        columns["energy_kev"] = config.kev_offset + config.kev_per_bin * events.channel
    return columns | {"flags": events.reasons}


def concluded(config: Config, totals: Counter[str], name: str) -> dict[str, int]:
    """What the summary gains, with a warning if the held line is missing."""
    inside, beside = totals["line_inside"], totals["line_beside"]
    if fixed.filters_of(config).held_line and inside - beside < 3 * np.sqrt(inside + beside + 1):
        log.warning(
            f"{name}: the line on which the gain is held is not there, so the gain is not held: "
            f"its window has {inside:,} pulses, and as wide a one around it {beside:,}"
        )
    return {key: totals[key] for key in ("events", "resets") if key in totals}


def _run_records(
    config: Config, recording: Recording, file: Source, out: Path | None, table: ResultTable | None
) -> dict[str, object]:
    """Each record starts from a reset. The time between them is not known, so there is no rate."""
    processor, counts = Processor.front_end(config), np.zeros(config.channels)
    totals = Counter(records=len(recording.samples), events=0, records_without_event=0)
    for rows in recording.slices(_BATCH_RECORDS):
        parts = []
        for number, codes in enumerate(adc_codes(recording, rows, config.adc), rows.start):
            beats = processor.start((), hold_gain=0, **record_settings(codes))(codes)["events"]
            found = events_in(beats, len(codes))
            parts.append({"record": np.full(len(beats), number), **_columns(config, found)})
            totals.update(events=len(beats), records_without_event=not len(beats))
        columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        lone = columns["channel"][columns["flags"] == 0]
        counts += np.histogram(lone, config.channels, (0, config.channels))[0]
        if table:
            table.add(columns)
    if not totals["events"]:
        filters = fixed.filters_of(config)
        raise PulsegateError(
            f"{recording.path}: no record holds a {config.adc.polarity} pulse with the "
            f"{filters.mean_samples} samples after it that the design's filters take"
        )
    log.warning(
        f"{recording.path}: triggered records have no live time, so the spectrum is a plain count "
        "of their lone pulses, with times of 0"
    )
    spectra = [Spectrum(counts, config.edges_kev, 0.0, 0.0, columns=dict(totals), variance=counts)]
    if out is not None:
        write_spectra(out, spectra, summed=True, inputs=[file])
    return {**totals, "counts": round(counts.sum()), **({} if out else spectra_columns(spectra))}
