"""The input on which the stored gamma designs of format 2 were run, from NumPy alone."""

import numpy as np
from scipy.signal import lfilter

# Each design's decay and rise in samples, its codes a keV, and the rate of its stored spectrum.
SIGNALS = {"views": (4.0, 1, 3.0, 0.03), "filters": (2000.0, 12, 1.0, 0.0012)}


def stream(kind, rate=None, samples=2_000_000):
    """Lines at 300 and 662 keV on a flat continuum."""
    (decay, rise, gain, usual), rng = SIGNALS[kind], np.random.default_rng(0)
    count = round((rate or usual) * samples)
    kev = rng.choice([0, 300, 662], count, p=[0.4, 0.3, 0.3]) * rng.normal(1, 0.004, count)
    kev = np.where(kev > 0, kev, rng.uniform(40, 500, count))
    charge = np.bincount(rng.integers(samples, size=count), gain * kev, samples)
    signal = lfilter(np.ones(rise) / rise, [1, -np.exp(-1 / decay)], charge)
    return np.rint(1000 + signal + rng.normal(0, 2, samples)).astype(np.int16)
