"""Whether the firmware and the floating-point reference have made the same of a frame."""

import numpy as np

from ..detector_config import Filters
from ..events import Events
from .sums import Evidence

REGIONS = 32
LEAST_AGREEING = 0.9  # of the events; a threshold falls differently for the rest
_SIGMAS = 4


def in_regions(counts: np.ndarray) -> np.ndarray:
    """With soft edges, so that it hardly matters on which side of one a line falls."""
    place = (np.arange(len(counts)) + 0.5) / len(counts) * REGIONS
    low, share = place.astype(int), place % 1
    return np.bincount(np.append(low, low + 1), np.append(counts * (1 - share), counts * share))


def disagreement(
    filters: Filters, expected: Evidence, events: Events, counts: np.ndarray, floating: np.ndarray
) -> str | None:
    """How the firmware's `events` and `counts` depart from the reference's, if they do."""
    for ours, theirs in (expected.events, events), (events, expected.events):
        lone = ours[ours.reasons == 0]
        if (missing := _unmatched(filters, lone, theirs)) > (1 - LEAST_AGREEING) * len(lone) + 4:
            return f"{missing:,} of {len(lone):,} events differ in time, height or verdict"
    # The two draw other pairs, and an event that one of them rejects moves the other by its weight.
    sums = expected.sums
    doubt = np.sqrt(in_regions(2 * (sums.variance - sums.squares) + 0.02 * sums.squares) + 1)
    got, wanted = in_regions(counts), in_regions(floating)
    excess = np.abs(got - wanted) - 0.005 * np.abs(wanted) - _SIGMAS * doubt
    if excess[worst := int(excess.argmax())] > 0:
        channel = worst * len(counts) // REGIONS
        return f"around channel {channel} it has {got[worst]:,.0f} counts, not {wanted[worst]:,.0f}"
    return None


def _unmatched(filters: Filters, lone: Events, others: Events) -> int:
    if len(others) < 2:
        return max(len(lone) - len(others), 0)
    later = np.searchsorted(others.time, lone.time).clip(1, len(others) - 1)
    nearest = others[later - (lone.time - others.time[later - 1] < others.time[later] - lone.time)]
    allowed = filters.threshold_codes / 2 / filters.codes_per_channel + 0.002 * lone.channel
    if filters.tail_slope:  # a mean that starts a sample later has other photoelectrons in it
        allowed += 0.01 * lone.channel
    same = (nearest.reasons == 0) & (np.abs(nearest.channel - lone.channel) <= allowed)
    return int(
        np.count_nonzero(~(same & (np.abs(nearest.time - lone.time) <= filters.trigger_samples)))
    )
