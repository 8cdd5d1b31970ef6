"""`acquire`: the spectrometer on a board, with the files that `run` writes."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pulsegate.boards import Acquisition
from pulsegate.boards.catalogue import ADC_BITS
from pulsegate.designs import Design
from pulsegate.designs.store import QUANTIZED_FILE
from pulsegate.errors import PulsegateError
from pulsegate.files.inputs import Source
from pulsegate.files.spectra import flagged_file
from pulsegate.firmware.packets import decode

from ..config import Config
from ..firmware.core import build_core
from ..firmware.emulation import rate_code
from ..firmware.frames import Frame, frames_in
from ..firmware.lanes import as_beats, lanes_of
from ..signals.streams import SampleStream, open_stream
from ..signals.tuning import tuning_of
from .listing import Listing, event_table, require_list_mode
from .running import NETWORK, checked_method, record

_DROPPED = "the link was too slow for the result"
_CHUNK_SAMPLES = 1 << 18
_log = logging.getLogger(__name__)


def acquire(
    design: Design[Config],
    replay: Source | None,
    out: Path | None,
    link: Mapping[str, Any],
    *,
    channel: str | None = None,
    known_rate: float | None = None,
    frame_samples: int | None = None,
    summed: bool = False,
    events: Path | None = None,
    force: bool = False,
) -> dict[str, object]:
    config, inputs = design.config, [] if replay is None else [replay]
    length = frame_samples or config.frame_samples
    method, settings = (
        checked_method(config, None, known_rate),
        _settings(design, length, known_rate),
    )
    table_of_events = event_table(config, events, out, inputs, kept=False)
    stream = None if replay is None else open_stream(design, replay, channel, force)
    if stream is None and config.adc.bits != ADC_BITS:
        raise PulsegateError(
            f"{design.name} is for a {config.adc.bits}-bit ADC, and would miss clipping here: "
            f"set adc.bits to {ADC_BITS}, or use --replay"
        )
    name = stream.name if stream else link["port"]
    period_s = stream.sample_period_s if stream else config.sample_period_s
    core = build_core(design)
    lanes, tuning = lanes_of(core), None if config.filters else tuning_of(design)
    if events:
        require_list_mode(core)
    with (
        Acquisition(core, outputs=["results", *["events"] * bool(events)], **link) as board,
        board.saving(),
        table_of_events as table,
    ):
        board.driver.set(**settings)
        if stream is None:
            run = board.sample(period_s, signed=config.adc.signed, item=length)
        else:
            run = board.replay(_chunks(stream, length, lanes), stream.samples // lanes)

        listing = Listing(config, period_s, table)

        def numbered() -> Iterator[tuple[int, Frame]]:
            for beats in run:
                packets = decode(core.stream("results"), beats["results"])
                frames = frames_in(config, tuning, packets)
                listing.add(beats, lanes * board.samples, frames)
                yield from zip(packets["frame"].tolist(), frames, strict=True)

        shown = _shown(_with_gaps(numbered()), board, config, force)
        options = {"summed": summed, "force": force, "keep_flagged": True}
        summary = record(design, shown, out, name, period_s, inputs, **options)
    summary |= {"method": method, **listing.summary(name)}
    summary |= {"overridden_misfit": stream.misfit} if stream and stream.misfit else {}
    summary |= board.summary
    if out and flagged_file(out).exists():
        summary["flagged_file"] = str(flagged_file(out))
    if summary["left_out_frames"] == summary["frames"]:
        place = summary.get("flagged_file", "`flagged_columns`")
        _log.error("the core flagged every frame, so the only spectrum is in %s", place)
        summary["passed"] = False
    return summary


def _settings(design: Design[Config], length: int, known_rate: float | None) -> dict[str, int]:
    """The registers to write, once the options are known to suit the design."""
    config = design.config
    framed = replace(design, config=config.with_frame(length))
    if not config.filters or config.filters.method == NETWORK:
        framed.trained_file(QUANTIZED_FILE)  # refuses too long a frame
    if length % config.samples_per_beat:
        raise PulsegateError(f"a frame is whole beats, of {config.samples_per_beat} samples")
    return {"frame_samples": length} | (
        {} if config.filters else {"known_rate": rate_code(known_rate)}
    )


def _chunks(stream: SampleStream, frame_samples: int, lanes: int) -> Iterator[dict[str, Any]]:
    """As in `run`, what is left after the whole frames makes a short one."""
    whole = stream.samples - stream.samples % frame_samples
    rest = (stream.samples - whole) // lanes * lanes

    def between(first: int, end: int) -> Iterator[dict[str, Any]]:
        for start in range(first, end, _CHUNK_SAMPLES):
            codes = stream.codes(slice(start, min(start + _CHUNK_SAMPLES, end)))
            yield {"samples": as_beats(codes, lanes)}

    yield from between(0, whole)
    if rest:
        yield {"frame_samples": rest}
        yield from between(whole, whole + rest)


def _with_gaps(numbered: Iterable[tuple[int, Frame]]) -> Iterator[Frame]:
    """A dropped frame keeps its number and its real time, and has no counts and no live time."""
    expected = 0
    for number, frame in numbered:
        for _ in range((number - expected) % 2**32):
            nothing = np.zeros_like(frame.counts)
            columns = dict.fromkeys(frame.columns, 0)
            gap = Frame(nothing, nothing, frame.samples, 0, 0.0, flags=(_DROPPED,), columns=columns)
            yield replace(gap, sharpened=None if frame.sharpened is None else nothing)
        expected = number + 1
        yield frame


def _shown(
    frames: Iterable[Frame], board: Acquisition, config: Config, force: bool
) -> Iterator[Frame]:
    total, edges = np.zeros(1), config.edges_kev
    flagged: Counter[str] = Counter()
    for frame in frames:
        flagged.update(flag for flag in frame.flags if flag != _DROPPED)
        board.show_flags(flagged)
        if force or not frame.flags:
            total = total + frame.counts
            axis = (0, len(total), "channels") if edges is None else (edges[0], edges[-1], "keV")
            board.show_spectrum(total, *axis)
        yield frame
