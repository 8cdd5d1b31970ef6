"""What training minimises. Roots keep the frames that have few counts from swamping the rest."""

import math
from typing import Any

import pulsegate.network.keras_setup  # noqa: F401

# isort: split
from keras import ops

from ..metrics import KL_FLOOR, MSE_UNIT

MSE_WEIGHT = 0.05
RATE_WEIGHT = 0.5


def spectrum_loss(truth: Any, logits: Any) -> Any:
    shares = ops.softmax(math.log(2) * logits)
    log_ratio = ops.log((truth + KL_FLOOR) / (shares + KL_FLOOR))
    kl = 0.5 * ops.sum((truth - shares) * log_ratio, axis=-1)
    mse = ops.mean(ops.square(truth - shares), axis=-1) / MSE_UNIT
    # Softmax ignores a common offset, which would otherwise drift and cost integer bits.
    offset = ops.square(ops.mean(logits, axis=-1))
    error = ops.sqrt(kl + 1e-3) + MSE_WEIGHT * ops.sqrt(mse + 0.1)
    return error + 1e-4 * offset


def rate_loss(truth: Any, correction: Any) -> Any:
    return RATE_WEIGHT * ops.sqrt(ops.square(truth - correction)[:, 0] + 1e-3)
