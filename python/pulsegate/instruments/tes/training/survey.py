"""A first look at unlabelled records: which hold one pulse, and what that pulse is like."""

from dataclasses import dataclass

import numpy as np

from ..layout import Layout
from ..shape_free import faults

LEAST_RIPPLE = 1 / 256  # of a pulse's height, by which any may rise again

_FEWEST_QUIET = 24  # samples before the pulse, from which to learn the noise
_RISE_PER_STEP = 10
_CUT_SIGMAS = 6.0
_TAIL_BEGINS, _TAIL_ENDS = 0.06, 0.012  # of a pulse's height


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
    def decay(self) -> float:
        """The time constant of its late tail, in samples."""
        falling = np.minimum.accumulate(self.shape[self.peak :]).clip(1e-6)
        stop = min(int(np.sum(falling > _TAIL_ENDS)), len(falling) - 1)
        start = min(int(np.sum(falling > _TAIL_BEGINS)), stop * 2 // 3)
        ratio = np.log(falling[start] / falling[stop])
        return float(np.clip((stop - start) / max(ratio, 1e-6), 2, len(self.shape)))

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


def single_pulses(records: np.ndarray, layout: Layout) -> np.ndarray:
    """Which records start quietly and pass the tests that need no shape.

    The scale of each cut comes from the quietest quarter, so most records may be bad.
    """
    span = np.maximum(np.ptp(records, axis=1), 1)
    pulse = Pulse.of(np.median((records - records[:, :1]) / span[:, None], axis=0)[None])
    unrest = np.log(pulse.noise_in(records).std(1) + 0.3)
    quietest, quiet = np.quantile(unrest, [0.05, 0.25])
    levels = layout.means(records) - records[:, : pulse.quiet].mean(1, keepdims=True)
    found = faults(levels, layout).max(1)
    allowed = (
        _CUT_SIGMAS * np.exp(quiet) + max(LEAST_RIPPLE, 2 * np.quantile(found / span, 0.25)) * span
    )
    return (unrest <= quiet + max(8 * (quiet - quietest), 0.3)) & (found < allowed)
