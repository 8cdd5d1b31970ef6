"""Each grade's window, height filter and limits, learned by giving good records neighbours."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ..formats import FEATURES, FILTER_REASONS, MEASURES
from ..grades import (
    FILL_TERMS,
    FIRST_SHORT,
    LONGEST_GAP,
    NO_ROOM,
    RATE,
    SCALING,
    WEIGHT,
    WIDENINGS,
    Grades,
    Mended,
    age_edges,
    fill_terms,
    mean_weights,
    mend,
)
from ..layout import BLOCKS, Layout
from ..reference import (
    Measurement,
    decode,
    features,
    height_shares,
    height_sigma,
    held_size,
    judge,
    matched_sigmas,
    measure,
    place_of,
)
from ..weights import Weights
from .copies import SHIFTS, Copier
from .survey import Pulse

# For grades 1 to 3: how far the window reaches back, in decay times; and the error that its
# shortness may add, alone and on the youngest tails, in sigmas of a whole record's height.
_REACHES = ((2.0,), (0.5, 1.0), (0.15, 0.3, 0.5))
_ERRORS, _ERRORS_ON_TAILS = (0, 1.0, 1.8), (0.8, 1.5, 3.0)
_SHIFTS_ON_TAILS = (
    2.35,
    2.35,
    4.7,
)  # the same for a large pulse's loss of gain on the highest tail
_LEAST_DECAYS = (0, 1, 0)  # that the window holds after the pulse's top
_EXAMPLES = 1500
_LARGE_FROM, _LARGE_LEEWAY = 0.85, 1.3  # a quantile of the heights, and how much more those may err
_SHIFT_ODDS = 4.0 ** -np.abs(SHIFTS)
_DRIFT_SHARE = 0.3  # of the copies' drift; a filter that ignored all of it would be noisy
_ENERGY_SPREAD = 0.01
_STALE_BASELINE = 8.0  # times its noise: the filters must not lean on the remembered baseline
_KEPT = 0.998  # of good pulses, by each reason's limit
_LARGEST_WEIGHT, _FILL_PRIOR = 1.9, 0.5
_LEAST_SIGMA, _LEAST_SIGMA_SHARE = 0.3, 5e-5  # what fixed point allows
_DIP_SIGMAS = 10.0
_LEAST_SPREAD = 0.015  # of the pulses' sizes, to show how they saturate
_TAIL_ENDS = 0.012  # of a pulse's height; from there on it is taken as an exponential


def fit_grades(
    weights: Weights,
    threshold: float,
    records: np.ndarray,
    pulse: Pulse,
    layout: Layout,
    noise: np.ndarray,
) -> Grades:
    """`records` are good ones, and `noise` is the covariance of their blocks."""
    trial, grades = (
        _Trial(weights, threshold, records, pulse, layout, noise),
        Grades.whole_only(layout),
    )
    if layout.split < 3 or len(trial.means) < 4 * BLOCKS:  # no tail can be measured, or no filter
        return grades
    within = np.abs(pulse.shape[pulse.peak :]) > _TAIL_ENDS
    span = max(round(min(pulse.decay, within.sum() / 2)), 1)
    ages = np.r_[age_edges(layout)[0], age_edges(layout) * 1.1] + layout.starts[layout.split]
    earlier, later = (trial.long_pulse[ages.astype(int) + more] for more in (0, span))
    rates = np.log2(earlier.clip(1e-30) / later.clip(1e-30)) * layout.samples / span
    grades = replace(
        grades,
        quiet_gap=max(trial.age_of(trial.sigma / 2) + pulse.onset, grades.quiet_gap),
        least_dip=min(round(_DIP_SIGMAS * np.sqrt(np.diag(noise).max())) + 1, LONGEST_GAP),
        rates=RATE.rounded(rates.clip(0)),
        fill_scale=min(int(np.ceil(np.log2(max(trial.levels.max(), 1)))), 15),
    )
    # Pulses do not add linearly, so a tail changes the next pulse's height.
    codes_a_sigma = trial.sigma / max(_saturation(trial, pulse) * trial.large, 1e-9)
    for grade in range(1, NO_ROOM):
        least_gap = trial.age_of(_SHIFTS_ON_TAILS[grade - 1] * codes_a_sigma)
        each = [
            _with_grade(grades, grade, reach, trial, least_gap) for reach in _REACHES[grade - 1]
        ]
        needs = [own.least_before[grade - 1] + own.least_after[grade - 1] for own in each]
        grades = each[np.argmin(needs)]
    return replace(grades, quiet_gap=min(grades.quiet_gap, LONGEST_GAP))


class _Trial:
    """Good records with a trigger's jitter, to be put on tails and cut short."""

    def __init__(
        self,
        weights: Weights,
        threshold: float,
        records: np.ndarray,
        pulse: Pulse,
        layout: Layout,
        noise: np.ndarray,
    ) -> None:
        self.weights, self.threshold, self.pulse, self.layout = weights, threshold, pulse, layout
        rng, copier = (
            np.random.default_rng(0),
            Copier(records[:: -(-len(records) // _EXAMPLES)], pulse, layout),
        )
        copies = (1 - _DRIFT_SHARE) * copier.shifted() + _DRIFT_SHARE * copier.drifted()
        shifts = rng.choice(len(SHIFTS), _EXAMPLES, p=_SHIFT_ODDS / _SHIFT_ODDS.sum())
        means = copies[np.arange(_EXAMPLES) % len(copies), shifts]
        measured = measure(weights, means)
        verdict = judge(weights, measured, layout)
        kept = verdict.judged & (verdict.score <= threshold)
        self.means, self.levels = means[kept], measured.levels[kept]
        self.large = float(np.quantile(measured.levels.max(1), 0.95))
        least = max(_LEAST_SIGMA, _LEAST_SIGMA_SHARE * self.large)
        self.sigma = max(height_sigma(weights, measured.place, noise), least)

        count, before = len(self.means), mean_weights(layout)[0] / mean_weights(layout)[0].sum()
        # Fresh noise keeps a filter from learning that of a few records, and a little more or less
        # energy keeps it from drawing heights towards the lines.
        fresh = rng.multivariate_normal(np.zeros(BLOCKS), noise, count, method="eigh")
        grown = _grown(weights, measured, 1 + _ENERGY_SPREAD * rng.normal(size=_EXAMPLES))
        self._noise = fresh + grown[kept]
        self._baseline = self.means @ before
        self._baseline_error = np.sqrt(2 * before @ noise @ before) * rng.normal(size=count)
        self._waits, self._earlier = (
            rng.exponential(size=count),
            rng.permutation(self.levels.max(1)),
        )
        self._heights = {
            noisy: self._whole(self.means + noisy * self._noise) for noisy in (False, True)
        }

        end = pulse.peak + int(
            np.sum(np.minimum.accumulate(pulse.shape[pulse.peak :]) > _TAIL_ENDS)
        )
        beyond = np.exp(-np.arange(1, 16 * layout.samples) / pulse.decay)
        self.long_pulse = np.r_[pulse.shape[:end], pulse.shape[end - 1] * beyond]

    def age_of(self, codes: float) -> int:
        """The frames from a large pulse's start until its tail is lower than this."""
        above = np.flatnonzero(self.long_pulse * self.large > codes)
        return max(int(above.max(initial=0)) - self.pulse.onset, 0)

    def mended(
        self, grades: Grades, grade: int, gap: int, spread: float, fitting: bool = False
    ) -> Mended:
        """With earlier pulses `gap` frames before, and on average `spread` more."""
        gaps = np.minimum(gap + (spread * self._waits).astype(int), LONGEST_GAP)
        sums, borders = np.r_[0, np.cumsum(self.long_pulse)], np.r_[0, self.layout.ends]
        tails = np.diff(sums.take(gaps[:, None] + borders, mode="clip")) / self.layout.lengths
        means = self.means + tails * self._earlier[:, None] + fitting * self._noise
        baseline = self._baseline + self._baseline_error * (_STALE_BASELINE if fitting else 1)
        return mend(grades, means, self.layout, np.full(len(gaps), grade), gaps, baseline)

    def error(self, grades: Grades, grade: int, gap: int, spread: float) -> float:
        """Against the lone record's height, in sigmas. It is from a quantile, to count outliers."""
        means = self.mended(grades, grade, gap, spread).means
        if (row := grade - FIRST_SHORT) >= 0:
            height, scaled = self._linear(means)
            height += (means - means[:, :1]) @ grades.filters[row] + scaled @ grades.scaling[row]
        else:
            height = self._whole(means)
        errors = np.abs(height - self._heights[False]) / self.sigma
        # A short window follows a drift worst in large pulses, so the few of them must pass too.
        large = errors[height >= np.quantile(height, _LARGE_FROM)] / _LARGE_LEEWAY
        return float(max(np.quantile(own, 0.95) for own in (errors, large)) / 1.96)

    def with_filter(self, grades: Grades, grade: int, gap: int) -> Grades:
        """By least squares against the whole record's height, which puts both on one scale."""
        if grade < FIRST_SHORT:
            return grades
        means = self.mended(
            grades, grade, gap, 2 * self.pulse.decay * (gap < grades.quiet_gap - 1), fitting=True
        ).means
        window = slice(grades.first[grade - 1], grades.stop[grade - 1])
        filtered, scaled = self._linear(means)
        levels, wanted = (means - means[:, :1])[:, window], self._heights[True] - filtered
        # The least penalty with which the firmware can hold the weights.
        for penalty in self.sigma * np.geomspace(1, 1e4, 9):
            both = _ridge(np.c_[levels, scaled], wanted, penalty)
            if np.abs(both).max() < _LARGEST_WEIGHT:
                break
        scaling = SCALING.rounded(both[-len(FEATURES) :])
        filters, step = np.zeros(BLOCKS), 2.0**-WEIGHT.fraction
        filters[window] = _ridge(levels, wanted - scaled @ scaling, penalty)
        # Each rounding's error goes on to the next weight, so that those of a smooth pulse cancel.
        filters = WEIGHT.rounded(np.diff(np.rint(np.cumsum(filters) / step), prepend=0) * step)
        return _changed(grades, grade - FIRST_SHORT, filters=filters, scaling=scaling)

    def with_window(self, grades: Grades, grade: int, stop: int) -> Grades:
        terms, left = fill_terms(self.levels[:, stop - 1], grades.fill_scale), self.levels[:, stop:]
        fill, prior = (
            np.zeros((BLOCKS, len(FILL_TERMS))),
            np.array([0, 1, 1]) * self.sigma / _FILL_PRIOR,
        )
        for term in reversed(range(len(FILL_TERMS))):  # the lower ones make up for its rounding
            fill[stop:, term] = FILL_TERMS[term].rounded(
                _ridge(terms[:, : term + 1], left, prior[: term + 1])[term]
            )
            left = left - np.outer(terms[:, term], fill[stop:, term])
        # A small pulse triggers late, and its start must not lie in the window.
        after = min(self.layout.ends[stop - 1] + 2 * self.pulse.step, self.layout.samples)
        grades = _changed(grades, grade - 1, stop=stop, least_after=after)
        return _changed(grades, grade - FIRST_SHORT, fill=fill)

    def widening(self, grades: Grades, grade: int, gap: int) -> np.ndarray:
        mended = self.mended(grades, grade, gap, 2 * self.pulse.decay)
        _, sigmas, judged = matched_sigmas(
            self.weights, replace(measure(self.weights, mended.means), grade=mended.grade)
        )
        worst = [
            np.abs(sigmas[:, reason == FILTER_REASONS]).max(1) * judged for reason in range(1, 5)
        ]
        wanted = np.quantile(worst, _KEPT, axis=1) / self.threshold
        return np.searchsorted(WIDENINGS, wanted).clip(max=len(WIDENINGS) - 1)

    def _whole(self, means: np.ndarray) -> np.ndarray:
        filtered, scaled = self._linear(means)
        return filtered + scaled @ self.weights.timing[:, 0]

    def _linear(self, means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The blend of the height filters, and the features times the size."""
        weights = self.weights
        measures = (means - means[:, :1]) @ weights.measures + weights.offsets
        size = held_size(measures[:, 0])
        place = place_of(size, weights.middle_size)
        scaled = features(place, measures[:, 1] / size) * size[:, None]
        filtered = np.sum(height_shares(place) * measures[:, len(MEASURES) :], 1)
        return filtered, scaled


def _grown(weights: Weights, measured: Measurement, factor: np.ndarray) -> np.ndarray:
    """What the decoder adds to each pulse if its size grows by this factor."""
    size = held_size(measured.measures[:, :1])
    place = place_of(size[:, 0] * factor, weights.middle_size)
    conditions = features(place, measured.measures[:, 1] / size[:, 0])
    return size * (
        factor[:, None] * decode(weights.vae, measured.latent, conditions) - measured.reconstruction
    )


def _with_grade(grades: Grades, grade: int, reach: float, trial: _Trial, least_gap: int) -> Grades:
    """With the shortest window and then the least gap that keep its error small, if any does."""
    layout, pulse, row = trial.layout, trial.pulse, grade - 1
    reached = np.searchsorted(layout.starts, pulse.onset - reach * pulse.decay)
    first = max(
        min(int(reached), int(np.flatnonzero(mean_weights(layout)[1])[0]), layout.split - 2), 1
    )
    tried = _changed(grades, row, first=first, least_after=layout.samples)
    if grade >= FIRST_SHORT:
        remote = grades.quiet_gap - 1

        def error(stop: int) -> float:
            cut = trial.with_filter(trial.with_window(tried, grade, stop), grade, remote)
            return trial.error(cut, grade, remote, 0)

        shortest = np.searchsorted(layout.starts, pulse.peak + _LEAST_DECAYS[row] * pulse.decay)
        longest = min(grades.stop[row - 1], BLOCKS - 1)
        stop = _first(range(shortest, longest + 1), lambda n: error(n) <= _ERRORS[row])
        if stop is None:
            return grades
        tried = trial.with_window(tried, grade, stop)

    def is_clear(gap: int) -> bool:
        fitted = trial.with_filter(tried, grade, gap)
        return trial.error(fitted, grade, gap, pulse.decay / 4) <= _ERRORS_ON_TAILS[row]

    least = min(max(pulse.peak - layout.starts[first], least_gap, 1), grades.quiet_gap)
    gap = (
        _first(np.geomspace(least, grades.quiet_gap, 15).astype(int).tolist(), is_clear)
        or grades.quiet_gap
    )
    tried = trial.with_filter(tried, grade, gap)
    return _changed(
        tried, row, least_before=min(gap, LONGEST_GAP), widening=trial.widening(tried, grade, gap)
    )


def _saturation(trial: _Trial, pulse: Pulse) -> float:
    """The share by which a small signal's gain falls for each code that the sensor is driven."""
    top = trial.levels.max(1)
    if np.std(top) < _LEAST_SPREAD * np.mean(top):  # then a slow fall from the top shows it
        falling = np.minimum.accumulate(trial.long_pulse[pulse.peak :])
        halving = np.sum((falling > 0.25) & (falling <= 0.5)) / np.log(2)
        return float(max(1 - pulse.decay / max(halving, 1), 0) / (0.37 * np.mean(top)))
    # The area is nearly proportional to the energy, and the top falls behind it.
    ratio = trial.levels @ trial.layout.lengths / top
    (slope, _), covariance = np.polyfit(top, ratio / ratio.mean(), 1, w=top, cov=True)
    return float(2 * max(slope - 4 * np.sqrt(covariance[0, 0]), 0))


def _first(choices: Sequence[int], suits: Callable[[int], bool]) -> int | None:
    at = bisect_left(choices, True, key=suits)
    return choices[at] if at < len(choices) else None


def _changed(grades: Grades, row: int, **values: object) -> Grades:
    tables = {name: getattr(grades, name).copy() for name in values}
    for name, value in values.items():
        tables[name][row] = value
    return replace(grades, **tables)


def _ridge(inputs: np.ndarray, targets: np.ndarray, penalty: np.ndarray | float) -> np.ndarray:
    return np.linalg.solve(
        inputs.T @ inputs + penalty**2 * np.eye(inputs.shape[1]), inputs.T @ targets
    )
