"""An optimal filter for each range of sizes, all on one scale that rises with the energy."""

import numpy as np
from scipy.linalg import eigh

from ..formats import FEATURES, FORMATS, HEIGHT_FILTERS, KNOTS, OFFSET
from ..layout import Layout
from ..reference import height_shares, place_of, size_at, splines
from .measures import rounded_filters
from .selection import Selection
from .survey import Pulse

_CORNER = 0.03  # of a pulse's corner, what no straight line in arrival time follows
_JITTER = 0.001  # how much the error of a pulse that is a step or two off time counts
_NEAR = 0.15  # in the logarithm of the size: the records whose average stands for a size
_SPLINES, _BEYOND_CHANCE = 16, 3.0
_CORRECTED_SHARE = 0.7  # of the error from the arrival time, what is left to the later correction
_SATURATED = 0.5  # a pulse is saturated where it decays at under this share of its tail's rate
_SETTLED_RISES = 2
_WORTH_A_FILTER = 1.04  # the gain in resolution for which a size gets a filter of its own
_SLOPE_SPREAD = 0.03  # records must differ by this share in size to show two filters' slopes


def _knot_weights(size: np.ndarray, middle: int) -> np.ndarray:
    """For each height filter, how much each good record counts."""
    centres = size_at((np.arange(HEIGHT_FILTERS) + 1) / KNOTS, middle)
    ends = np.quantile(size, [0.005, 0.995])
    apart = np.log(size / centres.clip(*ends)[:, None]) ** 2 / (2 * _NEAR**2)
    weights = np.exp(apart.min(1, keepdims=True) - apart)
    return weights / weights.sum(1, keepdims=True)


