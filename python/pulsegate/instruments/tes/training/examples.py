"""Measured records with their copies, and the noise against which their shapes are fitted."""

import numpy as np
from scipy.linalg import eigh

from ..layout import BLOCKS, Layout
from ..reference import features, held_size, place_of, size_at
from .copies import SHIFT_WEIGHTS, SHIFTS
from .survey import Pulse

CELLS = 1024  # of the range of places

_SMOOTHNESS = 1.5  # of a change of shape, in the logarithm of the time since the onset
_TAIL_SHARE = 0.3
_EDGE_SHARE = 0.1  # of the rising edge's slope, what may change from one block to the next
# What fixed point adds to a block's residual stays well under these.
_FINEST_CODES, _FINEST_SHARE = 0.2, 2e-5


class Examples:
    """Arrays are of records x SHIFTS, and then of blocks or features."""

    def __init__(
        self,
        means: np.ndarray,
        measures: np.ndarray,
        middle_size: int,
        pulse: Pulse,
        small_pulse: Pulse,
        layout: Layout,
        noise: np.ndarray,
    ) -> None:
        size, lag, baseline, _ = np.moveaxis(means @ measures, -1, 0)
        self.pulse, self.layout, self.middle_size = pulse, layout, middle_size
        self.size_filter = measures[:, 0]
        self.small_pulse = small_pulse  # what a faint second pulse is like
        self.size = held_size(size)
        self.phase, self.place = lag / self.size, place_of(self.size, middle_size)
        self.cell = (self.place[:, 0] * CELLS).astype(int)
        self.cell_size = size_at((np.arange(CELLS) + 0.5) / CELLS, middle_size)
        self.shapes = (means - baseline[..., None]) / self.size[..., None]
        self.features = features(self.place, self.phase)
        # Noise limits how well a small pulse shows its shape, and misfit a large one.
        self.weight = np.minimum(self.size, middle_size) * np.sqrt(SHIFT_WEIGHTS)

        # Along these axes noise is white, and the likely changes of shape are independent.
        finest = _FINEST_CODES**2 + (_FINEST_SHARE * middle_size) ** 2
        floored = noise + finest * np.eye(BLOCKS) + noise.max()  # the last for an offset
        strength, self.axes = eigh(_shape_prior(pulse, layout), floored)
        self.strength, self.inverse = np.maximum(strength, 1e-12), np.linalg.inv(self.axes)
        self.mean_shape = layout.means(pulse.shape)
        changes = np.array([pulse.shape, np.gradient(pulse.shape), np.ones(layout.samples)])
        self.absorbed = layout.means(changes) @ self.axes


def _shape_prior(pulse: Pulse, layout: Layout) -> np.ndarray:
    """The covariance of the ways in which a pulse of height 1 might differ from the average."""
    age, slope = layout.centres - pulse.onset, np.gradient(pulse.shape)
    shape = np.abs(layout.means(pulse.shape))
    stretching = (shape + np.abs(age * layout.means(slope))) * (age > -4 * pulse.step)
    envelope = np.maximum(stretching, _TAIL_SHARE * np.sqrt(shape) * (age > 0))
    time = np.log(np.maximum(age, 0) + pulse.rise / 2)
    apart = np.abs(time - time[:, None]) / _SMOOTHNESS
    slopes = layout.means(np.array([np.roll(slope, shift * pulse.step) for shift in SHIFTS]))
    edge = _EDGE_SHARE * pulse.step * np.abs(slopes).max(0)
    return np.outer(envelope, envelope) * (1 + apart) * np.exp(-apart) + np.diag(edge**2)
