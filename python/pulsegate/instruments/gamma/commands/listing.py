"""List mode as `run` and `acquire` write it."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import numpy as np

from pulsegate.errors import PulsegateError
from pulsegate.files.inputs import Source
from pulsegate.files.results import Columns, ResultTable, result_table
from pulsegate.firmware.core import Core

from ..config import Config
from ..events import Events
from ..firmware.frames import Frame
from ..firmware.list_mode import events_in

_DECIMALS = {"time_s": 12, "channel": 3, "energy_kev": 4, "tail_ratio": 5, "weight": 4}

log = logging.getLogger(__name__)


def event_table(
    config: Config, events: Path | None, out: Path | None, inputs: Sequence[Source], kept: bool
) -> AbstractContextManager[ResultTable | None]:
    """The file `events`, or else a table in memory if it is to be `kept`."""
    taken = (out.resolve(), out.resolve().with_suffix(".frames.csv")) if out else ()
    if events and events.resolve() in taken:
        raise PulsegateError(f"{events}: --events needs a file of its own")
    wanted = events or (kept and config.filters)
    return result_table(events, inputs, _DECIMALS) if wanted else nullcontext()


def require_list_mode(core: Core) -> None:
    if all(port.name != "events" for port in core.outputs):
        raise PulsegateError(
            "--events: a beat of this design can hold two pulses, and list mode takes one a "
            "clock; lower target.sample_rate_hz"
        )


def event_columns(config: Config, events: Events, sample_period_s: float) -> Columns:
    columns = {"time_s": events.time * sample_period_s, "sample": events.start}
    columns["channel"] = events.channel
    if config.kev_per_bin is not None:
        columns["energy_kev"] = config.kev(events.channel)
    return columns | {
        "flags": events.reasons,
        "tail_ratio": events.tail_ratio,
        "weight": events.weight,
    }


class Listing:
    """Lists a stream's events, and keeps the totals that the summary gains."""

    def __init__(self, config: Config, sample_period_s: float, table: ResultTable | None) -> None:
        self.config, self.sample_period_s, self.table = config, sample_period_s, table
        self.totals: Counter[str] = Counter()

    def add(self, beats: Mapping[str, np.ndarray], end: int, frames: Sequence[Frame]) -> None:
        """The ports' new beats and their frames, when the stream has reached that sample."""
        if "events" in beats:
            self.totals["events"] += len(beats["events"]) // 2
        if self.table:
            found = events_in(beats["events"], end)
            self.table.add(event_columns(self.config, found, self.sample_period_s))
        for frame in frames if self.config.filters else ():
            self.totals.update(
                {n: frame.columns[n] for n in ("resets", "line_inside", "line_beside")}
            )

    def summary(self, name: str) -> dict[str, int]:
        """With a warning if the held line is missing, as a short run can before any flag."""
        inside, beside, filters = (
            self.totals["line_inside"],
            self.totals["line_beside"],
            self.config.filters,
        )
        if filters and filters.held_line and inside - beside < 3 * np.sqrt(inside + beside + 1):
            log.warning(
                f"{name}: the line on which the gain is held is not there, so the gain is not "
                f"held: its window has {inside:,} pulses, and as wide a one around it {beside:,}"
            )
        return {key: self.totals[key] for key in ("events", "resets") if key in self.totals}
