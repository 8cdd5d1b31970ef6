"""Learn the good pulse of each size and phase, and how well that is known at each size.

It is a Bayesian regression. The prior says that shape changes smoothly along the pulse and with
size, so a few hundred records are enough, and the doubt grows by itself where there were none.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh
from scipy.sparse import csr_array

from ..layout import BLOCKS, Layout
from ..reference import features, held_size, place_of
from ..weights import DECODER, FEATURES
from .encoder import SHIFT_WEIGHTS, SHIFTS
from .survey import Pulse

CELLS = 128  # of the range of places, in which the doubt is worked out

_PLACE_DEGREES = np.array(FEATURES)[:, 0]
PRIOR = np.where(_PLACE_DEGREES == 0, 3, 0.4**_PLACE_DEGREES)  # the sigma of each feature's shape
_SMOOTHNESS = 1.5  # of a change of shape, in the logarithm of the time since the onset
_TAIL_SHARE = 0.3
_EDGE_SHARE = 0.1  # of the rising edge's slope, what may change from one block to the next
# A TES has kinks at fixed currents, so no smooth curve foretells a size far from all that were
# seen. Shape may be off by this share there; neighbours within _NEIGHBOURHOOD soon take that away.
_UNSEEN_SHARE, _NEIGHBOURHOOD, _NEIGHBOUR_POWER, _SMALL_PULSE_POWER = 0.06, 0.04, 6, 0.6
_LINE_SHARE, _LINE_SIGMAS = 0.02, 8.0
# What fixed point adds to a block's residual stays well under these.
_FINEST_CODES, _FINEST_SHARE = 0.2, 2e-5


@dataclass(frozen=True)
class Decoder:
    weights: np.ndarray  # FEATURES x blocks
    doubt: np.ndarray  # CELLS x axes: the variance of the drawn pulse's error, over the noise's


class Examples:
    """Encoded records, each with its shifted copies, ready to be fitted in any selection."""

    def __init__(
        self,
        means: np.ndarray,
        encoder: np.ndarray,
        typical: np.ndarray,
        pulse: Pulse,
        layout: Layout,
        noise: np.ndarray,
    ) -> None:
        size, lag, baseline, self.height, _ = np.moveaxis(means @ encoder, -1, 0)
        self.size = held_size(size)
        self.phase = lag / self.size
        self.middle_size = round(np.quantile(self.size[typical, 0], 0.9))
        place = place_of(self.size, self.middle_size)
        self.cell = (place[:, 0] * CELLS).astype(int)
        self.levels = means - baseline[..., None]
        self.features = features(place, self.phase)
        centres = (np.arange(CELLS) + 0.5) / CELLS
        self.cell_size = self.middle_size * centres / (1 - centres)

        # Along these axes noise is white, and the prior's shapes are independent.
        finest = _FINEST_CODES**2 + (_FINEST_SHARE * self.middle_size) ** 2
        whitened = noise + finest * np.eye(BLOCKS) + noise.max()  # the last for an offset
        strength, self.axes = eigh(_shape_prior(pulse, layout), whitened)
        self.shapes = np.linalg.inv(self.axes)
        self._strength, self._mean = np.maximum(strength, 1e-12), layout.means(pulse.shape)

        size_noise = np.sqrt(encoder[:, 0] @ noise @ encoder[:, 0])
        lines = place_of(_line_centres(self.size[:, 0], size_noise), self.middle_size)
        self.line_features = features(lines[:, None], self.phase)
        inputs = self.line_features * PRIOR
        weighted = (inputs * SHIFT_WEIGHTS[:, None]).swapaxes(1, 2)
        targets = (self.levels / self.size[..., None] - self._mean) @ self.axes
        self._squares = (weighted @ inputs).reshape(len(means), -1)
        self._products = (weighted @ targets).reshape(len(means), -1)
        grid = features(centres[:, None], np.array([[-0.4, 0, 0.4]])) * PRIOR
        self._grid_squares = (grid.swapaxes(1, 2) @ grid).reshape(CELLS, -1) / 3
        apart = np.log(self.cell_size / self.cell_size[:, None]) / _NEIGHBOURHOOD
        self._nearness = np.exp(-(apart**2) / 2)

    def fit(self, rows: np.ndarray) -> Decoder:
        """One small regression for each axis."""
        counts = np.bincount(self.cell[rows], minlength=CELLS)
        neighbours, held = self._nearness @ counts, np.flatnonzero(counts)
        small = np.maximum(self.middle_size / self.cell_size, 1) ** _SMALL_PULSE_POWER
        unseen = _UNSEEN_SHARE**2 * small / (1 + neighbours) ** _NEIGHBOUR_POWER
        noise = np.minimum(self.cell_size, self.middle_size)[held, None] ** -2.0
        weight = 1 / (noise + np.outer((neighbours * unseen)[held], self._strength))

        member = csr_array((self.cell == held[:, None]) & rows, dtype=np.float64)
        terms = len(FEATURES)
        precision = (weight.T @ (member @ self._squares)).reshape(BLOCKS, terms, terms)
        covariance = np.linalg.inv(precision + np.eye(terms) / self._strength[:, None, None])
        products = (member @ self._products).reshape(-1, terms, BLOCKS)
        fitted = np.einsum("afg,ag->fa", covariance, np.einsum("cfa,ca->af", products, weight))
        weights = PRIOR[:, None] * fitted @ self.shapes
        weights[0] += self._mean
        doubt = self._grid_squares @ covariance.reshape(BLOCKS, -1).T
        doubt += np.outer(unseen, self._strength)
        return Decoder(DECODER.rounded(weights), doubt * self.cell_size[:, None] ** 2)

    def residuals(self, decoder: Decoder, rows: np.ndarray) -> np.ndarray:
        """Records x SHIFTS x blocks."""
        drawn = self.features[rows].reshape(-1, len(FEATURES)) @ decoder.weights
        return self.levels[rows] - self.size[rows, :, None] * drawn.reshape(-1, len(SHIFTS), BLOCKS)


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


def _line_centres(sizes: np.ndarray, noise: float) -> np.ndarray:
    """Each size's neighbours' mean, from the densest place outwards.

    Within a line, size varies by its own noise. A fit would take that for a change of shape.
    """
    centres, left = sizes.copy(), np.argsort(sizes, kind="stable")
    while len(left):
        ordered = sizes[left]
        reach = np.maximum(_LINE_SIGMAS * noise, _LINE_SHARE * ordered)
        low, high = np.searchsorted(ordered, [ordered - reach / 4, ordered + reach / 4])
        mode = int(np.argmax(high - low))
        line = np.abs(ordered - ordered[mode]) <= reach[mode]
        centres[left[line]], left = ordered[line].mean(), left[~line]
    return centres
