"""What training minimises. Roots keep the frames that have few counts from swamping the rest."""

import math
from typing import Any

import pulsegate.network.keras_setup  # noqa: F401

# isort: split
import numpy as np
from keras import ops
from scipy.special import ndtr

from ..metrics import KL_FLOOR, MSE_UNIT

MSE_WEIGHT = 0.05
LEAK_WEIGHT = 0.8
RATE_WEIGHT = 0.5
_REGION_BINS, _TYPICAL_BLUR = 16, 2.2
_TYPICAL_PULSES = 1e5  # that the analyser measures in a frame


def spectrum_loss(truth: Any, logits: Any) -> Any:
    shares = ops.softmax(math.log(2) * logits)
    log_ratio = ops.log((truth + KL_FLOOR) / (shares + KL_FLOOR))
    kl = 0.5 * ops.sum((truth - shares) * log_ratio, axis=-1)
    mse = ops.mean(ops.square(truth - shares), axis=-1) / MSE_UNIT
    # Softmax ignores a common offset, which would otherwise drift and cost integer bits.
    offset = ops.square(ops.mean(logits, axis=-1))
    error = ops.sqrt(kl + 1e-3) + MSE_WEIGHT * ops.sqrt(mse + 0.1)
    return error + LEAK_WEIGHT * _leak(truth, shares) + 1e-4 * offset


def _leak(truth: Any, shares: Any) -> Any:
    """The counts that the peak-shape corrector would move in error across any region's edge.

    They are counted in sigmas of that region. The logarithm forgives an edge that cuts a line.
    """
    distance = np.arange(_REGION_BINS) - (_REGION_BINS - 1) / 2
    crossing = np.sign(distance) * ndtr(-np.abs(distance) / _TYPICAL_BLUR)

    def filtered(values: Any, taps: np.ndarray) -> Any:
        return ops.conv(values[..., None], taps.astype(np.float32)[:, None, None])[..., 0]

    variance = (filtered(truth, np.ones(_REGION_BINS)) + 1e-4) / _TYPICAL_PULSES
    pulls = ops.square(filtered(shares - truth, crossing)) / variance
    return ops.sqrt(ops.mean(ops.log1p(pulls), axis=-1) + 1e-3)


def rate_loss(truth: Any, correction: Any) -> Any:
    return RATE_WEIGHT * ops.sqrt(ops.square(truth - correction)[:, 0] + 1e-3)
