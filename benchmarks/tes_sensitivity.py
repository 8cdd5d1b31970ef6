"""How small a fault a score can catch, when it is added to real records."""

import numpy as np

from pulsegate.instruments.tes.training.dense.filters import delayed
from pulsegate.instruments.tes.training.dense.subspace import median_pulse
from tes_baselines import Scorer

FAULTS = (
    "second pulse",
    "second pulse of another shape",
    "near the edge",
    "tail",
    "crosstalk",
    "flux jump",
)
KEPT_SHARE = 0.95  # of untouched records
CAUGHT_SHARE = 0.8
_SIZES = 2 ** np.arange(0, 10.01, 1 / 16)  # in pre-trigger standard deviations


def tail_of(pulses: np.ndarray) -> np.ndarray:
    """The median pulse's decay from half its height, scaled to start at 1."""
    shape = median_pulse(pulses)[0]
    peak = int(shape.argmax())
    decay = shape[peak + int(np.argmax(shape[peak:] < 0.5)) :]
    return np.pad(decay / decay[0], (0, len(shape) - len(decay)), "linear_ramp")


class SensitivityTest:
    """Positive-going good records, each with `repeats` placings of every fault."""

    def __init__(
        self, pulses: np.ndarray, presamples: int, seed: int = 0, repeats: int = 4
    ) -> None:
        rng = np.random.default_rng(seed)
        self.untouched = pulses
        self.pulses = np.repeat(pulses, repeats, axis=0)
        self.noise = float(np.median(pulses[:, :presamples].std(1)))
        count, samples = self.pulses.shape
        shape, onset = median_pulse(pulses)
        peak, time = int(shape.argmax()), np.arange(samples)
        starts = rng.integers(0, samples, (count,))
        slope = np.diff(shape, prepend=shape[0])
        by_area = pulses[np.argsort(pulses.mean(1) - pulses[:, :presamples].mean(1))]
        largest = median_pulse(by_area[-max(len(pulses) // 20, 5) :])
        slip = rng.integers(onset + 1, peak + 1, (count,))
        near = onset + np.rint((peak - onset) * rng.uniform(0.2, 1, count)).astype(int)
        self.shapes = {
            "second pulse": delayed(shape, onset, starts),
            "second pulse of another shape": delayed(*largest, starts),
            "near the edge": delayed(shape, onset, near),
            "tail": tail_of(pulses),
            "crosstalk": delayed(slope / slope.max(), onset, starts),
            "flux jump": (time >= slip[:, None]) * rng.choice([-1, 1], (count, 1)),
        }

    def threshold(self, scorer: Scorer) -> float:
        return float(np.quantile(scorer(self.untouched), KEPT_SHARE))

    def caught(self, scorer: Scorer, fault: str, size: float) -> float:
        """The share caught of a fault `size` times the noise."""
        spoiled = np.rint(self.pulses + size * self.noise * self.shapes[fault])
        return float(np.mean(scorer(spoiled) > self.threshold(scorer)))

    def smallest_caught(self, scorer: Scorer, fault: str = "second pulse") -> float:
        """The least size at which 80% are caught; infinite if there is none."""
        for coarse in range(0, len(_SIZES), 8):
            if self.caught(scorer, fault, _SIZES[coarse]) >= CAUGHT_SHARE:
                finer = _SIZES[max(coarse - 7, 0) : coarse + 1]
                return float(
                    next(a for a in finer if self.caught(scorer, fault, a) >= CAUGHT_SHARE)
                )
        return np.inf

    def lost_in_lowest_fifth(self, scorer: Scorer, presamples: int) -> np.ndarray:
        """Whether the cut loses each of the fifth of untouched records with the least area."""
        area = self.untouched.mean(1) - self.untouched[:, :presamples].mean(1)
        lowest = self.untouched[area <= np.quantile(area, 0.2)]
        return scorer(lowest) > self.threshold(scorer)
