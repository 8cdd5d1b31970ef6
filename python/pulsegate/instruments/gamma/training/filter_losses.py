"""What training minimises in a design with filters: a log-likelihood for each output."""

from typing import Any

import pulsegate.network.keras_setup  # noqa: F401

# isort: split
import numpy as np
from keras import ops

from ..filter_reference import trailing_mean

COUNTS_UNIT = 100  # keeps the gradients near the clipping norm


def pairs_loss(truth: Any, factors: Any) -> Any:
    """`truth` is each row's pairs without their sign, then their excess over the true ones."""
    pairs, excess = truth[..., 0], truth[..., 1]
    spread = trailing_mean(np.eye(factors.shape[-1])).astype(np.float32)
    added, variance = ops.matmul(factors * pairs, spread), ops.matmul(pairs, spread) + 0.01
    # The misfit over its variance, less the part that no factor changes.
    misfit = (0.5 * added - excess) * added / variance
    beyond = ops.relu(ops.abs(factors) - 1)
    return ops.sum(misfit + (0.02 + pairs) * beyond**2 + 0.01 * factors**2, axis=-1) / COUNTS_UNIT


def lost_loss(truth: Any, factor: Any) -> Any:
    """`truth` is the factor that gives the frame its true total, then its weight."""
    return (truth[:, 1] * (factor[:, 0] - truth[:, 0]) ** 2 + factor[:, 0] ** 2) / 2 / COUNTS_UNIT
