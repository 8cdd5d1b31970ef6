"""The competitor of a gamma design with filters: fixed trapezoids with pile-up rejection."""

from collections.abc import Iterable

import numba
import numpy as np
from scipy.ndimage import uniform_filter1d

from pulsegate.instruments.gamma.detector_config import Filters
from pulsegate.instruments.gamma.signals.readouts import Setup

Shaping = tuple[int, int, int]  # a trapezoid's rise, its flat top, and the baselines it averages


@numba.njit
def _areas(
    codes: np.ndarray, sign: int, baseline: float, leak: float, leakage: float
) -> np.ndarray:
    """The running sum of the pole-zero corrected signal."""
    areas, lost = np.zeros(len(codes) + 1), 0.0
    for n in range(len(codes)):
        x = sign * (codes[n] - baseline)
        areas[n + 1] = areas[n] + x + lost
        lost += leak * x - leakage
    return areas


class Trapezoids:
    """Fixed trapezoids in floating point, which are told the detector's true constants.

    They share the core's trigger, and reject a pulse if it lasts longer than a lone one can or if
    another disturbs either mean. Their live time is exact, as from a perfect pulser.
    """

    def __init__(
        self, setup: Setup, filters: Filters, edges_kev: np.ndarray, shapings: Iterable[Shaping]
    ) -> None:
        self.setup, self.filters = setup, filters
        self.bins = len(edges_kev) - 1, (float(edges_kev[0]), float(edges_kev[-1]))
        self.counts = {shaping: np.zeros(len(edges_kev) - 1) for shaping in shapings}

    def add(
        self, codes: np.ndarray, start: np.ndarray, length: np.ndarray, reasons: np.ndarray
    ) -> None:
        keys, adc, filters = self.setup.readout, self.setup.adc, self.filters
        leak = -np.expm1(-1 / keys.decay_samples) if keys.decay_samples else 0
        areas = _areas(codes, adc.sign, adc.baseline, leak, keys.leakage_codes)
        edge = start - filters.lead_samples  # the end of the gap before each segment
        opens = np.append(0, (edge + length - filters.overlap_samples)[:-1]).clip(0)
        closes = np.append(edge[1:], len(codes) - filters.single_samples)
        lone = (length <= filters.single_samples) & (reasons & 3 == 0)
        for shaping in self.counts:
            rise, flat, memory = shaping
            at = edge[lone & (edge - rise >= opens) & (edge + flat + rise <= closes)]
            heights = _heights(areas, at, rise, flat)
            if memory:  # a baseline is the trapezoid's value in a gap that is long enough for it
                idle = (opens + rise)[opens + 2 * rise + flat <= edge]
                baselines = uniform_filter1d(_heights(areas, idle, rise, flat), memory)
                heights -= np.interp(at, idle, baselines)
            counts, _ = np.histogram(heights / keys.codes_per_kev, *self.bins)
            self.counts[shaping] += counts


def _heights(areas: np.ndarray, at: np.ndarray, rise: int, flat: int) -> np.ndarray:
    return (areas[at + flat + rise] - areas[at + flat] - areas[at] + areas[at - rise]) / rise
