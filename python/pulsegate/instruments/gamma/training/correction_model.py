"""With filters: the attention U-Net that weighs the terms, and what its training minimises."""

from typing import Any

import pulsegate.network.keras_setup  # noqa: F401

# isort: split
import keras
import numpy as np
from keras import layers, ops

from ..config import Config
from ..reference.sums import CLASSICAL, FACTORS, RATIOS, ROWS
from .model import ENERGY_STRIDE, Layers
from .trials import BINS, Trial

KNOTS = 2 ** np.arange(7) - 1  # the rows between which the lost pulses' factor is straight
NOISE_FORGIVEN = 0.85  # the terms' noise averages out as frames are added, and a bias does not
SMALLNESS = 0.02  # the weight of the factors' mean square, which keeps unneeded ones at 0


def build_model(config: Config, quantized: bool = False) -> keras.Model:
    """From `network_inputs` to each row's factors, which start at 0.

    The formats do not depend on the weights, so any training loads into the same core.
    """
    keys, make = config.network, Layers(config, _Formats() if quantized else None)
    matrix, x = make.input("matrix", (ROWS, 1, config.views[0].duration_bins + 2), signed=False)
    counters, ratios = make.input("counters", (len(RATIOS),), signed=True)
    rate = make.dense(ratios, "rate_hidden", 16)

    def embedded(x: Any, name: str) -> Any:
        if not keys.rate_embedding:
            return make.activation(x, name)
        bias = make.dense(rate, f"{name}_rate", x.shape[-1], "linear")
        return make.add([x, layers.Reshape((1, 1, -1), name=f"{name}_pixel")(bias)], name)

    x, skips = embedded(make.conv(x, "stem", keys.channels[0], (3, 1), kind="linear"), "fine"), []
    for level, width in enumerate(keys.channels[1:], 1):
        skips.append(x)
        x = make.conv(x, f"down{level}", width, (ENERGY_STRIDE, 1), (ENERGY_STRIDE, 1))
    whole = layers.Concatenate(name="whole")([layers.Flatten(name="coarse")(x), rate])
    x = make.decoder(x, skips)
    for i, width in enumerate(keys.head_channels):
        x = make.conv(x, f"head{i}", width, (3, 1))
    terms = make.conv(x, "terms", FACTORS - 1, (1, 1), kind="linear")

    knots = make.dense(make.dense(whole, "knots_hidden", 16), "knots", len(KNOTS), "linear")
    curve = make.dense(knots, "curve", ROWS, "linear", use_bias=False, trainable=False)
    curve = layers.Reshape((ROWS, 1, 1), name="lost")(curve)
    model = keras.Model([matrix, counters], layers.Concatenate(name="factors")([curve, terms]))
    model.get_layer("curve").set_weights([_lines(np.arange(ROWS), KNOTS)])
    for layer in map(model.get_layer, ("terms", "knots")):
        layer.set_weights([0 * weights for weights in layer.get_weights()])
    return model


class _Formats(dict[str, int]):
    """Integer bits: 2 for weights and for the factors, and 4 for other activations."""

    def __missing__(self, name: str) -> int:
        return 2 if "/" in name or name in ("terms_out", "knots_out", "curve_out") else 4


def _lines(places: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """The matrix that joins values at the knots by straight lines."""
    return np.array([np.interp(places, knots, one) for one in np.eye(len(knots))], np.float32)


def targets(trial: Trial, blur: np.ndarray) -> np.ndarray:
    """For `Misfit`, in each bin: the terms, their noises, the classical error and its weight."""
    sums, expected = trial.sums, trial.truth @ blur
    total = max(expected.sum(), 1)
    error = (sums.counts() - trial.truth) @ blur
    weight = 1 / (expected + 0.3 * total / BINS) / total
    weight /= np.sqrt(weight @ error**2 + 1e-6)  # so that the worst frames do not swamp the rest
    # A fit would shrink every noisy term, unless it is told what the noise adds to the misfit.
    lost = 2 * (sums.squares.sum() / max(sums.weights.sum(), 1) - 1)
    noises = np.append(lost, NOISE_FORGIVEN * sums.noises)[:, None] * (blur**2 @ weight)
    return np.vstack([sums.weighed, noises * sums.weighed, error, weight]).T.astype(np.float32)


class Misfit:
    """The blurred spectrum's chi-square, less what the noise of the terms adds to it."""

    __name__ = "misfit"

    def __init__(self, blur: np.ndarray) -> None:
        self.blur = blur.astype(np.float32)
        self.joining = _lines((np.arange(BINS) + 0.5) * ROWS / BINS, np.arange(ROWS) + 1)

    def __call__(self, truth: Any, rows: Any) -> Any:
        terms, noises = truth[..., :FACTORS], truth[..., FACTORS : 2 * FACTORS]
        factors = ops.einsum("frt,rb->fbt", rows[:, :, 0], self.joining)
        error = truth[..., -2] + ops.matmul(ops.sum(factors * terms, axis=-1), self.blur)
        weights = factors[..., 1:] + CLASSICAL[1:, 0].astype(np.float32)
        noise = ops.sum(noises[..., 1:] * weights**2, axis=-1) + noises[..., 0] * factors[..., 0]
        misfit = ops.sum(truth[..., -1] * error**2 - noise, axis=-1)
        return 100 * misfit + SMALLNESS * ops.mean(rows**2, axis=(1, 2, 3))
