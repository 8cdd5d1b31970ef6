"""A matched filter for each fault, and the scatter of its output for good pulses."""

from dataclasses import dataclass

import numpy as np

from ..formats import FILTERS, FORMATS
from ..layout import BLOCKS
from .examples import Examples

_EDGE_DELAYS = np.array([0.45, 0.7, 0.95, 1.25, 1.6, 2])  # of a second pulse, in rise times
_RISING_ZONE = (-0.3, 2.3)  # which those stand for
_CROWDING = 0.3  # the other filters lie closer together where the blocks are short, by this power
_PRIOR_RECORDS = 9 * BLOCKS  # with so many, a measured covariance counts as much as white noise
_LEAST_NOISE = 0.7  # of the pre-triggers', which few records cannot show to be wrong
_LEAST_STRENGTH = 0.5  # of the noise, along an axis that the VAE redraws with its noise
_UNFORESEEN_SHARE = 1e-3  # of a pulse: smooth changes that the filters should not listen to


@dataclass(frozen=True)
class Filters:
    weights: np.ndarray  # blocks x filters
    response: np.ndarray  # of each to its own fault
    noise: np.ndarray  # the variance of each one's output that is the same at any size
    misfit: np.ndarray  # and the rest, for the typical pulse
    typical_size: float

    @property
    def variance(self) -> np.ndarray:
        return self.noise + self.misfit

    def variance_at(self, size: np.ndarray) -> np.ndarray:
        """Misfit is partly noise that the pre-triggers lack, and partly grows with the pulse."""
        return self.noise + np.outer((1 + (size / self.typical_size) ** 2) / 2, self.misfit)


def fault_shapes(examples: Examples) -> np.ndarray:
    """The blocks of each fault, in the order of FILTERS."""
    pulse, small, layout = examples.pulse, examples.small_pulse, examples.layout
    time, rise, decay = np.arange(layout.samples), pulse.rise, pulse.shape[pulse.peak :]
    ages = [pulse.peak + min(int(np.sum(decay > level)), len(decay) // 2) for level in (0.5, 0.1)]
    tails = [np.interp(time + age, time, pulse.shape, right=0) for age in ages]
    on_edge = small.delayed(np.maximum(_EDGE_DELAYS * rise, 1.5 + np.arange(len(_EDGE_DELAYS))))
    flux_jump = time > pulse.onset + rise // 2
    crosstalk = np.gradient(pulse.delayed([rise])[0])

    delays, count = time - pulse.onset, FILTERS["second pulse"]
    apart = (delays < _RISING_ZONE[0] * rise) | (delays > _RISING_ZONE[1] * rise)
    density = np.cumsum((apart[1:-2] + 1e-6) * layout.spread(layout.lengths)[1:-2] ** -_CROWDING)
    places = delays[
        1 + np.searchsorted(density, (np.arange(4 * count) + 0.5) / (4 * count) * density[-1])
    ]
    seconds = layout.means(small.delayed(places)).reshape(count, 4, BLOCKS).mean(1)
    return np.vstack([layout.means(np.array([*tails, *on_edge, flux_jump, crosstalk])), seconds])


def fit_filters(
    examples: Examples, faults: np.ndarray, covariance: np.ndarray, count: int, size: np.ndarray
) -> Filters:
    """For these `faults` in residuals with this covariance, from so many records.

    The filters are rounded before their scatter is worked out.
    """
    strength, axes = np.linalg.eigh(covariance)
    # By chance alone, strengths scatter up to Marchenko and Pastur's edge. Those beyond are real.
    level = max(np.median(strength) * (1 + BLOCKS / count / 3), _LEAST_NOISE)
    real = strength > level * (1 + np.sqrt(BLOCKS / count)) ** 2
    noise = np.where(real, level, level + count / (count + _PRIOR_RECORDS) * (strength - level))
    misfit = np.where(real, strength - level, 0)

    # The linear filters take these for a change of size, phase or baseline.
    blind = examples.absorbed / np.linalg.norm(examples.absorbed, axis=1, keepdims=True)
    ignored = (
        axes * np.maximum(noise + misfit, _LEAST_STRENGTH * level) @ axes.T + 1e6 * blind.T @ blind
    )
    ignored += np.diag(examples.strength * (_UNFORESEEN_SHARE * examples.middle_size) ** 2)
    weights, fixed = (
        examples.axes @ np.linalg.solve(ignored, (faults @ examples.axes).T),
        FORMATS["matched"],
    )
    weights = fixed.rounded(weights * fixed.largest / np.abs(weights).max(0).clip(1e-300))
    heard = (axes.T @ examples.inverse @ weights) ** 2
    typical = np.sqrt(np.mean(np.minimum(size, examples.middle_size) ** 2))
    response = np.abs(np.sum(faults * weights.T, axis=1)) + 1e-9
    return Filters(weights, response, noise @ heard + 1e-6, misfit @ heard, float(typical))
