"""A pulse's shape as a linear function of any inputs, with the filters that go with its residual.

It is a Bayesian regression. The prior says that shape changes smoothly along the pulse, so a few
hundred records are enough.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from ..formats import FEATURES
from ..output_layers import output_layers
from .copies import SHIFTS
from .examples import Examples
from .filters import Filters, fault_shapes, fit_filters

_PLACE_DEGREES = np.array(FEATURES)[:, 0]
FEATURE_PRIOR = np.where(_PLACE_DEGREES == 0, 3, 0.4**_PLACE_DEGREES)

FOLDS = 5


@dataclass(frozen=True)
class Fit:
    layers: Sequence[np.ndarray]  # whose product takes the inputs to the blocks
    filters: Filters
    answers: np.ndarray  # records x SHIFTS x filters, in the scale of `filters`, and held out

    def faintest(self, good: np.ndarray) -> float:
        """The mean logarithm of the size of fault that stands out of the good records' answers."""
        return float(np.mean(np.log(self.answers[good].std((0, 1)) / self.filters.response + 1e-9)))


class Regression:
    def __init__(
        self,
        examples: Examples,
        inputs: np.ndarray,
        prior: np.ndarray,
        rounded: bool = False,
    ) -> None:
        """`prior` is the sigma of each input's shape. The first input is 1.

        If `rounded`, the inputs are the VAE's, and the fit is its two output layers.
        """
        self.examples, self.inputs, self.prior, self._rounded = examples, inputs, prior, rounded
        self._faults = fault_shapes(examples)
        targets = (examples.shapes - examples.mean_shape) @ examples.axes
        self._rows = np.concatenate([inputs, targets], -1) * examples.weight[..., None]

    def weights(self, good: np.ndarray) -> np.ndarray:
        rows = self._rows[good].reshape(-1, self._rows.shape[-1])
        return self._solved(rows.T @ rows)

    def fit(self, good: np.ndarray) -> Fit:
        """Each record's answers come from a fit that lacks it, so no fault vouches for itself."""
        examples, terms = self.examples, len(self.prior)
        folds = [slice(first, None, FOLDS) for first in range(FOLDS)]
        parts = [self._rows[fold][good[fold]].reshape(-1, self._rows.shape[-1]) for fold in folds]
        moments = [part.T @ part for part in parts]
        total, count, size = np.sum(moments, axis=0), int(good.sum()), examples.size[good, 0]
        layers: Sequence[np.ndarray] = [exact := self._solved(total)]
        if self._rounded:
            layers = output_layers(exact, total[:terms, :terms], examples.axes)
        weights = reduce(np.matmul, layers)
        filters = self._filters(weights, total, count, size)
        answers = np.empty((len(good), len(SHIFTS), filters.weights.shape[1]))
        for fold, moment in zip(folds, moments, strict=True):
            own = weights + self._solved(total - moment) - exact
            heard = self._filters(own, total - moment, max(count - good[fold].sum(), 1), size)
            matched = heard.weights * np.sqrt(filters.variance / heard.variance)
            answers[fold] = examples.shapes[fold] @ matched - self.inputs[fold] @ (own @ matched)
        return Fit(layers, filters, answers * examples.size[..., None])

    def _solved(self, moments: np.ndarray) -> np.ndarray:
        """One small ridge regression for each axis."""
        examples, terms, prior = self.examples, len(self.prior), self.prior[:, None]
        power, directions = np.linalg.eigh(prior * moments[:terms, :terms] * self.prior)
        fitted = directions.T @ (prior * moments[:terms, terms:])
        fitted /= power.clip(0)[:, None] + 1 / examples.strength
        weights = prior * directions @ fitted @ examples.inverse
        weights[0] += examples.mean_shape
        return weights

    def _filters(
        self, weights: np.ndarray, moments: np.ndarray, count: int, size: np.ndarray
    ) -> Filters:
        examples, fitted = self.examples, weights.copy()
        fitted[0] -= examples.mean_shape
        leaving = np.vstack([-fitted @ examples.axes, np.eye(len(examples.axes))])
        covariance = leaving.T @ moments @ leaving / count
        # Each weight that the data decide takes some noise out of these residuals, and adds as
        # much to any others.
        terms = len(self.prior)
        power = np.linalg.eigvalsh(moments[:terms, :terms] * np.outer(self.prior, self.prior)).clip(
            0
        )
        decided = np.sum(power[:, None] / (power[:, None] + 1 / examples.strength), axis=0)
        covariance += np.diag(2 * decided / count)
        return fit_filters(examples, self._faults, covariance, count, size)
