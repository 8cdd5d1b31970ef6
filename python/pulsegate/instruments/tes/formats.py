"""The tagger's sizes and number formats. None depends on the weights, so one core serves any.

hls/tes/formats.hpp holds the same numbers for the kernels.
"""

from dataclasses import dataclass

import numpy as np

from pulsegate.firmware.kernel import Word

from .layout import BLOCKS

MEAN_FRACTION = 5  # of block means, linear measures, residuals and results in codes
FEATURE_FRACTION = 16
SCORE_FRACTION = 8
ARRIVAL_SCALE = 256  # samples that a timing output of 1 stands for
LARGEST_SIZE = 2**17 - 1

MEASURES = ("size", "lag", "baseline", "pretrigger_delta")  # the height filters follow these
HEIGHT_FILTERS = 8
KNOTS = 10  # height filter k suits the place (k + 1) / KNOTS
# The degrees of each feature's Chebyshev polynomials, in a pulse's place and in its phase.
FEATURES = tuple(
    (place, phase) for phase, count in enumerate((5, 4, 3, 2, 1, 1, 1)) for place in range(count)
)
LATENTS, HIDDEN, COMPONENTS = 4, 24, 12

REASONS = ("", "second pulse", "tail", "rising edge", "other")
FILTERS = {"tail": 2, "rising edge": 6, "other": 2, "second pulse": 30}  # in this order
FILTER_REASONS = np.repeat([REASONS.index(name) for name in FILTERS], list(FILTERS.values()))
SHAPE_FREE_REASONS = np.array([REASONS.index(n) for n in ("second pulse", "rising edge", "other")])
RIPPLE_SCALE = 128  # what the tests that need no shape find is multiplied by this, as by a filter
SEGMENTS = 14  # of the range of sizes; each has its own gain for each filter
# A gain has four bits of exponent above four of mantissa.
GAINS = (16 + np.arange(256) % 16) * 2.0 ** (-9 - np.arange(256) // 16)


@dataclass(frozen=True)
class Fixed:
    """Signed numbers of so many bits, of which so many are fraction."""

    bits: int
    fraction: int = 0

    @property
    def word(self) -> Word:
        return Word(self.bits, signed=True)

    @property
    def largest(self) -> float:
        return (2 ** (self.bits - 1) - 1) / 2**self.fraction

    def rounded(self, values: np.ndarray) -> np.ndarray:
        step = 2.0**-self.fraction
        return np.rint(np.clip(values, -self.largest, self.largest) / step) * step


LEVEL = Fixed(22, MEAN_FRACTION)  # a block's mean less another, the baseline or the drawn pulse
MEASURE = Fixed(24, MEAN_FRACTION)
TIMING = Fixed(24, 21)
SHAPE = Fixed(22, 19)  # a pulse of size 1, its reconstruction and the components of that
FEATURE = Fixed(18, FEATURE_FRACTION)
LATENT = Fixed(18, 14)  # and, from 0 up, the hidden units
CONSTANT = Fixed(21)
RIPPLE = Fixed(9, 9)
OFFSET = Fixed(21, 2)  # of a linear measure
HIGHEST_THRESHOLD = CONSTANT.largest / 2**SCORE_FRACTION

# Each matrix of weights: its rows, its columns and their format.
VAE_LAYERS = {
    "encoder": (BLOCKS + len(FEATURES), LATENTS, Fixed(16, 6)),
    "hidden": (2 + LATENTS, HIDDEN, Fixed(16, 11)),
    "components": (len(FEATURES) + LATENTS + HIDDEN, COMPONENTS, Fixed(16, 12)),
    "basis": (COMPONENTS, BLOCKS, Fixed(16, 15)),
}
LINEAR_FILTERS = {
    "measures": (BLOCKS, len(MEASURES) + HEIGHT_FILTERS, Fixed(18, 15)),
    "timing": (len(FEATURES), 2, Fixed(21, 18)),
    "matched": (BLOCKS, len(FILTER_REASONS), Fixed(8)),
}
FORMATS = {name: fixed for name, (*_, fixed) in (VAE_LAYERS | LINEAR_FILTERS).items()}
