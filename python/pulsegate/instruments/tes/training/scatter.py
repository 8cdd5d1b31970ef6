"""At which sizes the shape is known, and how far each filter's output scatters there."""

import numpy as np
from scipy.sparse import csr_array

from ..formats import FILTER_REASONS, REASONS
from .copies import SHIFT_WEIGHTS, SHIFTS
from .examples import CELLS, Examples
from .regression import FOLDS, Fit

# The shape is known along a run of so many records, with no wider gap, and a little beyond it.
_FEWEST_IN_A_RUN, _WIDEST_GAP, _MARGINS = 6, 1.25, (1.003, 1.03)
_PRIOR_RECORDS = 20  # with so many, a filter's measured scatter counts as much as its predicted
_BIN_CELLS, _NEIGHBOUR_CELLS = 8, 12
_BIN_CENTRES = np.arange(_BIN_CELLS / 2, CELLS, _BIN_CELLS)
_NEARNESS = np.exp(-(((np.arange(CELLS)[:, None] - _BIN_CENTRES) / _NEIGHBOUR_CELLS) ** 2) / 2)
_BORNE_SHIFT = 2
_MOST_SIGMAS = 4.0
_TAILS = REASONS.index("tail") == FILTER_REASONS
_TAIL_ROOM = 1.5


def known_cells(examples: Examples, good: np.ndarray) -> np.ndarray:
    size, known = np.sort(examples.size[good, 0]), np.zeros(CELLS, bool)
    # Held-out scores show how well a gap is bridged only where such gaps are common.
    gaps = np.diff(np.log(size))
    usual = np.convolve(np.pad(np.minimum(gaps, np.log(_WIDEST_GAP)), 3), np.ones(3) / 3, "valid")
    bridged = np.minimum(0.01 + 8 * np.maximum(usual[:-4], usual[4:]), np.log(_WIDEST_GAP))
    for run in np.split(size, np.flatnonzero(gaps > bridged) + 1):
        if len(run) >= _FEWEST_IN_A_RUN:
            # New records reach as far beyond a sparse end as the last ones lie apart.
            beyond = np.array([run[2] / run[0], run[-1] / run[-3]]).clip(*_MARGINS)
            ends = run[[0, -1]] * beyond ** [-1, 1]
            first, last = (CELLS * ends / (ends + examples.middle_size)).astype(int)
            known[first : last + 1] = True
    return known


def scatter(examples: Examples, fit: Fit, good: np.ndarray, most: float) -> np.ndarray:
    """CELLS x filters of variance. At no size is it over `most` times what all records predict."""
    cell, predicted = examples.cell[good], fit.filters.variance_at(examples.cell_size)
    sigmas = fit.answers[good] / np.sqrt(predicted[cell, None])
    # Each filter is scaled to its scatter at the worst of the shifts that it must bear.
    borne = np.abs(SHIFTS) <= _BORNE_SHIFT
    squares = np.minimum(sigmas**2, _MOST_SIGMAS**2).sum(0)[borne].max(0)
    overall = (squares + _PRIOR_RECORDS) / (len(cell) + _PRIOR_RECORDS)
    # A busy run is full of small tails. They all add, so the other side shows the noise.
    low, middle = np.quantile(sigmas[:, 0, _TAILS], [0.16, 0.5], axis=0)
    overall[_TAILS] = np.minimum(overall[_TAILS], (_TAIL_ROOM * (middle - low)).clip(1) ** 2)

    own = SHIFT_WEIGHTS @ np.minimum(sigmas**2 / overall, most * _MOST_SIGMAS**2)
    # Neighbours count by a Gaussian, in bins of several cells.
    bins = csr_array(cell // _BIN_CELLS == np.arange(CELLS // _BIN_CELLS)[:, None], dtype=float)
    near = _NEARNESS @ (bins @ np.c_[own, np.ones(len(cell))])
    usual = np.minimum(own, _MOST_SIGMAS**2).mean(0).clip(1e-9)
    local = (near[:, :-1] / usual + _PRIOR_RECORDS) / (near[:, -1:] + _PRIOR_RECORDS)
    return predicted * overall * np.where(_TAILS, 1, local.clip(1 / most, most))


def held_out_sigmas(examples: Examples, fit: Fit, good: np.ndarray, most: float) -> np.ndarray:
    """Records x filters. No record's own answers widen its limits."""
    sigmas, fold = fit.answers[:, 0].copy(), np.arange(len(good)) % FOLDS
    for left_out in range(FOLDS):
        rows = fold == left_out
        variance = scatter(examples, fit, good & ~rows if (good & ~rows).any() else good, most)
        sigmas[rows] /= np.sqrt(variance[examples.cell[rows]])
    return sigmas
