"""The pole-zero filter and the equaliser, in floating point, along an array's last axis."""

from collections.abc import Sequence

import numpy as np
from scipy.signal import lfilter

from ..detector_config import EqualiserSection


def delayed(x: np.ndarray, samples: int) -> np.ndarray:
    y = np.zeros_like(x)
    y[..., samples:] = x[..., : max(x.shape[-1] - samples, 0)]
    return y


def pole_zero(level: np.ndarray, leak: float) -> np.ndarray:
    """The current. The first sample has none before it, and so none."""
    current = np.zeros(level.shape)
    current[..., 1:] = level[..., 1:] - (1 - leak) * level[..., :-1]
    return current


def section_sum(charge: np.ndarray, delay: int, length: int, memory: int) -> np.ndarray:
    """A section's output before its gain, from the running sum of the current."""
    late = delayed(charge, delay)
    box = late - delayed(late, length)
    if not memory:
        return box
    *rows, samples = box.shape
    padded = np.pad(box, [*[(0, 0)] * len(rows), (0, -samples % length)])
    combed = lfilter([1], [1, 2.0**-memory - 1], padded.reshape(*rows, -1, length), axis=-2)
    return np.asarray(combed.reshape(*rows, -1)[..., :samples])


def equalised(current: np.ndarray, sections: Sequence[EqualiserSection], boost: int) -> np.ndarray:
    if not sections:
        return current * 2**boost
    charge, total = np.cumsum(current, axis=-1), current * 2**boost
    for section in sections:
        total += section.gain * section_sum(charge, section.delay, section.length, section.memory)
    return total


def trapezoid(current: np.ndarray, rise: int) -> np.ndarray:
    """With no flat top, and scaled so that a step gives its height."""
    area = np.cumsum(np.cumsum(current - delayed(current, rise), axis=-1), axis=-1)
    return (area - delayed(area, rise)) / rise


def light_of(level: np.ndarray, plain: np.ndarray, samples: int, is_current: bool) -> np.ndarray:
    """What goes with the photoelectrons: the signal itself, or else a preamplifier's current."""
    source = plain if is_current else level / samples
    return np.cumsum(source - delayed(source, samples), axis=-1)


def tail_margin(light: np.ndarray, threshold: float, share: float) -> np.ndarray:
    """What a rough tail adds to the threshold: nearly the root of a sum of the two variances."""
    rise = share * light.clip(0)
    return np.min([rise / n + threshold * (n - 1) ** 2 / (2 * n) for n in (1, 2, 4, 8)], axis=0)
