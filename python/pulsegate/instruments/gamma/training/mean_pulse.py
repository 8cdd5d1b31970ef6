"""A detector's mean pulse, measured far into its tail on a recording whose tails overlap."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import LSQUnivariateSpline
from scipy.signal import lfilter

from ..reference.equaliser import pole_zero
from ..signals.survey import FEWEST_PULSES, Pulses, Survey, require

LONGEST_TAIL = 8192  # samples
_MOST_ROWS = 600
_EDGE_SHARE = 0.2  # pulses are lined up where they reach this share of their height


@dataclass(frozen=True)
class MeanPulse:
    """Staircases of height near 1, with the tail of `leak` cancelled."""

    leak: float
    stair: np.ndarray
    onset: int  # the samples before it begins to rise
    scatter: np.ndarray  # single pulses less the mean, in codes; 0 where another is in the way
    height: float  # the rms of those pulses'
    top: float  # the height of the recording's largest pulses
    drifts: bool  # its charge is a semiconductor's, and no light
    least_window: int  # no filter can shorten pulses whose rises differ

    @property
    def level(self) -> np.ndarray:
        return np.asarray(lfilter([1, -1], [1, self.leak - 1], self.stair))


def staircases(
    pulses: Pulses, leak: float, quiet: int, lead: int, length: int, masked: bool = True
) -> np.ndarray:
    """A row for each pulse, from `lead` before it; NaN from where the next one is in the way.

    The `quiet` samples before that give each its own zero and slope, so the baseline and the tails
    of earlier pulses drop out.
    """
    time = np.arange(-quiet - lead, length)
    index = (pulses.at[:, None] + time).clip(0, len(pulses.codes) - 1)
    level = pulses.sign * pulses.codes[index].astype(float)
    rows = np.cumsum(pole_zero(level - level[:, :1], leak), axis=1)
    slope, zero = np.polyfit(time[:quiet], rows[:, :quiet].T, 1)
    rows = rows[:, quiet:] - slope[:, None] * time[quiet:] - zero[:, None]
    return np.where(time[quiet:] < pulses.after[:, None], rows, np.nan) if masked else rows


def usual(rows: np.ndarray, heights: np.ndarray, start: int) -> np.ndarray:
    """The rows that hide no second pulse, reset or overload from sample `start` on."""
    shapes = (rows / heights[:, None])[:, start :: max(1, rows.shape[1] // 512)]
    shapes = shapes[:, np.isfinite(shapes).any(axis=0)]
    misfit = np.nanmax(np.abs(shapes - np.nanmedian(shapes, axis=0)), axis=1) * np.sqrt(heights)
    return np.asarray(misfit <= 3 * np.median(misfit))


def mean_stair(rows: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """By least squares on the rows' currents, for as far as a tenth of them reach."""
    currents = np.diff(rows, prepend=0)
    present = np.isfinite(currents)
    reach = int(np.count_nonzero(present.sum(axis=0) >= max(len(rows) / 10, 2)))
    total, weight = heights @ np.where(present, currents, 0), heights**2 @ present
    return np.cumsum(total[:reach] / weight[:reach])


def _smoothed(stair: np.ndarray, start: int) -> np.ndarray:
    """Ever more from `start` on, since the noise of a long tail would count as part of it."""
    time = np.arange(len(stair) - start)
    knots = 64 * (1.15 ** np.arange(1, 60) - 1)
    if len(time) < 16:
        return stair
    tail = LSQUnivariateSpline(time, stair[start:], knots[knots < 0.85 * len(time)])(time)
    return np.append(stair[:start], tail)


def with_room(pulses: Pulses, lead: int) -> tuple[Pulses, int]:
    """Those with the longer gaps before them, and the quiet samples that each has before `lead`.

    In a stream the first half of a gap is left out, since it holds the earlier pulse's other tails.
    """
    least, usual = np.quantile(pulses.before, [0.25, 0.55])
    if least > 0.9 * usual:  # triggered records
        return pulses[pulses.before >= least], int(least - lead)
    return pulses[pulses.before >= usual], int(usual - lead) // 2


def mean_pulse(found: Survey, steps: bool) -> MeanPulse:
    """`steps` says that the pulses are a preamplifier's."""
    pulses, lead = found.pulses, found.lead + found.pulses.scale
    lead = int(min(lead, np.median(pulses.before) - 2))
    length = int(min(np.quantile(pulses.after, 0.75), LONGEST_TAIL))
    pulses, quiet = with_room(pulses, lead)
    quiet = int(np.clip(quiet, 2, length))
    crest = max(found.settle - found.rise, 1)
    pulses = pulses[pulses.having(0, crest + found.rise + 2)]
    pulses = pulses[pulses.bright][:_MOST_ROWS]
    require(len(pulses.at), "of the larger pulses have room on both sides", FEWEST_PULSES // 4)
    # The start of each next pulse would pass for a current in the tail.
    pulses = replace(pulses, after=np.maximum(pulses.after - lead, crest + found.rise + 2))

    def measured(pulses: Pulses) -> tuple[np.ndarray, np.ndarray]:
        rows = staircases(pulses, found.leak, quiet, lead, length)
        return rows, np.nanmean(rows[:, lead + crest : lead + crest + found.rise + 1], axis=1).clip(
            1
        )

    rows, heights = measured(pulses)
    edge, half, most = (
        np.argmax(rows > s * heights[:, None], axis=1) for s in (_EDGE_SHARE, 0.5, 0.9)
    )
    rises = most - edge
    # Light dies away as an exponential, and a semiconductor's charge does not.
    drifts = steps and np.mean(rises) < 3.5 * np.mean(half - edge) + 2
    rows, heights = measured(pulses.moved(edge - int(np.median(edge))))
    kept = usual(rows, heights, lead + crest)
    rows, heights, rises = rows[kept], heights[kept], rises[kept]
    stair = mean_stair(rows, heights)
    middle = int(np.argmax(stair > _EDGE_SHARE))
    onset = int(np.flatnonzero(np.append(True, stair[1:middle] < 0.01))[-1])
    quick, slow, slowest = np.quantile(rises, [0.1, 0.9, 0.97])
    least = middle - onset + int(1.3 * slowest) + 2 if drifts or slow > 1.5 * quick else 3
    stair = _smoothed(stair, middle + int(slowest) + 64)
    scatter = np.nan_to_num(rows[:128, : len(stair)] - heights[:128, None] * stair)
    size = float(np.sqrt(np.mean(heights[:128] ** 2)))
    return MeanPulse(
        found.leak,
        stair,
        onset,
        scatter,
        size,
        float(np.quantile(heights, 0.99)),
        bool(drifts),
        least,
    )
