"""The good records' typical pulse, and the ways in which they differ from it."""

from dataclasses import dataclass

import numpy as np

from ...dense.reference import normalise

_MOST_COMPONENTS = 20
_ABOVE_NOISE = 3.0  # a component counts if it is this much stronger than the last of those


@dataclass(frozen=True)
class Subspace:
    """A mean record, and the principal components about it."""

    mean: np.ndarray
    axes: np.ndarray  # components x samples, orthonormal and blind to an offset

    @classmethod
    def fit(cls, records: np.ndarray, weight: np.ndarray) -> "Subspace":
        """The components that stand clear of the noise. Each record is weighted by its span."""
        mean = np.average(records, 0, weight**2)
        spread = centred(records - mean) * weight[:, None]
        # Subspace iteration: a full SVD of thousands of long records takes minutes.
        basis = np.random.default_rng(0).normal(size=(records.shape[1], _MOST_COMPONENTS))
        for _ in range(3):
            basis = np.linalg.qr(spread.T @ np.linalg.qr(spread @ basis)[0])[0]
        _, strength, rotation = np.linalg.svd(spread @ basis, full_matrices=False)
        components = max(2, int(np.sum(strength > _ABOVE_NOISE * strength[-1])))
        return cls(mean, centred(rotation[:components] @ basis.T))

    def coefficients(self, records: np.ndarray) -> np.ndarray:
        return (records - self.mean) @ self.axes.T

    def residuals(self, records: np.ndarray) -> np.ndarray:
        return centred(records - self.mean) - self.coefficients(records) @ self.axes


def median_pulse(pulses: np.ndarray) -> tuple[np.ndarray, int]:
    """The typical pulse, from 0 to 1, and the last sample before it starts."""
    shape = np.median(normalise(pulses)[0], axis=0)
    peak = int(shape.argmax())
    shape -= np.median(shape[: peak // 4 + 1])
    shape /= max(shape.max(), 1e-12)
    quiet = np.flatnonzero(shape[:peak] < 0.01)
    return shape, int(quiet[-1]) if quiet.size else 0


def centred(records: np.ndarray) -> np.ndarray:
    return records - records.mean(1, keepdims=True)
