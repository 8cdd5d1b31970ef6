"""NAME.channels.csv: each channel's counts, live time, true rate and health."""

import logging
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from pulsegate.designs import Design
from pulsegate.files.results import Columns

from ..channels import channel_designs, channel_settings
from ..config import Config
from ..firmware.network import highest_rate
from ..firmware.tagging import Tags
from ..grades import GRADES
from ..true_rates import ChannelCounts

COUNTERS = ("records", "missed", "live_frames")
TABLE_DECIMALS = {"photons": 1, "efficiency": 5, "unjudged_efficiency": 5, "rate_hz": 3} | {
    f"grade_{grade}": 5 for grade in range(GRADES)
}

_FRAMES_UNREAD = 1 << 31  # the counters have 32 bits
_ILLS = {
    "stuck": "their codes do not change for most of the run",
    "inverted": "their pulses go the other way from those in training",
    "rejecting": "most of their records are bad",
}


class ChannelTable:
    def __init__(
        self,
        design: Design[Config],
        period_s: float | None,
        counters: Callable[[], list[list[int]] | None],
    ) -> None:
        """`counters` gives each channel's COUNTERS, or None once a board is out of reach."""
        each, self.frames = channel_settings(design), 0
        self.numbers = np.array(list(channel_designs(design)))
        self.calibrations = [own.learned.calibration for own in each]
        self.rises = np.array(
            [own.learned.blocks.rise_frames for own in each if own.learned.blocks]
        )
        thresholds = np.array([own.learned.threshold for own in each])
        self.counts = ChannelCounts(2 * self.rises + 8, thresholds, each[0].record_samples)
        self._highest_rate = highest_rate(design.config.target, each[0].layout)
        self._period_s, self._counters = period_s, counters
        self._counted = np.zeros((len(each), len(COUNTERS)), np.int64)

    def following(self, tagged: Iterable[tuple[int, Tags]]) -> Iterator[Tags]:
        """Notes the frames, and reads the counters before they can wrap."""
        read_at = 0
        for self.frames, tags in tagged:
            yield tags
            if self.frames - read_at >= _FRAMES_UNREAD and self._read_counters():
                read_at = self.frames

    def columns(self) -> Columns:
        sums, rates = self.counts.sums, self.counts.columns()
        columns = {"channel": self.numbers, "records": sums["records"], "good": sums["good"]}
        stuck = np.zeros(len(self.numbers), bool)
        if self._read_counters():
            started, missed, live = self._counted.T
            stuck = 2 * live < self.frames - self.counts.record_samples
            columns |= {
                "missed": missed,
                "unfinished": started - sums["records"],
                "live_frames": live,
            }
            if self._period_s:
                columns["live_time_s"] = live * self._period_s
                columns["rate_hz"] = rates["photons"] / np.where(
                    live, live * self._period_s, np.nan
                )
        return columns | rates | {"health": self.counts.health(stuck)}

    def summary(self, columns: Columns, data: object) -> dict[str, object]:
        """Warns of the channels that are ill, and of a rate that the hardware cannot keep up."""
        rate = columns["records"].mean() * self.counts.record_samples / max(self.frames, 1)
        if rate > self._highest_rate:
            logging.getLogger("pulsegate").warning(
                "%s: there are %.2f triggers in a record's length, and in real time the core takes "
                "%.2f. Above that it stalls its input: lower target.sample_rate_hz to the ADC's",
                *(data, rate, self._highest_rate),
            )
        figures: dict[str, object] = {"photons": round(columns["photons"].sum())}
        if "missed" in columns:
            figures["missed"] = int(columns["missed"].sum())
            figures["live_fraction"] = float(columns["live_frames"].mean() / max(self.frames, 1))
        if self._period_s and "live_time_s" in columns:
            figures["live_time_s"] = float(columns["live_time_s"].mean())
            figures["real_time_s"] = self.frames * self._period_s
        for ill, meaning in _ILLS.items():
            if numbers := self.numbers[columns["health"] == ill].tolist():
                logging.getLogger("pulsegate").warning(
                    "%s: %s channels, since %s: chan%s",
                    *(data, ill, meaning, ", chan".join(map(str, numbers))),
                )
        return figures | {"ill_channels": int(np.sum(columns["health"] != ""))}

    def _read_counters(self) -> bool:
        if now := self._counters():
            self._counted += (now - self._counted) % 2**32
        return bool(now)
