"""Fixed-point formats, and real values as integer codes."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

# Magnitude bits of what no quantizer gives a format. One 25 x 18 DSP slice takes their product.
VALUE_BITS = 24
WEIGHT_BITS = 17


@dataclass(frozen=True)
class Rounding:
    """clip(round(x * 2**scale) + offset, low, high), read as a code with `fraction` bits."""

    fraction: int
    low: int
    high: int
    scale: int
    offset: int = 0

    @classmethod
    def to(cls, fraction: int, low: float, high: float) -> "Rounding":
        return cls(fraction, int(low), int(high), fraction)

    @classmethod
    def holding(cls, peak: float, bits: int, signed: bool = True) -> "Rounding":
        """The finest format of this many magnitude bits for values up to `peak`."""
        return cls.to(bits - math.frexp(peak)[1], -(signed << bits), (1 << bits) - 1)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        codes = np.rint(values * 2.0**self.scale) + self.offset
        return codes.clip(self.low, self.high) / 2.0**self.fraction

    def of_code(self, code: int, fraction: int) -> int:
        rounded = round(code * Fraction(2) ** (self.scale - fraction)) + self.offset
        return min(max(rounded, self.low), self.high)


def exact_fraction(values: np.ndarray, most_bits: int) -> int | None:
    """The fewest fraction bits that hold the values exactly, if `most_bits` magnitude bits do."""
    mantissas, exponents = np.frexp(np.asarray(values, np.float64))
    whole = np.abs(mantissas * 2.0**53).astype(np.int64)
    lowest_ones = np.frexp((whole & -whole).astype(np.float64))[1] - 54 + exponents
    fraction = -int(lowest_ones[whole > 0].min(initial=0))
    return fraction if np.abs(values).max() < 2.0 ** (most_bits - fraction) else None


def as_codes(values: np.ndarray) -> tuple[np.ndarray, int]:
    """Integer codes and their fraction bits, for values that are already rounded."""
    fraction = exact_fraction(values, 62)
    if fraction is None:
        raise OverflowError
    return (values * 2.0**fraction).astype(np.int64), fraction
