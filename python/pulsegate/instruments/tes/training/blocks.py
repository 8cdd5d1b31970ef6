"""Fit the block network to unlabelled records, of which most may be bad."""

from dataclasses import dataclass

import numpy as np

from pulsegate.errors import PulsegateError

from ..layout import Layout
from ..reference import place_of
from ..weights import CONSTANTS, ENCODER, GAINS, Weights, rounded_edges, rounded_heights
from .decoder import CELLS, Examples
from .encoder import SHIFTS, fit_encoder, shifted_means
from .filters import absorbed_shapes, fault_shapes, fit_filters, gain_table
from .noise import autocovariance, block_covariance
from .survey import Pulse, single_pulses
from .threshold import keeping
from .timing import timing_weights
from .training_set import TrainingSet

# Heights in range, over the least and the greatest in training. An area can grow more.
_HEIGHT_RANGE, _SIZE_RANGE = np.array([0.28, 1.55]), np.array([0.25, 2.0])
_FOLDS = 5
_STRICT_SHARE = 0.8
_CUT_MEDIANS = 2.6
_FAR_SIZE, _LINE_RECORDS, _LINE_SIZES = 1.6, 3, (0.99, 1.01)
_GREATEST_PHASE = 0.9
_BORNE_SHIFT = 2
_ROUNDING_CODES, _ROUNDING_SHARE = 0.013, 3e-7  # what fixed point adds to a block, as an rms
_ROUNDINGS = 80  # so that four of them are 5% of the threshold
_PRIOR_RECORDS = 20  # with so many, a filter's measured scatter counts as much as its predicted


@dataclass(frozen=True)
class Fit:
    weights: Weights
    threshold: float
    pulse: Pulse
    autocovariance: np.ndarray
    good: np.ndarray  # the records that it was fitted to


def fit_blocks(
    data: TrainingSet, noise_records: np.ndarray | None, layout: Layout, keep_fraction: float
) -> Fit:
    """Start from the records that are most alike, and admit all that the fit then explains."""
    plausible, good = single_pulses(data.pulses)
    data.require(int(plausible.sum()))
    records, good = data.pulses[plausible], good[plausible]
    for rounds in (("strict", "strict", "open"), ("open", "closed", "closed")):
        if not Pulse.of(records[good]).peak:
            raise PulsegateError(
                f"{data.source}: the pulses do not rise within their records. Check adc.polarity"
            )
        model = _Model(records, good, noise_records, layout)
        for kind in rounds:
            scores, strict = model.held_out_scores(good), kind == "strict"
            # The first rounds drop more than they need, so that like faults cannot hide each other.
            cut = np.quantile(scores[good], _STRICT_SHARE if strict else 0.5)
            explained = scores <= cut * (1 if strict else _CUT_MEDIANS)
            good = model.admitted(explained, good, new_lines=kind == "open")
            data.require(int(good.sum()), strict)
    weights = model.weights(good)
    threshold = keeping(model.rescored(weights, good) ** 2, keep_fraction) ** 0.5
    threshold = max(threshold, _least_threshold(weights, model.examples.size[good, 0].max()))
    return Fit(
        weights, threshold, model.pulse, model.autocovariance, np.flatnonzero(plausible)[good]
    )


def _least_threshold(weights: Weights, size: float) -> float:
    """In data with next to no noise, the firmware's rounding would else decide the verdict."""
    heard = np.linalg.norm(weights.filters, axis=0) * GAINS[weights.gains]
    return float(_ROUNDINGS * np.hypot(_ROUNDING_CODES, _ROUNDING_SHARE * size) * heard.max())


