"""Copies of records that show what a trigger's jitter and a drifting bath do to a good pulse."""

import numpy as np

from ..layout import Layout
from .survey import Pulse

# Each record is also learned so many steps early and late. The first copy is the record itself.
SHIFTS = np.array([0, -3, -2, -1, 1, 2, 3])
SHIFT_WEIGHTS = np.array([3, 0.3, 1, 1, 1, 1, 0.3]) / 7.6

# The others also drift in gain, decay time and rise time. A warmer bath moves the three together
# in any voltage-biased sensor, and the readout's gain drifts alone. Letting the times drift alone
# too would hide pile-up on the rising edge.
_DRIFTS = np.array([[-0.008, 0.0072, -0.0096], [0.003, 0, 0]])


class Copier:
    def __init__(self, records: np.ndarray, pulse: Pulse, layout: Layout) -> None:
        self.pulse, self.layout = pulse, layout
        self._margin = int(SHIFTS.max()) * pulse.step + layout.samples // 16
        padded = np.pad(records - records[:, :1], ((0, 0), (self._margin,) * 2), "reflect")
        self._sums = np.cumsum(padded, axis=1, out=padded)
        self._borders = np.r_[0, layout.ends] - pulse.step * SHIFTS[:, None]

    def shifted(self) -> np.ndarray:
        """Records x SHIFTS x blocks."""
        return np.diff(self._sums[:, self._borders + self._margin - 1]) / self.layout.lengths

    def drifted(self) -> np.ndarray:
        """The same, with each copy but the first stretched a little in time and in height."""
        count, rise = len(self._sums), self.pulse.rise
        draws = np.random.default_rng(0).normal(size=(count, len(SHIFTS), len(_DRIFTS)))
        drifts = draws.clip(-3, 3) @ _DRIFTS * (SHIFTS != 0)[:, None]
        gain, slower_decay, slower_rise = np.split(drifts, 3, axis=-1)
        age = np.maximum(self._borders - self.pulse.onset, 0)
        rising = rise * -np.expm1(-age / rise)
        borders = self._borders - slower_decay * (age - rising) - slower_rise * rising
        whole, part = np.divmod(borders + self._margin - 1, 1)
        at = whole.astype(int) + self._sums.shape[1] * np.arange(count)[:, None, None]
        before, left, right, after = (self._sums.take(at + n) for n in (-1, 0, 1, 2))
        bend = (before - left - right + after) / 4  # so that a straight line is not taken for steps
        sums = left + part * (right - left + (part - 1) * bend)
        return np.diff(sums) / np.diff(borders) * (1 + gain)
