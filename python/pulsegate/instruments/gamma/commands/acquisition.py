"""`acquire`: the spectrometer on a board, with the files that `run` writes."""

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
from pulsegate.firmware.packets import decode

from ..config import Config
from ..firmware.core import build_core
from ..firmware.emulation import rate_code
from ..firmware.frames import Frame, frames_in
from ..signals.streams import SampleStream, open_stream
from ..signals.tuning import tuning_of
from .running import record

_DROPPED = "the link was too slow for the result"
_CHUNK_SAMPLES = 1 << 18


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
    force: bool = False,
) -> dict[str, object]:
    config, rate, tuning = design.config, rate_code(known_rate), tuning_of(design)
    stream = None if replay is None else open_stream(design, replay, channel, force)
    if stream is None and config.adc.bits != ADC_BITS:
        raise PulsegateError(
            f"{design.name} is for a {config.adc.bits}-bit ADC, and would miss clipping here: "
            f"set adc.bits to {ADC_BITS}, or use --replay"
        )
    length = frame_samples or config.frame_samples
    framed = replace(design, config=config.model_copy(update={"frame_samples": length}))
    framed.trained_file(QUANTIZED_FILE)  # refuses too long a frame
    core = build_core(design)
    with Acquisition(core, outputs=["results"], **link) as board:
        board.driver.set(known_rate=rate, frame_samples=length)
        if stream is None:
            run = board.sample(config.sample_period_s, signed=config.adc.signed, item=length)
        else:
            run = board.replay(_pieces(stream, length), stream.samples)

        def numbered() -> Iterator[tuple[int, Frame]]:
            for beats in run:
                packets = decode(core.stream("results"), beats["results"])
                yield from zip(packets["frame"], frames_in(config, tuning, packets), strict=True)

        frames = _shown(_with_gaps(numbered()), board, config, force)
        name = stream.name if stream else link["port"]
        period_s = stream.sample_period_s if stream else config.sample_period_s
        inputs = [] if replay is None else [replay]
        summary = record(design, frames, out, name, period_s, inputs, summed=summed, force=force)
    misfit = {"overridden_misfit": stream.misfit} if stream and stream.misfit else {}
    return {**summary, **misfit, **board.summary}


def _pieces(stream: SampleStream, frame_samples: int) -> Iterator[dict[str, Any]]:
    """As in `run`, what is left after the whole frames makes a short one."""
    rest = stream.samples % frame_samples
    whole = stream.samples - rest

    def between(first: int, end: int) -> Iterator[dict[str, Any]]:
        for start in range(first, end, _CHUNK_SAMPLES):
            yield {"samples": stream.codes(slice(start, min(start + _CHUNK_SAMPLES, end)))}

    yield from between(0, whole)
    if rest:
        yield {"frame_samples": rest}
        yield from between(whole, stream.samples)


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
    for frame in frames:
        if force or not frame.flags:
            total = total + frame.counts
            axis = (0, len(total), "channels") if edges is None else (edges[0], edges[-1], "keV")
            board.show_spectrum(total, *axis)
        yield frame
