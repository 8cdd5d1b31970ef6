"""How fine a cut the firmware's number formats can hold.

A normalised sample has 17 bits whatever the noise. In very quiet data its rounding is a good part
of the residual, and would decide the verdict if the threshold were set from float scores alone.
"""

from dataclasses import dataclass

import numpy as np

from ...dense.formats import LOGIT_FRACTION, PEAK_FRACTION, SAMPLE_FRACTION, block_fraction
from ...dense.reference import block_samples

_SCORE_SHARE = 0.05  # of a score at the threshold, that rounding may be
_SIGMAS = 4.0


@dataclass(frozen=True)
class Rounding:
    """What fixed point adds to a normalised record's residual, as variances."""

    samples: int
    table: float  # of the sigmoid's table, if there is one, averaged over the record
    steepest_table: float

    @classmethod
    def of(cls, reconstructions: np.ndarray, activation: str) -> "Rounding":
        slope = reconstructions * (1 - reconstructions) if activation == "sigmoid" else 0.0
        table = _uniform(LOGIT_FRACTION) * np.square(slope)
        return cls(reconstructions.shape[1], float(np.mean(table)), float(np.max(table)))

    def least_threshold(self, filters: np.ndarray | None = None) -> float:
        """At which rounding is a small share of the score, for a span of 1."""
        sample = 2 * _uniform(SAMPLE_FRACTION)  # the record and its reconstruction
        # The squared error of the score's root. A noiseless baseline rounds alike in every sample,
        # so that part is not averaged. The table's is, and it also adds to the variance.
        error = sample + self.steepest_table * _SIGMAS**2 / self.samples
        error += self.table * _SCORE_SHARE / 4
        if filters is not None:
            block = (sample + self.table) * block_samples(self.samples)
            block += _uniform(block_fraction(self.samples))
            error += _SIGMAS**2 * block * np.sum(filters**2, axis=0).max()
        return float((error + _uniform(PEAK_FRACTION)) * (2 / _SCORE_SHARE) ** 2)


def _uniform(fraction: int) -> float:
    """The variance of rounding to so many bits of fraction."""
    return 4.0**-fraction / 12
