"""The peer of `run gamma-hpge`: dspeed's pole-zero and trapezoid, with that design's constants."""

import time
from pathlib import Path

import numpy as np

from pulsegate.instruments import open_design
from pulsegate.instruments.gamma.config import filters_of

# dspeed is fastest on float64 records that stay in the cache.
BLOCK = 8, 8000


def samples_a_second(recording: Path) -> float:
    """On a .npy stream, from its codes to the shaped signal, which is not kept."""
    from dspeed.processors import pole_zero, trap_norm

    config, codes = open_design("gamma-hpge").config, np.load(recording, mmap_mode="r")
    filters, (signal, cancelled, shaped) = filters_of(config), np.empty((3, *BLOCK))
    blocks = codes[: len(codes) - len(codes) % signal.size].reshape(-1, *BLOCK)

    def seconds(some: np.ndarray) -> float:
        start = time.process_time()
        for block in some:
            np.subtract(block, float(config.adc.baseline), out=signal)
            pole_zero(signal, filters.decay_samples, cancelled)
            trap_norm(cancelled, filters.mean_samples, filters.single_samples, shaped)
        return time.process_time() - start

    seconds(blocks[:1])  # numba compiles
    return float(blocks.size / seconds(blocks))
