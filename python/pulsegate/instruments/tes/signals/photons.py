"""The photons that a simulated sensor absorbs."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Photons:
    trace: np.ndarray  # the row that each one falls in
    time: np.ndarray
    energy_ev: np.ndarray
    slow_share: np.ndarray  # of its heat, which has to cross the absorber first
