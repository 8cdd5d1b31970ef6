"""The dense tagger in floating point. The firmware is checked against this."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

Network = Callable[[np.ndarray], np.ndarray]


def normalise(pulses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Scale positive-going records to run from 0 to 1. Returns them and their spans in codes."""
    above = pulses - pulses.min(1, keepdims=True).astype(np.float64)
    span = above.max(1)
    above /= np.maximum(span, 1)[:, None]
    return above, span


def block_samples(record_samples: int) -> int:
    """The matched filters see the residual summed in blocks of this many samples.

    That is 64 blocks, or up to 128 where those would be longer than 16 samples.
    """
    return max(min(-(-record_samples // 64), 16), -(-record_samples // 128))


def block_count(record_samples: int) -> int:
    return -(-record_samples // block_samples(record_samples))


def block_integer_bits(record_samples: int) -> int:
    """The filters' input is bounded, at a mean residual of about a quarter of the record's span."""
    return (block_samples(record_samples) - 1).bit_length() - 2


def block_sums(records: np.ndarray) -> np.ndarray:
    samples = records.shape[1]
    return np.add.reduceat(records, np.arange(0, samples, block_samples(samples)), axis=1)


@dataclass(frozen=True)
class Tagger:
    """An autoencoder, and the matched filters of the default score (None for the paper's)."""

    autoencoder: Network
    filters: Network | None

    def scores(self, pulses: np.ndarray) -> np.ndarray:
        normalised, span = normalise(pulses)
        residual = normalised - self.autoencoder(normalised)
        filters, limit = self.filters, 2.0 ** block_integer_bits(pulses.shape[1])
        if filters is None:
            return np.mean(residual**2, axis=1)
        return span**2 * residual_score(residual, lambda b: filters(b.clip(-limit, limit)))


def residual_score(residual: np.ndarray, filters: Network) -> np.ndarray:
    """The variance, which sees any fault, plus the squared peak of the matched filters."""
    return residual.var(1) + np.abs(filters(block_sums(residual))).max(1) ** 2
