"""The competitor of a gamma design with filters: fixed trapezoids with pile-up rejection."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.signal import lfilter


def trapezoids(detector: Any, signal: Any, first: int) -> Iterator[tuple[int, np.ndarray]]:
    """For each rise in samples, the energies of the pulses after sample `first` that it keeps.

    They are in floating point and are told the detector's true response, baseline and gain. Their
    trigger knows every pulse's time, and their flat top just holds the slowest pulse.
    """
    above, below = detector.system
    level = detector.sign * (signal.codes - float(detector.baseline))
    current = lfilter(below, above, level) - detector.leakage_codes
    area = np.append(0, np.cumsum(np.cumsum(current)))
    slowest = max(detector.drift_ns) + 3 * sum(detector.low_pass_ns)
    flat, starts = int(np.ceil(slowest / detector.sample_ns)) + 2, signal.times.astype(int)
    gaps = np.diff(starts, prepend=0, append=len(level))
    for rise in np.unique(np.geomspace(4, 600, 40).round().astype(int)):
        at = starts[(np.minimum(gaps[:-1], gaps[1:]) >= rise + flat) & (starts >= first)]
        heights = area[at + flat + rise] - area[at + flat] - area[at] + area[at - rise]
        yield int(rise), heights / rise / detector.codes_per_kev
