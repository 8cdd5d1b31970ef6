"""From heights to energies: a channel's calibration, and its gain's dependence on the baseline."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field

KNOTS = 129
MOST_DRIFT = 0.02  # of the gain. A baseline that implies more has jumped by a flux quantum.

Finite = Annotated[float, Field(allow_inf_nan=False)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Line(BaseModel):
    name: str
    energies_ev: list[Positive] = Field(min_length=1)  # of its components, the strongest first
    shares: list[Positive] = Field(min_length=1)


class Calibration(BaseModel):
    lines: list[Line] = Field(min_length=1)  # the strongest first
    middle_height: Positive
    # At even steps of height / (height + middle height), from 0 to 1.
    ev_per_code: list[Positive] = Field(min_length=KNOTS, max_length=KNOTS)
    baseline: Finite
    # The gain's change with a code of baseline, at height 0 and at the end of that scale.
    drift: tuple[Finite, Finite]
    baseline_records: int = Field(ge=1, le=1024)  # whose mean stands for the baseline


class EnergyScale:
    """For some channels, each of which gives its results in order. One may have no calibration."""

    def __init__(self, calibrations: Sequence[Calibration | None]) -> None:
        blank = Calibration.model_construct(
            lines=[],
            middle_height=1,
            ev_per_code=[np.nan] * KNOTS,
            baseline=0,
            drift=(0, 0),
            baseline_records=1,
        )
        each = [own or blank for own in calibrations]
        self._middle, self._table, self._baseline, self._drift, self._span = (
            np.array([getattr(own, name) for own in each])
            for name in ("middle_height", "ev_per_code", "baseline", "drift", "baseline_records")
        )
        self._recent = np.zeros(0, int), np.zeros(0)  # the channels and the baselines still needed
        self.jumped = np.zeros(len(each), int)  # baselines that were too far off to be drift

    def energies(
        self, channel: np.ndarray, height: np.ndarray, baseline: np.ndarray, clean: np.ndarray
    ) -> np.ndarray:
        """Only the `clean` records' baselines count."""
        moved = baseline - self._baseline[channel]
        near = np.abs(moved * self._drift.mean(1)[channel]) <= MOST_DRIFT
        self.jumped += np.bincount(channel[clean & ~near], minlength=len(self.jumped))
        moved = self._running_mean(channel, moved, clean & near)
        low, high = self._drift[channel].T
        steady = height / (1 + moved * (low + (high - low) * self._place(channel, height)))
        knot, past = np.divmod(self._place(channel, steady) * (KNOTS - 1), 1)
        below, above = (self._table[channel, knot.astype(int) + more] for more in (0, 1))
        return steady * (below + past * (above - below))

    def _place(self, channel: np.ndarray, height: np.ndarray) -> np.ndarray:
        return height.clip(0) / (height.clip(0) + self._middle[channel])

    def _running_mean(
        self, channel: np.ndarray, values: np.ndarray, counts: np.ndarray
    ) -> np.ndarray:
        """Of each channel's last values that count, up to each result. It is 0 before the first."""
        earlier = len(self._recent[0])
        channel, values = np.r_[self._recent[0], channel], np.r_[self._recent[1], values]
        order = np.argsort(channel.astype(np.int16), kind="stable")
        channel, values, counts = (
            channel[order],
            values[order],
            np.r_[np.ones(earlier, bool), counts][order],
        )
        owners, counted = channel[counts], values[counts]
        firsts = np.searchsorted(owners, np.arange(len(self._span) + 1))
        stop, sums = np.cumsum(counts), np.r_[0, np.cumsum(counted)]
        start = np.maximum(stop - self._span[channel], firsts[channel])
        means = np.empty(len(order))
        means[order] = (sums[stop] - sums[start]) / np.maximum(stop - start, 1)
        needed = np.arange(len(owners)) >= firsts[owners + 1] - self._span[owners]
        self._recent = owners[needed], counted[needed]
        return means[earlier:]
