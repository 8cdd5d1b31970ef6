"""The tests that need no shape: a single pulse rises once, falls once and ends on its baseline."""

import numpy as np

from .layout import Layout

SLOPE_FRACTION = 7
LATE_SHARE = 0.8  # of the record: from here on a pulse is still falling, or it is over


def slope_factors(layout: Layout) -> np.ndarray:
    """From the step up to each block to the rise in two samples. The first block has none."""
    return np.r_[0, np.rint(2 ** (SLOPE_FRACTION + 1) / np.diff(layout.centres)).clip(max=255)]


def late_block(layout: Layout) -> int:
    return min(int(np.searchsorted(layout.ends, LATE_SHARE * layout.samples)), len(layout.ends) - 2)


def valley(values: np.ndarray) -> np.ndarray:
    """The depth of the deepest dip between two higher values, along the last axis."""
    before, after = (np.maximum.accumulate(values[:, ::way], 1)[:, ::way] for way in (1, -1))
    return (np.minimum(before, after) - values).max(1)


def faults(levels: np.ndarray, layout: Layout) -> np.ndarray:
    """Records x 3, in codes: a second rise, a second steepening, and a step that stays.

    `levels` are the block means above the baseline.
    """
    slopes = np.diff(levels, prepend=0).clip(0) * slope_factors(layout) / 2**SLOPE_FRACTION
    top, late, end = levels.max(1), levels[:, late_block(layout)], levels[:, -1]
    step = np.minimum(np.abs(end) - 4 * np.abs(late - end), top / 2 - end)
    return np.c_[valley(levels), valley(slopes) - slopes.max(1) / 8, step]
