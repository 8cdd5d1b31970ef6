"""Makes the library of a detector's own pulses, from the lone events of its recording."""

import numpy as np
from scipy.signal import lfilter
from scipy.signal.windows import tukey

from ..detector_config import Filters
from ..signals.library import Library
from ..signals.survey import Pulses
from .mean_pulse import MeanPulse, staircases, with_room
from .response import Response

MOST_SHAPES = 512
_NEGLIGIBLE = 2e-5  # of a pulse's height: the tail ends where less than this is left


def own_pulses(
    pulses: Pulses, mean: MeanPulse, response: Response, filters: Filters, rough_samples: int
) -> Library:
    """`pulses` are lone ones, at their times and with their heights.

    Each keeps its own rise, and as much of its tail as is rough. Its difference from the mean pulse
    fades out after that, so that its height is exactly the one that it is given.
    """
    level, window = mean.level, mean.onset + response.window
    stair = response.stair(level)
    level = (
        level / stair[window : window + min(filters.mean_samples, 4 * response.window + 8)].mean()
    )
    template = np.diff(np.append(0, level)) + response.leak * np.append(0, level[:-1])
    length = min(window + filters.single_samples + 3 * rough_samples, len(level))
    lead = int(np.argmax(stair > 0.3 * stair[window]))
    length = min(length, max(lead + int(np.quantile(pulses.after, 0.3)), window + 1))
    pulses, quiet = with_room(
        pulses[pulses.heights >= min(4 * filters.threshold_codes, np.median(pulses.heights))], 0
    )
    quiet = int(np.clip(quiet - lead + filters.typical_samples / 2, 2, 4 * filters.mean_samples))
    pulses = pulses[pulses.after >= min(length - lead, np.median(pulses.after))]
    order = np.argsort(pulses.heights)
    pulses = pulses[order[np.unique(np.linspace(0, len(order) - 1, MOST_SHAPES).astype(int))]]

    def rows(pulses: Pulses) -> np.ndarray:
        whole = staircases(pulses, response.leak, quiet, lead, length - lead, masked=False)
        return lfilter([1, -1], [1, response.leak - 1], whole) / pulses.heights[:, None]

    def edges(levels: np.ndarray) -> np.ndarray:
        return np.argmax(levels > 0.3 * level[:length].max(), axis=-1)

    shift = round(float(np.median(edges(rows(pulses[pulses.bright]))))) - int(edges(level))
    pulses = pulses.moved(np.full(len(pulses.at), shift))
    fade = max(min(mean.onset, length // 4), 1)
    taper = tukey(length + 1, 2 * fade / length)[1:]
    taper *= np.minimum(np.arange(length)[::-1] / max(length // 3, 1), 1)
    extra = rows(pulses) - level[:length]
    if not rough_samples:  # the simulator adds the noise anew, and a larger pulse would scale it up
        extra = _shapes_only(extra * pulses.heights[:, None]) / pulses.heights[:, None]
    extra *= taper
    heads = template[:length] + lfilter([1, response.leak - 1], [1], extra)
    left = np.abs(np.cumsum(template[::-1])[::-1])[length:]
    end = length + int(np.flatnonzero(np.append(True, left > _NEGLIGIBLE))[-1])
    tail = template[length:end]
    return Library(heads.astype(np.float32), pulses.heights, tail.astype(np.float32), lead)


def _shapes_only(rows: np.ndarray) -> np.ndarray:
    """The principal components that stand clear of the noise, which most of them are."""
    left, sizes, right = np.linalg.svd(rows, full_matrices=False)
    noise = np.median(sizes) * (1 + np.sqrt(min(rows.shape) / max(rows.shape)))
    return np.asarray(
        left * sizes * (sizes > 2 * noise) * (1 - (noise / sizes.clip(1e-9)) ** 2) @ right
    )
