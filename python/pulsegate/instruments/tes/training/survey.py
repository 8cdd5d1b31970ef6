"""A first look at unlabelled records: which hold one pulse, and what that pulse is like."""

from dataclasses import dataclass

import numpy as np

_FEWEST_QUIET = 24  # samples before the pulse, from which to learn the noise
_RISE_PER_STEP = 10
_CUT_SIGMAS = 6.0
_SHAPE_SHARE = 0.003  # of a pulse's height, by which its decay may rise again
_PARTS = 64
_ALIKE_SHARE = 0.7


@dataclass(frozen=True)
class Pulse:
    """The average good pulse, of height 1."""

    shape: np.ndarray

    @classmethod
    def of(cls, records: np.ndarray) -> "Pulse":
        rough = cls._scaled(records.mean(0), 1)
        return cls._scaled(rough.shape, rough.quiet)

    @classmethod
    def _scaled(cls, shape: np.ndarray, quiet: int) -> "Pulse":
        shape = shape - shape[:quiet].mean()
        return cls(shape / max(shape.max(), 1e-12))

    @property
    def peak(self) -> int:
        return int(self.shape.argmax())

    @property
    def onset(self) -> int:
        """The last sample before it starts."""
        return int(np.flatnonzero(self.shape[: self.peak] < 0.02).max(initial=0))

    @property
    def rise(self) -> int:
        """From 10% to 90%, in samples."""
        return max(int(np.argmax(self.shape > 0.9) - np.argmax(self.shape > 0.1)), 2)

    @property
    def step(self) -> int:
        """The scale of its jitter in samples: a trigger places a slow pulse less well."""
        return max(1, round(self.rise / _RISE_PER_STEP))

    @property
    def quiet(self) -> int:
        """So many samples come before even an early pulse."""
        return max(self.onset - 4 * self.step - 1, 1)

    def delayed(self, delays: np.ndarray | list[float]) -> np.ndarray:
        """Copies that come so many samples later, without the noise before the onset."""
        time = np.arange(len(self.shape))
        clean = np.where(time >= self.onset - 2, self.shape, 0)
        return np.array([np.interp(time - delay, time, clean, 0) for delay in delays])

    def noise_in(self, records: np.ndarray) -> np.ndarray:
        """The pre-triggers or, where those are too short, the records' ends less the pulse's."""
        if self.quiet >= _FEWEST_QUIET:
            return records[:, : self.quiet]
        ends = (records - np.ptp(records, axis=1)[:, None] * self.shape)[:, -len(self.shape) // 4 :]
        return ends - ends.mean(0)


def single_pulses(records: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which records have a quiet start and never rise again, and of those the most alike.

    The scale of each cut comes from the quietest quarter, so most records may be bad.
    """
    span = np.maximum(np.ptp(records, axis=1), 1)
    pulse = Pulse.of(np.median((records - records[:, :1]) / span[:, None], axis=0)[None])
    unrest = np.log(pulse.noise_in(records).std(1) + 0.3)
    quietest, quiet = np.quantile(unrest, [0.05, 0.25])
    plausible = unrest <= quiet + max(8 * (quiet - quietest), 0.3)

    part = records.shape[1] // _PARTS
    levels = records[:, -part * _PARTS :].reshape(len(records), _PARTS, part).mean(2)
    levels -= records[:, : pulse.quiet].mean(1, keepdims=True)
    past_peak = (records.shape[1] - 2 * pulse.peak + pulse.onset) // part
    falling = levels[:, -max(past_peak, 8) :]
    rebound = (falling - np.minimum.accumulate(falling, axis=1)).max(1)
    plausible &= rebound < np.hypot(_CUT_SIGMAS * np.exp(quiet), _SHAPE_SHARE * span)
    if not plausible.any():
        return plausible, plausible

    # A flux jump ends off the baseline. Good pulses make the narrowest half of the endings.
    ending = levels[:, -3:].mean(1) / span
    ordered = np.sort(ending[plausible])
    half = len(ordered) // 2
    first = int(np.argmin(ordered[half:] - ordered[: len(ordered) - half]))
    distance = np.abs(ending - ordered[first + half // 2])
    return plausible, plausible & (distance <= np.quantile(distance[plausible], _ALIKE_SHARE))
