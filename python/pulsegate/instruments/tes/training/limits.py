"""The table of gains: how large each filter's output may be, for a pulse of each size."""

from dataclasses import dataclass

import numpy as np

from ..formats import GAINS, RIPPLE, RIPPLE_SCALE, SEGMENTS
from ..layout import Layout
from ..shape_free import faults
from .examples import CELLS
from .survey import LEAST_RIPPLE

_EMPTY_WEIGHT = 0.1  # of sizes with few records, in placing the segments
_RIPPLE_ROOM = 2.0  # over what the good records show, since others may show more
_LEAST_RIPPLE_CODES = 1.0


@dataclass(frozen=True)
class Limits:
    edges: np.ndarray
    judged: np.ndarray
    gains: np.ndarray

    def of_cells(self, cells: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.edges, cells / CELLS, "right")


def limits(variance: np.ndarray, known: np.ndarray, cells: np.ndarray) -> Limits:
    """SEGMENTS runs of cells, each with the gains of its noisiest cell.

    Neighbours are merged where that costs the training records, in `cells`, least sensitivity. A
    run is judged only if all its cells are known.
    """
    logs = np.log(variance)
    weight = np.bincount(cells, minlength=CELLS) / len(cells) + known * _EMPTY_WEIGHT / CELLS
    borders = [0, *np.flatnonzero(known[1:] | known[:-1]) + 1, CELLS]
    unjudged = logs.max() + 10

    def cost(start: int, stop: int) -> float:
        worst = logs[start:stop].max(0).mean() if known[start:stop].all() else unjudged
        return float(weight[start:stop].sum() * worst)

    def merging(at: int) -> float:
        start, border, stop = borders[at - 1 : at + 2]
        return cost(start, stop) - cost(start, border) - cost(border, stop)

    costs = {borders[at]: merging(at) for at in range(1, len(borders) - 1)}
    while len(borders) > SEGMENTS + 1:
        at = borders.index(min(costs, key=costs.__getitem__))
        del costs[borders.pop(at)]
        costs |= {borders[n]: merging(n) for n in (at - 1, at) if 0 < n < len(borders) - 1}
    starts = np.pad(borders[:-1], (SEGMENTS + 1 - len(borders), 0))  # the spare ones are empty
    gains = _gain_codes(np.exp(np.maximum.reduceat(logs, starts) / -2))
    return Limits(starts[1:] / CELLS, np.minimum.reduceat(known, starts), gains)


def ripple_limits(levels: np.ndarray, layout: Layout, threshold: float) -> tuple[float, int]:
    """For the tests that need no shape, from good records: a share of the top, and a gain."""
    found, top = faults(levels, layout).max(1), levels.max(1).clip(1)
    # A detector that rings does so in proportion to the pulse.
    share = RIPPLE.rounded(np.maximum(LEAST_RIPPLE, _RIPPLE_ROOM * np.median(found / top)))
    codes = _RIPPLE_ROOM * max(np.quantile(found, 0.9), _LEAST_RIPPLE_CODES)
    return float(share), int(_gain_codes(np.array(threshold / codes / RIPPLE_SCALE)))


def _gain_codes(gains: np.ndarray) -> np.ndarray:
    return np.abs(np.log(GAINS / gains[..., None])).argmin(-1)
