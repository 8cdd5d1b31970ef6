"""Measurements on a surveyed recording: its baseline, noise, coupling and resets."""

import logging
from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from pulsegate.errors import PulsegateError

from ..detector_config import LONGEST_MEAN
from ..signals.readout_survey import (
    FEWEST_PULSES,
    LONGEST_WINDOW,
    Survey,
    cancel_tails,
    require,
    spread,
    steps,
)

_QUIET_ROWS = 400

_log = logging.getLogger("pulsegate")


class Staircases:
    """The surveyed traces as staircases, with their tails, baseline and leakage taken out."""

    def __init__(self, found: Survey, triggered: bool) -> None:
        self.found, self.triggered, pulses = found, triggered, found.pulses
        room = int(min(np.median(pulses.before) - found.lead, 2 * LONGEST_MEAN + 8 * found.rise))
        half = max(room // 2, 1)
        quiet = pulses.windows(found.lead + 2 * half, -found.lead)[:_QUIET_ROWS]
        first, second = quiet.reshape(len(quiet), 2, half).mean(axis=2).T
        self.leakage, self.baseline = 0.0, float(np.quantile(first, 0.01))
        if found.leak:
            self.baseline = float(
                np.median(first + (second - first) / (1 - (1 - found.leak) ** half))
            )
        else:
            self.leakage = float(np.median(second - first)) / half
        self.quiet = self._stairs(quiet, quiet.shape[1])

    def _stairs(self, rows: np.ndarray, before: int) -> np.ndarray:
        """Records may differ in baseline, so each is judged by its first `before` samples."""
        baseline = rows[:, :before].mean(axis=1, keepdims=True) if self.triggered else self.baseline
        ramp = self.leakage * np.arange(rows.shape[1])
        stairs = cancel_tails(rows - baseline, self.found.leak) - ramp
        return stairs - stairs[:, :before].mean(axis=1, keepdims=True)

    def around_pulses(self, whole_tail: bool) -> np.ndarray:
        found, pulses = self.found, self.found.pulses
        flat = int(min(3 * found.rise + 4, np.median(pulses.before) - found.lead))
        tail = 7 / found.leak if whole_tail else 0  # photoelectrons can set the trigger off again
        after = int(min(found.settle + max(4 * found.rise + 8, tail), np.median(pulses.after)))
        rows = self._stairs(pulses.windows(found.lead + flat, after), max(flat, 1))
        # A reset that follows a pulse takes the staircase below where it began.
        rows = rows[rows[:, -found.rise - 1 :].min(axis=1) > rows.max(axis=1) / 2]
        require(len(rows), "pulses are whole, unclipped and alone", FEWEST_PULSES // 2)
        return rows

    def noise(self, length: int, flat: int = 0) -> float:
        """Of a trapezoid that is scaled to a step's height."""
        return spread(steps(self.quiet, length, flat)[:, :: max(1, length // 4)].ravel()[:200_000])

    def best_mean(self, least: int, flat: int, enough: float) -> tuple[int, float]:
        """The shortest mean whose noise is low `enough` or near the best, and that noise."""
        flat = min(flat, self.quiet.shape[1] // 4)
        most = min((self.quiet.shape[1] - flat) // 2, LONGEST_MEAN)
        if self.triggered:  # a pulse is measured only if its record holds the whole mean
            after = np.quantile(self.found.pulses.after, 0.1)
            most = min(most, int(after) - self.found.settle - 4 * self.found.rise)
        if most < least:
            raise PulsegateError(
                f"the pulses need {3 * least} quiet samples on each side to measure the "
                "noise: " + ("lengthen the records" if self.triggered else "lower the rate")
            )
        lengths = np.unique(np.geomspace(least, most, 24).round().astype(int))
        noise = np.array([self.noise(length, flat) for length in lengths]).clip(0.01)
        best = np.argmax(noise <= max(1.03 * noise.min(), enough))
        return int(lengths[best]), float(noise[best])

    def levels(self, stairs: np.ndarray) -> np.ndarray:
        """The signal that gives these staircases."""
        return lfilter([1, -1], [1, self.found.leak - 1], stairs)

    def roughness(self, length: int, noise: float) -> float:
        """A tail is made of photoelectrons: the variance that a code of it adds to a trapezoid."""
        found, pulses = self.found, self.found.pulses
        span = int(min(2 / found.leak + 2 * length, np.median(pulses.after) - found.settle))
        tails = pulses.windows(-found.settle, found.settle + span, pulses.bright) - self.baseline
        if span < 2 * length or len(tails) < FEWEST_PULSES:
            return 0.0
        fast = steps(cancel_tails(tails, found.leak), length)
        level = tails[:, length - 1 : span - length].clip(4 * noise)
        variance, electronic = (
            spread((fast / np.sqrt(level)).ravel()) ** 2,
            np.mean(noise**2 / level),
        )
        return float(variance - electronic) if variance > 1.5 * electronic else 0.0

    def coupling(self) -> float | None:
        """AC coupling leaves the baseline lower by a pulse's area over its time constant."""
        found, pulses = self.found, self.found.pulses
        over = found.settle + round(12 / found.leak)
        length = int(min(8 / found.leak + 32, np.median(pulses.before) - found.lead))
        if over + length > LONGEST_WINDOW:
            return None
        rows = pulses.windows(found.lead + length, over + length, pulses.bright)
        if len(rows) < FEWEST_PULSES:
            return None
        rows -= rows[:, :length].mean(axis=1, keepdims=True)
        drop = -rows[:, -length:].mean(axis=1) / rows[:, length:-length].sum(axis=1).clip(1)
        share = float(np.median(drop))
        return 1 / share if share > 5 * 1.25 * spread(drop) / np.sqrt(len(drop)) else None


@dataclass(frozen=True)
class Resets:
    trip: float  # upright codes
    floor: float
    fall: float  # samples
    settling: int


def find_resets(found: Survey, threshold: float, trigger: int) -> Resets | None:
    x = found.pulses.sign * found.pulses.codes[: 1 << 25].astype(np.float32)
    middle, depth = (x.max() + x.min()) / 2, (x.max() - x.min()) / 2
    at = np.flatnonzero((x[:-1] > middle) & (x[1:] <= middle))
    at = at[(at >= LONGEST_WINDOW) & (at < len(x) - LONGEST_WINDOW)]
    at = at[x[at - LONGEST_WINDOW // 4] - x[at + LONGEST_WINDOW // 4] > depth][:256]
    if not len(at):
        _log.warning(
            "the steps do not decay, but the recording holds no reset. Set filters.ceiling a "
            "full scale short of the level that sets one off, or large pulses will be undercounted"
        )
        return None
    rows = x[at[:, None] + np.arange(-LONGEST_WINDOW // 4, LONGEST_WINDOW)]
    fast = np.median(steps(rows, trigger), axis=0)
    falling = np.flatnonzero(fast < -2 * threshold)
    ringing = np.flatnonzero(np.abs(fast) > threshold * max(0.5, 1 / np.sqrt(len(at))))
    ringing = ringing[np.append(True, np.diff(ringing) < 16 * found.rise).cumprod() > 0]
    if not len(falling):
        return None
    end = falling[-1]
    return Resets(
        # A pulse overshoots the level that sets off the reset, so the lowest top is nearest to it.
        trip=float(rows[:, : end + 1].max(axis=1).min()),
        floor=float(np.median(rows[:, end + trigger])),
        fall=max(1.0, float(len(falling) - 2 * trigger + 2)),
        settling=int(max(ringing.max(initial=end) - end, 0)),
    )
