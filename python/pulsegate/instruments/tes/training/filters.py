"""A matched filter for each fault, and the scatter of its output for good pulses of each size."""

from dataclasses import dataclass

import numpy as np

from ..layout import BLOCKS, Layout
from ..weights import FEATURES, FILTERS, GAINS, MATCHED, SEGMENTS
from .decoder import CELLS, Decoder, Examples
from .encoder import SHIFT_WEIGHTS
from .survey import Pulse

# Of a pile-up on the rising edge: the second pulse's delay in rise times, and its share of both.
_DOUBLES = ((0.5, 0.5), (1.0, 0.5), (1.0, 0.1), (1.6, 0.05), (0.6, 0.95), (1.2, 0.95))
_RISING_ZONE = (-0.8, 1.5)  # in rise times from the onset
_PRIOR_RECORDS = 3 * BLOCKS  # with so many, a measured covariance counts as much as white noise
_LEAST_NOISE = 0.7  # of the pre-triggers', which few records cannot show to be wrong
_TYPICAL_DOUBT = 0.6  # the quantile of the records' doubts that the filters are built for
_EMPTY_WEIGHT = 0.1  # of sizes that training lacked, in placing the segments


@dataclass(frozen=True)
class Filters:
    weights: np.ndarray  # blocks x filters
    variance: np.ndarray  # CELLS x filters


def fault_shapes(pulse: Pulse, layout: Layout) -> np.ndarray:
    """The blocks of each fault, in the order of FILTERS."""
    time, rise, decay = np.arange(layout.samples), pulse.rise, pulse.shape[pulse.peak :]
    ages = [pulse.peak + min(int(np.sum(decay > level)), len(decay) // 2) for level in (0.5, 0.1)]
    tails = [np.interp(time + age, time, pulse.shape, right=0) for age in ages]

    def double(delay: float, share: float) -> np.ndarray:
        """Two pulses less one at their centre, which is blurred as jitter blurs the average."""
        delays = [-delay * share, delay * (1 - share), -0.5, 0, 0.5]
        return np.array([1 - share, share, -0.25, -0.5, -0.25]) @ pulse.delayed(delays)

    doubles = [double(max(delay * rise, 2.5), share) for delay, share in _DOUBLES]
    flux_jump = time > pulse.onset + rise // 2
    crosstalk = np.gradient(pulse.delayed([rise])[0])
    delays = np.arange(1, layout.samples - 2) - pulse.onset
    apart = delays[(delays < _RISING_ZONE[0] * rise) | (delays > _RISING_ZONE[1] * rise)]
    count = FILTERS["second pulse"]
    places = np.quantile(
        apart if len(apart) else delays, np.linspace(0, 1, 4 * count), method="nearest"
    )
    seconds = layout.means(pulse.delayed(places)).reshape(count, 4, BLOCKS).mean(1)
    return np.vstack([layout.means(np.array([*tails, *doubles, flux_jump, crosstalk])), seconds])


def absorbed_shapes(pulse: Pulse, layout: Layout) -> np.ndarray:
    """What the encoder takes for a change of size, phase or baseline."""
    return layout.means(np.array([pulse.shape, np.gradient(pulse.shape), np.ones(layout.samples)]))


def fit_filters(
    examples: Examples, decoder: Decoder, rows: np.ndarray, faults: np.ndarray, absorbed: np.ndarray
) -> Filters:
    """Rounded to the firmware's format before their scatter is worked out."""
    count, size, middle = int(rows.sum()), examples.size[rows, 0], examples.middle_size
    residuals = examples.residuals(decoder, rows) @ examples.axes
    residuals *= np.sqrt(SHIFT_WEIGHTS[:, None]) / np.maximum(size / middle, 1)[:, None, None]
    flat = residuals.reshape(-1, BLOCKS)
    strength, axes = np.linalg.eigh(flat.T @ flat / max(count - len(FEATURES) / 2, count / 2))
    # By chance alone, strengths scatter up to Marchenko and Pastur's edge. Those beyond are real.
    level = max(np.median(strength) * (1 + BLOCKS / count / 3), _LEAST_NOISE)
    real = strength > level * (1 + np.sqrt(BLOCKS / count)) ** 2
    trust = count / (count + _PRIOR_RECORDS)
    noise = axes * np.where(real, level, level + trust * (strength - level)) @ axes.T
    misfit = axes * np.where(real, strength - level, 0) @ axes.T

    blind = absorbed @ examples.axes
    blind /= np.linalg.norm(blind, axis=1, keepdims=True)
    doubt = np.quantile(decoder.doubt[examples.cell[rows]], _TYPICAL_DOUBT, axis=0)
    covariance = noise + misfit + np.diag(doubt) + 1e6 * blind.T @ blind
    weights = examples.axes @ np.linalg.solve(covariance, (faults @ examples.axes).T)
    weights = MATCHED.rounded(weights * MATCHED.largest / np.abs(weights).max(0).clip(1e-300))

    heard = examples.shapes @ weights
    # Misfit is partly noise that the pre-triggers lack, and partly grows with the pulse.
    growth = (1 + examples.cell_size**2 / np.mean(np.minimum(size, middle) ** 2)) / 2
    variance = np.sum(heard * (noise @ heard), axis=0) + decoder.doubt @ heard**2
    variance += np.outer(growth, np.sum(heard * (misfit @ heard), axis=0))
    return Filters(weights, np.maximum(variance, GAINS.max() ** -2))


def gain_table(
    variance: np.ndarray, cells: np.ndarray, in_range: range
) -> tuple[np.ndarray, np.ndarray]:
    """The places between SEGMENTS runs of cells, and each run's gains for its noisiest cell.

    Neighbours are merged where that costs the training records, in `cells`, least sensitivity.
    """
    logs = np.log(variance)
    weight = np.bincount(cells, minlength=CELLS) / len(cells) + _EMPTY_WEIGHT / CELLS
    first = min(in_range.start, CELLS - SEGMENTS)
    borders = list(range(first, max(in_range.stop, first + SEGMENTS) + 1))

    def loss(start: int, stop: int) -> float:
        return float(weight[start:stop] @ (logs[start:stop].max(0) - logs[start:stop]).mean(1))

    def merging(at: int) -> float:
        start, border, stop = borders[at - 1 : at + 2]
        return loss(start, stop) - loss(start, border) - loss(border, stop)

    costs = {borders[at]: merging(at) for at in range(1, len(borders) - 1)}
    while len(borders) > SEGMENTS + 1:
        at = borders.index(min(costs, key=costs.__getitem__))
        del costs[borders.pop(at)]
        costs |= {borders[n]: merging(n) for n in (at - 1, at) if 0 < n < len(borders) - 1}
    worst = np.maximum.reduceat(logs[: borders[-1]], borders[:-1])
    gains = np.abs(np.log(GAINS) + worst[..., None] / 2).argmin(-1)
    return np.array(borders[1:-1]) / CELLS, gains
