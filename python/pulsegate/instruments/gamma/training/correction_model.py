"""With filters: the attention U-Net that weighs the terms, and what its training minimises."""

from typing import Any

import pulsegate.network.keras_setup  # noqa: F401

# isort: split
import keras
import numpy as np
from keras import layers, ops

from ..config import Config
from ..reference.sums import EDGES, FACTORS, RATIOS, ROWS
from .model import ENERGY_STRIDE, Layers
from .trials import BINS, Trial

KNOTS = 2 ** np.arange(8) // 2  # the edges between which the lost pulses' factor is straight
SMALLNESS = 0.05  # the weight of the factors' mean square, which keeps unneeded ones at 0
SMOOTHNESS = 100  # and of their steps from edge to edge, which would follow a frame's own noise
BROAD_BINS = 12  # the sigma of a second blur, after which a bias stands clear of the noise


def build_model(config: Config, quantized: bool = False) -> keras.Model:
    """From `network_inputs` to the factors at each row's edges, which start at 0.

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
    terms = layers.ZeroPadding2D(((1, 0), (0, 0)), name="no_sums")(terms)

    knots = make.dense(make.dense(whole, "knots_hidden", 16), "knots", len(KNOTS), "linear")
    curve = make.dense(knots, "curve", EDGES, "linear", use_bias=False, trainable=False)
    curve = layers.Reshape((EDGES, 1, 1), name="lost")(curve)
    model = keras.Model([matrix, counters], layers.Concatenate(name="factors")([curve, terms]))
    model.get_layer("curve").set_weights([_lines(np.arange(EDGES), KNOTS)])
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
    """For `Misfit`, in each bin and as shares of the true counts: the terms, the classical
    spectrum's error and noise, and what a unit of the first factor adds to the misfit by noise."""
    sums, spread = trial.sums, blur**2
    error = (sums.counts() - trial.truth) @ blur
    # The truth is that of these very pulses, so only the lost ones and the terms add noise.
    noise = np.sqrt((sums.variance - sums.weights + 0.05 * (trial.truth + 1)).clip(0) @ spread)
    lost = sums.squares.sum() / max(sums.weights.sum(), 1) - 1
    added = lost * sums.weighed[0] * (spread @ (1 / noise.clip(0.03))) / np.sqrt(2)
    rows = np.vstack([sums.weighed, error, noise, added]) / max((trial.truth @ blur).sum(), 1)
    return rows.T.astype(np.float32)


class Misfit:
    """The percentage of the counts that are misplaced, rounded off within the counting noise.

    Squared errors would spend the network on the few bins at the threshold. A fit would also shrink
    the lone pulses' weight to lessen their noise, which averages out as frames are added, so that
    gain is taken away.
    """

    __name__ = "misfit"

    def __init__(self, blur: np.ndarray) -> None:
        self.blur = blur.astype(np.float32)
        spread = np.exp(-0.5 * ((np.arange(BINS) - np.arange(BINS)[:, None]) / BROAD_BINS) ** 2)
        self.broadening = (spread / spread.sum(1, keepdims=True)).astype(np.float32)
        self.joining = _lines((np.arange(BINS) + 0.5) * ROWS / BINS, np.arange(EDGES))

    def __call__(self, truth: Any, edges: Any) -> Any:
        terms, (error, noise, added) = truth[..., :FACTORS], ops.unstack(truth[..., -3:], axis=-1)
        factors = ops.einsum("fet,eb->fbt", edges[:, :, 0], self.joining)
        error = error + ops.matmul(ops.sum(factors * terms, axis=-1), self.blur)
        fine = ops.sqrt(error**2 + noise**2 + 1e-12) - added * factors[..., 0]
        broad = ops.sqrt(ops.matmul(error, self.broadening) ** 2 + noise**2 / 6 + 1e-12)
        steps = edges[:, 2:, :, 1:] - edges[:, 1:-1, :, 1:]
        size, roughness = (ops.mean(x**2, axis=(1, 2, 3)) for x in (edges, steps))
        return 100 * ops.sum(fine + 2 * broad, axis=-1) + SMALLNESS * size + SMOOTHNESS * roughness
