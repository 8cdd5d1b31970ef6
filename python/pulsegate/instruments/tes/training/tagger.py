"""From the good records and the VAE's first layers to all of a channel's weights."""

from dataclasses import replace

import numpy as np

from ..formats import GAINS, HIDDEN, LATENTS, MEASURES
from ..reference import hidden_values
from ..weights import Vae, Weights
from .grades import fit_grades
from .heights import fit_heights
from .limits import limits, ripple_limits
from .noise import block_covariance
from .regression import FEATURE_PRIOR, Fit, Regression
from .scatter import held_out_sigmas, known_cells, scatter
from .selection import CUT_MEDIANS, Selection
from .threshold import keeping
from .timing import timing_weights

_HIDDEN_PRIORS = (0.001, 0.03)  # few records, or a plain shape, are better served by the smaller
_MOST_LOCAL_SCATTER = 25.0
_ROUNDING_CODES, _ROUNDING_SHARE = 0.013, 1e-6  # what fixed point adds to a block, as an rms
_ROUNDINGS = 80  # so that four of them are 5% of the threshold


def fit_tagger(
    chosen: Selection, vae: Vae, autocovariance: np.ndarray, keep_fraction: float
) -> tuple[Weights, float]:
    """The weights and the threshold. The `autocovariance` is that of the heights' noise."""
    examples = chosen.examples
    layout, pulse, middle = examples.layout, examples.pulse, examples.middle_size
    fit, good = _output_layers(chosen, vae)
    size, cells = examples.size[good, 0], examples.cell[good]
    variance = scatter(examples, fit, good, _MOST_LOCAL_SCATTER)
    table = limits(variance, known_cells(examples, good), cells)
    gains = GAINS[table.gains[table.of_cells(cells)]]

    sigmas = held_out_sigmas(examples, fit, good, _MOST_LOCAL_SCATTER)[good]
    scores = np.abs(sigmas * np.sqrt(variance[cells]) * gains).max(1)
    judged = table.judged[table.of_cells(cells)]
    threshold = keeping(scores[judged if judged.any() else ~judged] ** 2, keep_fraction) ** 0.5
    # In data with next to no noise, the firmware's rounding would else decide the verdict.
    rounding = np.hypot(_ROUNDING_CODES, _ROUNDING_SHARE * size[:, None])
    heard = np.linalg.norm(fit.filters.weights, axis=0) * gains * rounding
    threshold = float(max(threshold, _ROUNDINGS * heard.max()))

    records, noise = chosen.records[good], block_covariance(autocovariance, layout)
    heights, offsets = fit_heights(chosen, noise)
    measures, offsets = np.c_[chosen.measures, heights], np.r_[np.zeros(len(MEASURES)), offsets]
    ripple, ripple_gain = ripple_limits(examples.shapes[good, 0] * size[:, None], layout, threshold)
    weights = Weights(
        vae=replace(vae, components=fit.layers[0], basis=fit.layers[1]),
        measures=measures,
        offsets=offsets,
        middle_size=middle,
        timing=timing_weights(records, measures, offsets, middle, pulse, layout),
        matched=fit.filters.weights,
        edges=table.edges,
        judged=table.judged,
        gains=table.gains,
        ripple=ripple,
        ripple_gain=ripple_gain,
    )
    grades = fit_grades(weights, threshold, records, pulse, layout, noise)
    return replace(weights, grades=grades), threshold


def _output_layers(chosen: Selection, vae: Vae) -> tuple[Fit, np.ndarray]:
    """Their fit by least squares, and the records that are still good by it."""
    examples, good = chosen.examples, chosen.good
    values = hidden_values(vae, examples.shapes, examples.features)
    inputs = np.concatenate([examples.features, *values], -1)
    priors = [np.r_[FEATURE_PRIOR, np.full(LATENTS + HIDDEN, own)] for own in _HIDDEN_PRIORS]
    regressions = [Regression(examples, inputs, prior, rounded=True) for prior in priors]
    fits = [regression.fit(good) for regression in regressions]
    best = int(np.argmin([fit.faintest(good) for fit in fits]))
    score = np.abs(held_out_sigmas(examples, fits[best], good, _MOST_LOCAL_SCATTER)).max(1)
    good = good & (score <= CUT_MEDIANS * np.median(score[good]))
    return regressions[best].fit(good), good
