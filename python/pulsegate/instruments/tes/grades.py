"""Grades in floating point: how a pulse with neighbours is made to look like a lone one.

Grade 0 is a whole record after a quiet time, and grade 1 a whole one on a tail. Grades 2 and 3 see
only a window about the pulse, and a filter of their own corrects the height for what is not seen.
Grade 4 has no room for any.
"""

from dataclasses import dataclass

import numpy as np

from .formats import FEATURES, FILTER_REASONS, MEAN_FRACTION, Fixed
from .layout import BLOCKS, Layout

WHOLE, ON_A_TAIL, FIRST_SHORT, NO_ROOM = 0, 1, 2, 4
GRADES, SHORT_GRADES = NO_ROOM + 1, NO_ROOM - FIRST_SHORT
LONGEST_GAP = 65535
AGES = 16
NEAR_PLACE = 2.0**-7

WEIGHT, SCALING, RATE = Fixed(18, 15), Fixed(18, 16), Fixed(17, 8)
FILL_TERMS = Fixed(14, 12), Fixed(12, 9), Fixed(10, 8)
WIDENINGS = 2.0 ** (np.arange(16) // 2) / np.tile([1, 0.75], 8)
MEAN_WEIGHTS = 4096  # what the weights of a mean of blocks add up to

_LEVEL_SHARE = 1 / 64  # of a record, over which a tail is measured
_DIP_SHARE = 1 / 64  # of the pulse, by which it may ring
_LEAST_HALVINGS, _MOST_HALVINGS = -4, 20


@dataclass(frozen=True)
class Grades:
    """One channel's. Rows are for grades 1 to 3, or for the short ones."""

    quiet_gap: int  # frames, after which a pulse has left no tail
    least_dip: int  # codes, before a second pulse in a triggered record
    least_before: np.ndarray  # frames since the last pulse
    least_after: np.ndarray  # samples of the record before the next
    first: np.ndarray  # block of the window
    stop: np.ndarray
    widening: np.ndarray  # of each reason's limits, as places in WIDENINGS
    rates: np.ndarray  # of a tail of each age, in halvings a record
    fill_scale: int
    fill: np.ndarray  # blocks x FILL_TERMS: a block after the window, over the window's last
    filters: np.ndarray  # the window's blocks to what the mended record's height lacks
    scaling: np.ndarray  # the features to the rest of it, over the size

    @classmethod
    def whole_only(cls, layout: Layout) -> "Grades":
        """For a design that was trained without grades."""
        each, short = np.ones(NO_ROOM - 1, int), SHORT_GRADES
        return cls(
            quiet_gap=max(layout.presamples, int(layout.starts[layout.split])),
            least_dip=LONGEST_GAP,
            least_before=LONGEST_GAP * each,
            least_after=LONGEST_GAP * each,
            first=each,
            stop=BLOCKS * each,
            widening=np.zeros((len(each), 4), int),
            rates=np.zeros(AGES),
            fill_scale=0,
            fill=np.zeros((short, BLOCKS, len(FILL_TERMS))),
            filters=np.zeros((short, BLOCKS)),
            scaling=np.zeros((short, len(FEATURES))),
        )


@dataclass(frozen=True)
class Mended:
    """A row for each record."""

    grade: np.ndarray
    means: np.ndarray
    widening: np.ndarray  # of each matched filter's limit


def mean_weights(layout: Layout) -> tuple[np.ndarray, np.ndarray]:
    """The blocks' whole-number shares in the pre-trigger's mean, and in the level at its end."""
    end = layout.starts[layout.split]
    before = layout.lengths * (layout.ends <= end)
    last = before * (layout.ends > end - _LEVEL_SHARE * layout.samples)
    whole, level = (
        np.diff(np.rint(np.cumsum(own) * MEAN_WEIGHTS / own.sum()), prepend=0).astype(int)
        for own in (before, last)
    )
    return whole, level


def tail_delays(layout: Layout) -> np.ndarray:
    """From where a tail is measured to each block, in records."""
    origin = mean_weights(layout)[1] @ layout.centres / MEAN_WEIGHTS
    return Fixed(16, 15).rounded((layout.centres - origin) / layout.samples)


def age_edges(layout: Layout) -> np.ndarray:
    """A tail has the next rate once its pulse is older than each of these, in frames."""
    return np.rint(layout.samples * np.geomspace(1 / 24, 1, AGES - 1)).astype(int)


def room_in_record(grades: Grades, means: np.ndarray, layout: Layout) -> np.ndarray:
    """The samples of triggered records that are sure to come before any second pulse."""
    step = 2.0**-MEAN_FRACTION
    levels = np.floor(means / step + 0.5) * step
    levels = levels - levels[:, :1]
    top, low, low_block = np.zeros((3, len(means)))
    after = np.full(len(means), layout.samples)
    for block, level in enumerate(levels.T):
        depth = grades.least_dip + np.floor(top * _DIP_SHARE / step) * step
        dips = (low < np.minimum(level, top) - depth) & (after == layout.samples)
        after[dips] = layout.starts[(low_block[dips].astype(int) - 1).clip(0)]
        restarts = (level > top) | (level < low)
        top, low = np.maximum(top, level), np.where(restarts, level, low)
        low_block[restarts] = block
    return after


def grade_of(grades: Grades, before: np.ndarray, after: np.ndarray, layout: Layout) -> np.ndarray:
    """The first that has room."""
    whole = (before >= grades.quiet_gap) & (after == layout.samples)
    fits = (before[:, None] >= grades.least_before) & (after[:, None] >= grades.least_after)
    return np.c_[whole, fits, np.ones(len(after), bool)].argmax(1)


def mend_records(grades: Grades, means: np.ndarray, layout: Layout) -> Mended:
    """Triggered records count as having a quiet past. Without room, one stays as it is."""
    before = np.full(len(means), LONGEST_GAP)
    grade = grade_of(grades, before, room_in_record(grades, means, layout), layout) % NO_ROOM
    return mend(grades, means, layout, grade, before, means[:, 0])


def mend(
    grades: Grades,
    means: np.ndarray,
    layout: Layout,
    grade: np.ndarray,
    before: np.ndarray,
    baseline: np.ndarray,
) -> Mended:
    """`baseline` is the pre-trigger's mean of the last pulse that had a quiet past."""
    mended, widening = means.copy(), np.ones((len(means), len(FILTER_REASONS)))
    own_baseline, level = (means @ weights / MEAN_WEIGHTS for weights in mean_weights(layout))
    quiet = before >= grades.quiet_gap
    baseline = np.where(quiet, own_baseline, baseline)
    tail = np.where(quiet, 0, level - baseline)
    rate = grades.rates[np.searchsorted(age_edges(layout), before)]
    for row in range(NO_ROOM - 1):
        own, stop = grade == row + 1, grades.stop[row]
        halvings = np.outer(rate[own], tail_delays(layout)).clip(_LEAST_HALVINGS, _MOST_HALVINGS)
        levels = means[own] - baseline[own, None] - tail[own, None] * np.exp2(-halvings)
        levels *= np.arange(BLOCKS) >= np.where(quiet[own], 1, grades.first[row])[:, None]
        if stop < BLOCKS:
            terms = fill_terms(levels[:, stop - 1], grades.fill_scale)
            levels[:, stop:] = terms @ grades.fill[row + 1 - FIRST_SHORT, stop:].T
        mended[own] = baseline[own, None] + levels
        widening[own] = WIDENINGS[grades.widening[row, FILTER_REASONS - 1]]
    return Mended(grade, mended, widening)


def fill_terms(last: np.ndarray, scale: int) -> np.ndarray:
    """A sensor's decay depends on how far it is driven, so this is a cubic in the last block."""
    x = (last / 2.0**scale).clip(0, 2)
    return np.c_[last, last * x, last * x * x]
