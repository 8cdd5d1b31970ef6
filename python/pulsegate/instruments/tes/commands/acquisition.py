"""`acquire`: the tagger on a board, with the files that `run` writes."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pulsegate.boards import Acquisition
from pulsegate.boards.catalogue import ADC_BITS
from pulsegate.designs import Design
from pulsegate.errors import PulsegateError
from pulsegate.files.inputs import Source
from pulsegate.files.recordings import Recording
from pulsegate.firmware.core import Core, Word
from pulsegate.firmware.loading import WEIGHTS_FILE, load_file

from ..channels import channel_designs, is_array
from ..config import Config
from ..firmware.core import build_core
from ..firmware.load import channel_load
from ..firmware.tagging import Tags
from ..settings import Settings
from ..signals.records import CHUNK_SAMPLES, open_for_design
from ..signals.streams import as_frames, open_array_data
from .array_running import record_array
from .channel_table import COUNTERS
from .running import record

_BIN_CODES, _BINS = 4, 16384  # of the spectrum that is shown


def acquire(
    design: Design[Config],
    replay: Source | None,
    out: Path | None,
    link: Mapping[str, Any],
    *,
    channel: str | None = None,
    good_records: Path | None = None,
) -> dict[str, object]:
    if is_array(design):
        if channel or good_records:
            raise PulsegateError("--channel and --good-records do not apply to an array's stream")
        return _acquire_array(design, replay, out, link)
    if replay is None:
        raise PulsegateError(
            f"the core of {design.name} takes triggered records, which an ADC does not give: use "
            "--replay, or set array.channels to 1 for a core with a trigger"
        )
    recording, core = open_for_design(design, replay, channel), build_core(design)
    with Acquisition(core, **link) as board, board.saving():
        tagged = _shown(core, board, _replayed(design, board, recording))
        summary = record(design, replay, recording, tagged, out, good_records)
    return summary | board.summary


def _acquire_array(
    design: Design[Config], replay: Source | None, out: Path | None, link: Mapping[str, Any]
) -> dict[str, object]:
    settings, channels = Settings.of(design), len(channel_designs(design))
    stream = None if replay is None else as_frames(design, open_array_data(replay))
    period_s = (stream.sample_period_s if stream else None) or settings.learned.sample_period_s
    if stream is None and (channels > 1 or not period_s):
        raise PulsegateError(
            f"the ADC suits a design of one channel with a known sample period, and {design.name} "
            "is not one: use --replay"
        )
    core = build_core(design)
    if stream is None:
        core.host_files[WEIGHTS_FILE] = load_file(_load_for_adc(design))
    with Acquisition(core, **link) as board, board.saving():
        if stream is None:
            run = board.sample(period_s or 0, signed=settings.digitizer.signed)
        else:
            run = _replayed(design, board, stream)

        def tagged() -> Iterator[tuple[int, Tags]]:
            for tags in _shown(core, board, run):
                yield board.samples // channels, tags
            yield board.samples // channels, Tags.of(core, np.empty(0, np.int64))

        def counters(driver: Any) -> list[list[int]]:
            each = map(driver.channel_counters, range(channels))
            return [[counted[name] for name in COUNTERS] for counted in each]

        inputs = [] if replay is None else [replay]
        summary = record_array(design, inputs, period_s, tagged(), lambda: board.ask(counters), out)
    return summary | board.summary


def _load_for_adc(design: Design[Config]) -> np.ndarray:
    """The one channel's load, with rails no wider than the ADC's, so that clipping is flagged."""
    [own] = channel_designs(design).values()
    digitizer = Settings.of(own).digitizer
    adc = Word(ADC_BITS, digitizer.signed)
    low, high = max(digitizer.low_code, adc.low), min(digitizer.high_code, adc.high)
    rails = own.config.adc.model_copy(update={"low_code": low, "high_code": high})
    return channel_load(replace(own, config=own.config.model_copy(update={"adc": rails})))


def _replayed(
    design: Design[Config], board: Acquisition, recording: Recording
) -> Iterator[dict[str, np.ndarray]]:
    signed, width = Settings.of(design).digitizer.signed, recording.samples.shape[1]
    pieces = recording.slices(CHUNK_SAMPLES // width)
    chunks = ({"samples": recording.codes(rows, signed=signed)} for rows in pieces)
    return board.replay(chunks, len(recording.samples) * width)


def _shown(
    core: Core, board: Acquisition, run: Iterable[Mapping[str, np.ndarray]]
) -> Iterator[Tags]:
    """The results, with the heights of the good ones drawn as they come."""
    counts = np.zeros(_BINS)
    for packets in run:
        tags = Tags.of(core, packets["results"])
        if "height" in tags.fields and tags.good.any():
            np.add.at(
                counts, (tags["height"][tags.good] // _BIN_CODES).clip(0, _BINS - 1).astype(int), 1
            )
            used = np.trim_zeros(counts, "b")
            board.show_spectrum(used, 0, _BIN_CODES * len(used), "codes")
        yield tags
