"""Measurements on a surveyed recording: its baseline, noise, coupling and resets."""

import logging
from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from pulsegate.errors import PulsegateError

from ..detector_config import LONGEST_MEAN
from ..reference.equaliser import equalised, light_of, pole_zero, trapezoid
from ..signals.survey import FEWEST_PULSES, LONGEST_WINDOW, Survey, require, spread, steps
from .mean_pulse import MeanPulse, with_room
from .response import Response

_QUIET_ROWS = 300

_log = logging.getLogger("pulsegate")


@dataclass(frozen=True)
class Roughness:
    """Of a tail that is made of photoelectrons."""

    variance: float = 0.0  # that a code of light adds to the trigger
    decay_samples: float = 0.0  # of the light


def light_samples(trigger_samples: int) -> int:
    """Enough that single photoelectrons average out."""
    return 1 << round(np.log2(2 * trigger_samples))


def quiet_rows(found: Survey) -> np.ndarray:
    """The upright signal before the pulses that have the most room."""
    lead = found.lead + found.pulses.scale
    pulses, room = with_room(found.pulses, lead)
    room = max(min(room, 2 * LONGEST_MEAN + 8 * found.rise) // 2 * 2, 4)
    # A reset, or a pulse that the survey missed, makes a row rougher than most.
    rows = pulses[:_QUIET_ROWS].windows(lead + room, -lead)
    require(len(rows), "pulses have quiet samples before them", FEWEST_PULSES // 4)
    jumps = np.abs(
        steps(np.cumsum(pole_zero(rows, found.leak), axis=1), max(min(found.rise, room // 8), 1))
    )
    jumps = jumps.max(axis=1)
    return rows[jumps <= 3 * np.median(jumps)]


def leak_between_pulses(found: Survey) -> float | None:
    """From the signal's slope against its level; None if the tails overlap too little to tell."""
    rows = quiet_rows(found)
    if len(rows) < 2 * FEWEST_PULSES:
        return None
    levels, slopes = rows.mean(axis=1), np.polyfit(np.arange(rows.shape[1]), rows.T, 1)[0]
    misfit = slopes + found.leak * levels
    for _ in range(4):
        usual = np.abs(misfit - np.median(misfit)) <= 4 * spread(misfit)
        fall = -np.polyfit(levels[usual], slopes[usual], 1)[0]
        misfit = slopes + fall * levels
    error = spread(misfit) / max(levels[usual].std() * np.sqrt(usual.sum()), 1e-9)
    if not (error < 0.004 * fall and abs(fall / found.leak - 1) < 0.3 and fall * rows.shape[1] < 4):
        return None
    # A straight line through an exponential is less steep than the curve is at its mean level.
    rate, half = fall, rows.shape[1] / 2
    for _ in range(20):
        rate *= fall * half / 3 / (1 / np.tanh(rate * half) - 1 / (rate * half))
    return float(-np.expm1(-rate))


class Staircases:
    """The surveyed traces as staircases, with their tails, baseline and leakage taken out."""

    def __init__(self, found: Survey, mean: MeanPulse, response: Response, triggered: bool) -> None:
        self.found, self.mean, self.response, self.triggered = found, mean, response, triggered
        self.codes, leak = quiet_rows(found), response.leak
        half = self.codes.shape[1] // 2
        first, second = self.codes.reshape(-1, 2, half).mean(axis=2).T
        self.leakage, self.baseline = 0.0, float(np.quantile(first, 0.01))
        if leak:
            self.baseline = float(np.median(first + (second - first) / (1 - (1 - leak) ** half)))
        else:
            self.leakage = float(np.median(second - first)) / half
        self.quiet = self._stairs(self._plain(self.codes, 2 * half), 2 * half)

    def _plain(self, rows: np.ndarray, before: int) -> np.ndarray:
        """The current. Records may differ in baseline, so each is judged by its first samples."""
        current = pole_zero(rows - self.baseline, self.response.leak) - self.leakage
        if self.triggered and before > 3:
            slopes = np.polyfit(np.arange(before), np.cumsum(current[:, :before], axis=1).T, 1)[0]
            if spread(slopes) * rows.shape[1] > 4 * spread(current[:, 1:before].ravel()):
                current -= slopes[:, None]
        current[:, 0] = 0
        return current

    def _stairs(self, plain: np.ndarray, before: int) -> np.ndarray:
        stairs = np.cumsum(equalised(plain, self.response.sections, self.response.boost), axis=1)
        return np.asarray(stairs - stairs[:, before // 2 : before].mean(axis=1, keepdims=True))

    def around_pulses(self) -> tuple[np.ndarray, np.ndarray]:
        """Each lone pulse's staircase, and its current before the equaliser."""
        found, leak = self.found, self.response.leak
        pulses, room = with_room(found.pulses, found.lead)
        wanted = max(3 * found.rise + 4, 0.5 / leak if leak > 2e-3 else 0, 512 * self.triggered)
        flat = max(int(min(wanted, room)), 2)
        tail = 7 / leak if leak > 2e-3 else 0  # photoelectrons can set the trigger off again
        after = int(min(found.settle + max(4 * found.rise + 8, tail), np.median(pulses.after)))
        plain = self._plain(pulses.windows(found.lead + flat, after), flat)
        rows = self._stairs(plain, flat)
        # A reset that follows a pulse takes the staircase below where it began.
        whole = rows[:, -found.rise - 1 :].mean(axis=1) > rows.max(axis=1) / 3
        require(int(whole.sum()), "pulses are whole, unclipped and alone", FEWEST_PULSES // 2)
        return rows[whole], plain[whole]

    def noise(self, length: int, flat: int = 0) -> float:
        """Of a trapezoid that is scaled to a step's height."""
        return spread(steps(self.quiet, length, flat)[:, :: max(1, length // 4)].ravel()[:200_000])

    def best_mean(self, least: int, wanted: float, flat: int, enough: float) -> tuple[int, float]:
        """The shortest mean whose noise is low `enough` or near the best, and that noise.

        It is as long as `wanted` if the recording has room for that.
        """
        flat = min(flat, self.quiet.shape[1] // 4)
        most = min((self.quiet.shape[1] - flat) // 2, LONGEST_MEAN)
        if most < least / 3:
            raise PulsegateError(
                f"the pulses need {3 * least} quiet samples on each side to measure the "
                "noise: " + ("lengthen the records" if self.triggered else "lower the rate")
            )
        if most < max(least, wanted):
            return min(max(least, round(wanted)), LONGEST_MEAN), max(self.noise(most, flat), 0.01)
        lengths = np.unique(np.geomspace(max(least, wanted), most, 24).round().astype(int))
        noise = np.array([self.noise(length, flat) for length in lengths]).clip(0.01)
        best = np.argmax(noise <= max(1.03 * noise.min(), enough))
        return int(lengths[best]), float(noise[best])

    def left_over(self, length: int) -> float:
        """The most that a trapezoid shows of a pulse of height 1 after its own answer to it."""
        stair, end = self.response.stair(self.mean.level), self.mean.onset + self.response.window
        return float(steps(stair[end:], length).max(initial=0) / stair[end])

    def window_ends(self, stairs: np.ndarray) -> np.ndarray:
        """The sample of each row by which the mean pulse would have brought all its charge."""
        template, end = self.response.stair(self.mean.level), self.mean.onset + self.response.window
        half = np.argmax(
            stairs > stairs[:, -self.found.rise - 1 :].mean(axis=1)[:, None] / 2, axis=1
        )
        return np.asarray(half + end - np.argmax(template > template[end] / 2))

    def light(self, plain: np.ndarray, length: int, direct: bool) -> np.ndarray:
        """As the margin of a trigger of that length sees it."""
        level = lfilter([1], [1, self.response.leak - 1], plain)
        return light_of(level, plain, light_samples(length), not direct)

    def roughness(
        self, stairs: np.ndarray, plain: np.ndarray, length: int, direct: bool
    ) -> Roughness:
        """From the trigger's signal on the tails of the larger pulses, after its answer to them."""
        heights = stairs[:, -self.found.rise - 1 :].mean(axis=1)
        bright = heights >= np.quantile(heights, 0.6)
        stairs, plain, heights = stairs[bright], plain[bright], heights[bright]
        first = self.window_ends(stairs) + 2 * length
        span = stairs.shape[1] - int(np.quantile(first, 0.9))
        if self.mean.drifts or span < 4 or len(stairs) < FEWEST_PULSES // 2:
            return Roughness()
        at = (first[:, None] + np.arange(span)).clip(max=stairs.shape[1] - 1)
        fast = np.take_along_axis(trapezoid(np.diff(stairs, prepend=0), length), at, axis=1)
        light = np.take_along_axis(self.light(plain, length, direct), at - length, axis=1)
        typical, noise = np.median(light / heights[:, None], axis=0), self.noise(length)
        white = spread(
            self.light(self._plain(self.codes, self.codes.shape[1]), length, direct)[:, -1]
        )
        if typical[0] * heights.mean() < 3 * white:
            return Roughness()
        decay = int(np.argmax(np.append(typical, 0) < typical[0] / np.e))
        expected = np.outer(heights, typical.clip(typical[0] / 50))
        parts = np.array_split(np.arange(min(2 * decay + 1, span)), min(4, 2 * decay + 1, span))
        variances = []
        for part in parts:  # the worst sets the margin
            scaled = (fast / np.sqrt(expected))[:, part].ravel()
            electronic = float(np.mean(noise**2 / expected[:, part]))
            excess = spread(scaled) ** 2 + np.median(scaled).clip(0) ** 2 - electronic
            variances.append(
                excess if excess > (0.15 + 4 / np.sqrt(len(fast))) * electronic else 0.0
            )
        return Roughness(float(max(variances)), decay) if max(variances) else Roughness()

    def circuit_noise(self, mean: int) -> dict[str, float]:
        """The white noise and the current noise that give the noise before the equaliser."""
        stairs = np.cumsum(self._plain(self.codes, self.codes.shape[1]), axis=1)
        long = min(mean, stairs.shape[1] // 3)
        short = max(min(self.response.window // 3, long // 8), 1)
        lengths = np.array([short, max(long, short + 1)])
        found = [
            spread(steps(stairs, n)[:, :: max(1, n // 4)].ravel()[:200_000]) ** 2 for n in lengths
        ]
        slow = 2 * lengths / 3 + 1 / (3 * lengths)
        terms = np.column_stack([2 / lengths + self.response.leak**2 * slow, slow])
        white = np.linalg.lstsq(terms, found, rcond=None)[0][0]
        white = np.clip(white, 0.8 * found[0] / terms[0, 0], found[0] / terms[0, 0])
        wander = ((found - white * terms[:, 0]) / terms[:, 1]).min()
        white -= 1 / 12  # the simulated ADC rounds
        return {
            "noise_codes": np.sqrt(max(white, 0)),
            "current_noise_codes": np.sqrt(max(wander, 0)),
        }

    def stuck_samples(self) -> int:
        """More equal codes in a row than the noise could leave; 0 if there is too little noise."""
        changing = float(np.quantile((np.diff(self.codes) != 0).mean(axis=1), 0.1))
        return max(128, round(100 / changing)) if changing > 0.2 else 0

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
