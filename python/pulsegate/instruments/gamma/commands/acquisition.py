"""`acquire`: the spectrometer on a board, with the files that `run` writes."""

import logging
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pulsegate.boards import Acquisition
from pulsegate.boards.acquisition import Packets
from pulsegate.boards.catalogue import ADC_BITS
from pulsegate.designs import Design
from pulsegate.designs.store import QUANTIZED_FILE
from pulsegate.errors import PulsegateError
from pulsegate.files.inputs import Source
from pulsegate.files.spectra import flagged_file
from pulsegate.firmware.core import Core
from pulsegate.firmware.packets import decode

from ..config import MAX_FRAME_SAMPLES, Config
from ..firmware import filter_core
from ..firmware.core import build_core
from ..firmware.emulation import rate_code
from ..firmware.filter_emulation import as_beats
from ..firmware.frames import Frame, frames_in
from ..signals.streams import SampleStream, open_stream
from ..signals.tuning import tuning_of
from . import filter_running
from .running import record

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
    settings = _settings(design, length, known_rate, events)
    stream = None if replay is None else open_stream(design, replay, channel, force)
    if stream is None and config.adc.bits != ADC_BITS:
        raise PulsegateError(
            f"{design.name} is for a {config.adc.bits}-bit ADC, and would miss clipping here: "
            f"set adc.bits to {ADC_BITS}, or use --replay"
        )
    name = stream.name if stream else link["port"]
    period_s = stream.sample_period_s if stream else config.sample_period_s
    core = (filter_core.build_core if config.filters else build_core)(design)
    lanes, numbers = core.stream("samples").word.bits // 16, deque[int]()
    with (
        Acquisition(core, outputs=["results", *["events"] * bool(events)], **link) as board,
        board.saving(),
        filter_running.event_table(events, out, inputs) if events else nullcontext() as table,
    ):
        board.driver.set(**settings)
        if stream is None:
            run = board.sample(period_s, signed=config.adc.signed, item=length)
        else:
            run = board.replay(_chunks(stream, length, lanes), stream.samples // lanes)

        def pieces() -> Iterator[tuple[int, Packets]]:
            for beats in run:
                numbers.extend(decode(core.stream("results"), beats["results"])["frame"].tolist())
                yield lanes * board.samples, beats

        totals: Counter[str] = Counter()
        if config.filters:
            frames = filter_running.listed_frames(config, core, pieces(), period_s, table, totals)
        else:
            frames = _view_frames(design, core, pieces())
        numbered = ((numbers.popleft(), frame) for frame in frames)
        shown = _shown(_with_gaps(numbered), board, config, force)
        options = {"summed": summed, "force": force, "keep_flagged": True}
        summary = record(design, shown, out, name, period_s, inputs, **options)
    if config.filters:
        summary |= {"method": config.filters.method}
        summary |= filter_running.concluded(config, totals, name)
    summary |= {"overridden_misfit": stream.misfit} if stream and stream.misfit else {}
    summary |= board.summary
    if out and flagged_file(out).exists():
        summary["flagged_file"] = str(flagged_file(out))
    if summary["left_out_frames"] == summary["frames"]:
        place = summary.get("flagged_file", "`flagged_columns`")
        _log.error("the core flagged every frame, so the only spectrum is in %s", place)
        summary["passed"] = False
    return summary


def _settings(
    design: Design[Config], length: int, known_rate: float | None, events: Path | None
) -> dict[str, int]:
    """The registers to write, once the options are known to suit the design."""
    config = design.config
    framed = replace(design, config=config.model_copy(update={"frame_samples": length}))
    framed.trained_file(QUANTIZED_FILE)  # refuses too long a frame
    if length % config.samples_per_beat or length > MAX_FRAME_SAMPLES:
        raise PulsegateError(
            f"a frame has up to {MAX_FRAME_SAMPLES:,} samples, {config.samples_per_beat} to a beat"
        )
    if config.filters:
        filter_running.refuse_known_rate(known_rate)
        return {"frame_samples": length}
    if events:
        raise PulsegateError(f"--events needs a design with filters, and {design.name} has views")
    return {"frame_samples": length, "known_rate": rate_code(known_rate)}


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


def _view_frames(
    design: Design[Config], core: Core, pieces: Iterable[tuple[int, Packets]]
) -> Iterator[Frame]:
    tuning, port = tuning_of(design), core.stream("results")
    for _, beats in pieces:
        yield from frames_in(design.config, tuning, decode(port, beats["results"]))


def _with_gaps(numbered: Iterable[tuple[int, Frame]]) -> Iterator[Frame]:
    """A dropped frame keeps its number and its real time, and has no counts and no live time."""
    expected = 0
    for number, frame in numbered:
        for _ in range((number - expected) % 2**32):
            nothing = np.zeros_like(frame.counts)
            columns = dict.fromkeys(frame.columns, 0)
            yield Frame(nothing, nothing, frame.samples, 0, 0.0, flags=(_DROPPED,), columns=columns)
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