class _Model:
    """An encoder made for the `typical` records, and the fits that can follow from it."""

    def __init__(
        self,
        records: np.ndarray,
        typical: np.ndarray,
        noise_records: np.ndarray | None,
        layout: Layout,
    ) -> None:
        self.pulse = pulse = Pulse.of(records[typical])
        self.autocovariance = autocovariance(pulse.noise_in(records[typical]), layout.samples)
        # Verdicts always use these records' own noise. The height prefers whole noise records.
        noise = block_covariance(self.autocovariance, layout)
        if noise_records is not None:
            self.autocovariance = autocovariance(noise_records, layout.samples)
        height_noise = block_covariance(self.autocovariance, layout)
        means = shifted_means(records, layout, pulse.step)
        self.encoder = fit_encoder(means[typical], pulse, layout, noise, height_noise)
        self.examples = Examples(means, self.encoder, typical, pulse, layout, noise)
        self.shapes = fault_shapes(pulse, layout), absorbed_shapes(pulse, layout)

    def held_out_scores(self, good: np.ndarray) -> np.ndarray:
        """Each record is judged by a fit that lacks it, so no fault vouches for itself."""
        examples, fold = self.examples, np.arange(len(good)) % _FOLDS
        sigmas = np.zeros((len(good), len(SHIFTS), len(self.shapes[0])))
        for left_out in range(_FOLDS):
            rows, others = fold == left_out, good & (fold != left_out)
            decoder = examples.fit(others)
            filters = fit_filters(examples, decoder, others, *self.shapes)
            outputs = examples.residuals(decoder, rows) @ filters.weights
            sigmas[rows] = outputs / np.sqrt(filters.variance[examples.cell[rows], None])
        # Each filter is scaled to its measured scatter, at the worst of the shifts to be borne.
        squares = np.minimum(sigmas[good] ** 2, 16).sum(0)[np.abs(SHIFTS) <= _BORNE_SHIFT].max(0)
        self.calibration = (squares + _PRIOR_RECORDS) / (good.sum() + _PRIOR_RECORDS)
        self.sigmas = sigmas[:, 0] / np.sqrt(self.calibration)
        return np.abs(self.sigmas).max(1)

    def admitted(self, explained: np.ndarray, good: np.ndarray, new_lines: bool) -> np.ndarray:
        """Far above the good records the fit explains almost anything, and a record is most likely
        two pulses. So it takes several of one size to start a line there, and later rounds then
        test them against each other.
        """
        size, phase = self.examples.size[:, 0], self.examples.phase[:, 0]
        explained = explained & (np.abs(phase) < _GREATEST_PHASE)
        near = size < _FAR_SIZE * np.sort(size[good])[-_LINE_RECORDS]
        low, high = np.searchsorted(np.sort(size[explained]), np.outer(_LINE_SIZES, size))
        return explained & (near | new_lines & (high - low >= _LINE_RECORDS))

    def weights(self, good: np.ndarray) -> Weights:
        examples = self.examples
        decoder = examples.fit(good)
        filters = fit_filters(examples, decoder, good, *self.shapes)
        self.variance = filters.variance * self.calibration
        size, height = examples.size[good, 0], examples.height[good, 0]
        ends = place_of(_SIZE_RANGE * [size.min(), size.max()], examples.middle_size) * CELLS
        in_range = range(int(ends[0]), int(ends[1]) + 1)
        edges, gains = gain_table(self.variance, examples.cell[good], in_range)
        return Weights(
            encoder=ENCODER.rounded(self.encoder),
            middle_size=int(min(examples.middle_size, CONSTANTS.largest)),
            edges=rounded_edges(edges),
            heights=rounded_heights(_HEIGHT_RANGE * [height.min(), height.max()]),
            decoder=np.c_[decoder.weights, timing_weights(examples, good, self.pulse.step)],
            filters=filters.weights,
            gains=gains,
        )

    def rescored(self, weights: Weights, good: np.ndarray) -> np.ndarray:
        """The held-out scores, with the table's coarser gains."""
        cell = self.examples.cell[good]
        gains = GAINS[weights.gains[np.searchsorted(weights.edges, cell / CELLS, "right")]]
        return np.abs(self.sigmas[good] * np.sqrt(self.variance[cell]) * gains).max(1)