def fit_heights(chosen: Selection, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Blocks x filters, and their offsets.

    Most detectors need one filter. The last is always the area, which rises at any energy.
    """
    records, size_filter = chosen.records[chosen.good], chosen.measures[:, 0]
    layout, middle = chosen.examples.layout, chosen.examples.middle_size
    means, average = layout.means(records), Pulse.of(records)
    size = means @ size_filter
    near, unexplained = _knot_weights(size, middle), _unexplained(chosen)
    knots = [(own @ size, Pulse.of((own @ records)[None])) for own in near]
    shares, decay = height_shares(place_of(size, middle)), knots[0][1].decay
    tail = np.exp(-np.arange(layout.samples) / decay)
    tangents = [_growth(pulse, decay) for _, pulse in knots]
    covariances = [
        noise
        + _shape_scatter(
            unexplained,
            own,
            noise,
            layout.means(
                np.array([tangent, pulse.shape, np.gradient(pulse.shape), tail, 0 * tail + 1])
            ),
        )
        for own, tangent, (_, pulse) in zip(near, tangents, knots, strict=True)
    ]
    main = int(shares.sum(0)[:-1].argmax())
    if (tangents[main] == knots[main][1].shape).all():
        knots = [*knots[:main], (float(np.median(size)), average), *knots[main + 1 :]]
        tangents[main] = _growth(average, decay)
    filters = [
        _optimal_filter(tangent, pulse, tail, layout, covariance, own)
        for tangent, (own, pulse), covariance in zip(tangents, knots, covariances, strict=True)
    ]
    changes = layout.means(np.array(tangents))

    def width(weights: np.ndarray, knot: int) -> float:
        return np.sqrt(weights @ covariances[knot] @ weights) / max(weights @ changes[knot], 1e-9)

    for knot in [*range(main - 1, -1, -1), *range(main + 1, HEIGHT_FILTERS - 1)]:
        inner = filters[knot + (1 if knot < main else -1)]
        if width(inner, knot) < _WORTH_A_FILTER * width(filters[knot], knot):
            filters[knot] = inner
    filters[-1] = size_filter - size_filter @ layout.means(tail) * _tail_filter(
        tail, average, layout
    )

    offsets = np.zeros(HEIGHT_FILTERS)
    for knot in range(1, HEIGHT_FILTERS):  # each takes up the scale where the last leaves off
        distance = np.abs(KNOTS * place_of(size, middle) - 0.5 - knot)
        weight = np.exp(2 * (distance.min() ** 2 - distance**2))
        lower, upper = means @ filters[knot - 1] + offsets[knot - 1], means @ filters[knot]
        change = changes[knot - 1] + changes[knot]
        expected = (filters[knot - 1] @ change) / max(filters[knot] @ change, 1e-9)
        (_, together), (_, spread) = np.cov(lower, upper, aweights=weight, bias=True)
        step = (_SLOPE_SPREAD * (weight @ size) / weight.sum() * (filters[knot] @ change) / 2) ** 2
        slope = (together + step * expected) / (spread + step)
        filters[knot] = slope * filters[knot]
        offsets[knot] = np.average(lower - slope * upper, weights=weight)

    bank = np.transpose(filters)
    peak = np.average(means @ size_filter)  # since the average pulse's size is its height
    scale = peak / np.mean(np.sum(shares * (means @ bank + offsets), axis=1))
    scale = min(scale, FORMATS["measures"].largest / np.abs(bank[1:]).max())
    return rounded_filters(bank * scale), OFFSET.rounded(offsets * scale)


def _unexplained(chosen: Selection) -> np.ndarray:
    """What is left of each good record's blocks, once its size is known."""
    examples, good = chosen.examples, chosen.good
    size, place = examples.size[good, :1], examples.place[good, 0]
    position = (place - place.min()) * (_SPLINES - 1) / max(np.ptp(place), 0.25)
    levels, known = examples.shapes[good, 0] * size, splines(position, _SPLINES) * size
    left = levels - known @ np.linalg.lstsq(known, levels, 1e-6)[0]
    timed = examples.features[good, 0][:, np.array(FEATURES)[:, 1] > 0] * size
    return left - _CORRECTED_SHARE * timed @ np.linalg.lstsq(timed, left, 1e-6)[0]


def _shape_scatter(
    unexplained: np.ndarray, weights: np.ndarray, noise: np.ndarray, fitted: np.ndarray
) -> np.ndarray:
    """The covariance of the changes of shape that stand out of the noise.

    They come from where a photon was absorbed, and when within a sample. The area hardly hears
    them, and with this a filter does not either. Changes along the `fitted` shapes do not count.
    """
    measured = unexplained.T * weights @ unexplained
    strength, axes = eigh(measured, noise + 1e6 * noise.max() * fitted.T @ fitted)
    by_chance = max(np.median(strength), 1) * (1 + np.sqrt(len(noise) * weights @ weights)) ** 2
    real = strength > _BEYOND_CHANCE * by_chance
    changes = measured @ axes[:, real] / strength[real]
    return changes * (strength[real] - by_chance) @ changes.T


def _growth(pulse: Pulse, decay: float) -> np.ndarray:
    """How a pulse changes with a little more energy.

    A small one grows as a whole. Where one is saturated, it stays as it is and falls later.
    """
    settled, span = pulse.peak + _SETTLED_RISES * pulse.rise, max(round(decay / 8), 1)
    later = np.pad(pulse.shape[span:], (0, span))
    rate = np.log(pulse.shape.clip(1e-9) / later.clip(1e-9)) * decay / span
    rate = np.roll(rate, span // 2)
    if settled >= len(rate):
        return pulse.shape
    share = np.maximum.accumulate(rate[settled:] / _SATURATED).clip(0.01, 1)
    return pulse.shape * np.pad(share, (settled, 0), "edge")


def _optimal_filter(
    growth: np.ndarray,
    pulse: Pulse,
    tail: np.ndarray,
    layout: Layout,
    noise: np.ndarray,
    size: float,
) -> np.ndarray:
    """The least noisy measure of `growth` that ignores an offset, a small delay and a tail."""
    near_onset = np.abs(np.arange(layout.samples) - pulse.onset) < 3
    corner = layout.means(np.pad(np.diff(pulse.shape, 2), 1) * near_onset)
    covariance = noise + np.diag((_CORNER * size * corner) ** 2)
    moved = layout.means(pulse.delayed(pulse.step * np.array([-2, -1, 1, 2])) - pulse.shape)
    covariance += (_JITTER * size) ** 2 * moved.T @ moved
    # With no pre-trigger, a tail cannot be told from the pulse.
    ignored = [np.gradient(pulse.shape), np.ones(layout.samples), *[tail] * (pulse.quiet > 4)]
    model = layout.means(np.array([growth, *ignored]))
    weighted = np.linalg.solve(covariance, model.T)
    return np.linalg.solve(model @ weighted, weighted.T)[0]


def _tail_filter(tail: np.ndarray, pulse: Pulse, layout: Layout) -> np.ndarray:
    """The size of a tail, from the pre-trigger alone."""
    before, shape = layout.lengths * (layout.ends <= pulse.quiet), layout.means(tail)
    slope = before * (shape - before @ shape / max(before.sum(), 1))
    return slope / max(slope @ shape, 1e-9)
