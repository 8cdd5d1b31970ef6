"""Choose the good records among unlabelled ones, of which most may be bad."""

from dataclasses import dataclass, replace

import numpy as np

from pulsegate.errors import PulsegateError

from ..formats import CONSTANT
from ..layout import Layout
from ..reference import held_size, splines
from .copies import Copier
from .examples import Examples
from .measures import fit_measures
from .noise import autocovariance, block_covariance
from .regression import FEATURE_PRIOR, Regression
from .scatter import held_out_sigmas, known_cells
from .survey import Pulse, single_pulses
from .training_set import TrainingSet

CUT_MEDIANS = 2.6  # a record that scores so far above the good ones is not one of them

_STRICT_SHARE, _SMALL_SHARE = 0.8, 0.2
_SPLINES, _SPLINE_PRIOR = 16, 0.01
_MOST_LOCAL_SCATTER = 4.0  # or a crowd of like faults would widen its own limits
_GREATEST_PHASE = 0.9
_MAIN_DIRECTIONS, _APART_SIGMAS = 4, 2.0
_LARGEST_MIDDLES = 1.5  # the height filters reach this far above the middle size


@dataclass(frozen=True)
class Choice:
    """Which records of the training set hold one pulse, and two subsets of those."""

    single: np.ndarray
    typical: np.ndarray  # the average pulse, the noise and the linear filters come from these
    good: np.ndarray  # at sizes where there are enough to tell


@dataclass(frozen=True)
class Selection:
    choice: Choice
    records: np.ndarray  # those that hold one pulse
    measures: np.ndarray
    examples: Examples
    autocovariance: np.ndarray  # of the pre-triggers' noise

    @classmethod
    def of(cls, data: TrainingSet, layout: Layout, choice: Choice) -> "Selection":
        records, typical = data.pulses[choice.single], choice.typical
        if not (pulse := Pulse.of(records[typical])).peak:
            raise PulsegateError(
                f"{data.source}: the pulses do not rise within their records. Check adc.polarity"
            )
        quiet = autocovariance(pulse.noise_in(records[typical]), layout.samples)
        noise, copier = block_covariance(quiet, layout), Copier(records, pulse, layout)
        shifted = copier.shifted()[typical]
        measures = fit_measures(shifted, pulse, layout, noise)
        sizes = held_size(shifted[:, 0] @ measures[:, 0])
        small = Pulse.of(records[typical][sizes <= np.quantile(sizes, _SMALL_SHARE)])
        middle = _middle_size(sizes)
        examples = Examples(copier.drifted(), measures, middle, pulse, small, layout, noise)
        return cls(choice, records, measures, examples, quiet)

    @property
    def good(self) -> np.ndarray:
        return self.choice.good

    @property
    def rows(self) -> np.ndarray:
        """The good records' places in the training set."""
        return np.flatnonzero(self.choice.single)[self.good]


def select(data: TrainingSet, layout: Layout) -> Selection:
    """Start from the records that are most alike, and admit all that a fit to those explains."""
    single = single_pulses(data.pulses, layout)
    data.require(int(single.sum()))
    good = single[single]
    for first in (True, False):
        chosen = Selection.of(data, layout, Choice(single, good, good))
        examples, regression = chosen.examples, _regression(chosen.examples, good)
        if not first:
            # No fit reaches a line far from the rest, so its records are tried against each other.
            good = good | _in_time(examples) & ~known_cells(examples, good)[examples.cell]
        for strict in [True] * 3 + [False] * 2 if first else [False] * 3:
            good = _explained(examples, regression, good, strict)
            data.require(int(good.sum()), strict)
    return replace(chosen, choice=replace(chosen.choice, good=good))


def _in_time(examples: Examples) -> np.ndarray:
    return np.abs(examples.phase[:, 0]) < _GREATEST_PHASE


def _middle_size(sizes: np.ndarray) -> int:
    middle = max(np.quantile(sizes, 0.9), np.quantile(sizes, 0.99) / _LARGEST_MIDDLES)
    return round(min(middle, CONSTANT.largest))


def _regression(examples: Examples, good: np.ndarray) -> Regression:
    """On the features, and on splines in the size for the kinks of saturation."""
    low, high = np.quantile(examples.place[good], [0.002, 0.998])
    position = (examples.place - low) * (_SPLINES - 1) / max(high - low, 0.25)
    inputs = np.concatenate([examples.features, splines(position, _SPLINES)], -1)
    return Regression(examples, inputs, np.r_[FEATURE_PRIOR, np.full(_SPLINES, _SPLINE_PRIOR)])


def _explained(
    examples: Examples, regression: Regression, good: np.ndarray, strict: bool
) -> np.ndarray:
    """A strict round drops more than it needs, so that like faults cannot hide each other."""
    fit = regression.fit(good)
    score = np.abs(held_out_sigmas(examples, fit, good, _MOST_LOCAL_SCATTER)).max(1)
    cut = CUT_MEDIANS * np.median(score[good])
    score = np.maximum(score, _apart(examples, regression, good) / _APART_SIGMAS)
    if strict:
        cut = np.quantile(score[good], _STRICT_SHARE)
    explained = (score <= cut) & _in_time(examples)
    known = explained & known_cells(examples, explained)[examples.cell]
    return known if 2 * known.sum() >= explained.sum() else explained


def _apart(examples: Examples, regression: Regression, good: np.ndarray) -> np.ndarray:
    """In robust sigmas, how far each record lies along the main directions of the misfit.

    The filters learn to ignore these directions, also one that only a crowd of faults has made.
    """
    left = examples.shapes[:, 0] - regression.inputs[:, 0] @ regression.weights(good)
    left = left @ examples.axes * examples.weight[:, :1]
    along = left @ np.linalg.eigh(left[good].T @ left[good])[1][:, -_MAIN_DIRECTIONS:]
    along = np.abs(along - np.median(along[good], axis=0))
    return (along / (1.4826 * np.median(along[good], axis=0) + 1e-9)).max(1)
