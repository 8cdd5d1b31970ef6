"""Learn from unlabelled records: the pulse shape, and which records are fit to train on."""

from dataclasses import dataclass

import numpy as np

from ...dense.reference import block_samples, normalise

_MOST_COMPONENTS = 20
_ABOVE_NOISE = 3.0  # a component counts if it is this much stronger than the last of those
_FOLDS = 4
_NOISE_MISFIT = 3.0  # times the median
_SHAPE_MISFIT = 0.003  # of the pulse's height: a rare energy has few neighbours to explain it
_CUT_SIGMAS = 6.0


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


def robust_sigmas(values: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Distance above the median of `usual`, in units of 1.4826 median absolute deviations."""
    median = np.median(usual)
    return (values - median) / max(1.4826 * np.median(np.abs(usual - median)), 1e-12)


def typical_records(pulses: np.ndarray) -> np.ndarray:
    """Which records look like one pulse on a quiet baseline, of a shape that others share.

    No record votes for itself, so a fault cannot hide in a component of its own.
    """
    normalised, span = normalise(pulses)
    plausible = trusted = _single_pulses(pulses, span)
    fold = np.arange(len(pulses)) % _FOLDS
    misfit = np.zeros(len(pulses))
    for _ in range(3):
        for left_out in range(_FOLDS):
            rows, others = fold == left_out, trusted & (fold != left_out)
            if not others.any():
                return others
            subspace = Subspace.fit(normalised[others], span[others])
            misfit[rows] = subspace.residuals(normalised[rows]).std(1) * span[rows]
        allowed = np.hypot(_NOISE_MISFIT * np.median(misfit[plausible]), _SHAPE_MISFIT * span)
        trusted = plausible & (misfit <= allowed)
    return trusted


def _single_pulses(pulses: np.ndarray, span: np.ndarray) -> np.ndarray:
    """Rule out the faults that resemble each other: tails, second pulses and flux jumps."""
    shape, onset = median_pulse(pulses)
    samples, peak = len(shape), int(shape.argmax())
    before = pulses[:, : max(onset - onset // 16, 4)]
    unrest = np.log1p(before.std(1))
    plausible = robust_sigmas(unrest, unrest) < _CUT_SIGMAS

    step = block_samples(samples)
    level = pulses[:, : samples // step * step].reshape(len(pulses), -1, step).mean(2)
    falling = level[:, min(peak // step + 1, level.shape[1] - 8) :] - before.mean(1, keepdims=True)
    rebound = (falling - np.minimum.accumulate(falling, axis=1)).max(1)
    # Whatever its energy, a pulse ends on the same exponential, and that ends on the baseline.
    late, end = falling[:, falling.shape[1] // 2 :].mean(1), falling[:, -4:].mean(1)
    offset = np.abs(end - late * np.median(end * late) / max(np.median(late**2), 1e-12))
    noise = np.median(before.std(1))
    return plausible & (np.maximum(rebound, offset) < np.hypot(_CUT_SIGMAS * noise, 0.003 * span))


def centred(records: np.ndarray) -> np.ndarray:
    return records - records.mean(1, keepdims=True)
