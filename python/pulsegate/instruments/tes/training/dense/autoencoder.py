"""Train the variational autoencoder in floating point.

A few hundred records cannot fix tens of thousands of weights. So the encoder is trained on each
record's leading principal components, scaled to unit variance, and a linear decoder answers in the
same terms. Those fixed maps are then folded into the outer layers, leaving a plain dense network.
"""

from dataclasses import replace

import numpy as np

from ...config import Model
from ...dense.formats import SAMPLE_FRACTION
from ...dense.layers import Dense
from ..fitting import Loss, fit, keras
from .subspace import Subspace

_LEARNING_RATE = 1e-3
_FIRST_LOG_SIGMA = -5.0


class _Sampling(keras.layers.Layer):
    """Draws the latent vector, and adds its divergence from the unit normal to the loss."""

    def __init__(self, weight: float, seed: int) -> None:
        super().__init__()
        self.weight = weight
        self.seeds = keras.random.SeedGenerator(seed)

    def call(self, mean: keras.KerasTensor, log_sigma: keras.KerasTensor) -> keras.KerasTensor:
        sigma = keras.ops.exp(log_sigma)
        divergence = keras.ops.sum((mean**2 + sigma**2 - 1) / 2 - log_sigma, axis=1)
        self.add_loss(self.weight * keras.ops.mean(divergence))
        return mean + sigma * keras.random.normal(keras.ops.shape(mean), seed=self.seeds)


def train_autoencoder(
    records: np.ndarray,
    span: np.ndarray,
    subspace: Subspace,
    config: Model,
    steps: int,
    rng: np.random.Generator,
) -> list[Dense]:
    """The layers from a normalised record to its reconstruction, by way of the latent mean."""
    samples = records.shape[1]
    coefficients = subspace.coefficients(records)
    # Even without noise, no component is known better than to an ADC code or a few rounding steps.
    finest = max(1 / span.max(), 2.0 ** (4 - SAMPLE_FRACTION))
    scale = np.maximum(np.sqrt(np.average(coefficients**2, 0, span**2)), finest)
    inputs = coefficients / scale
    sigmoid = config.output == "sigmoid"
    layers = _starting_layers(config, len(scale), rng)
    if sigmoid:
        level = subspace.mean.clip(1e-4, 1 - 1e-4)
        kernel = np.zeros((config.width, samples))
        layers[-1] = Dense("reconstruction", kernel, np.log(level / (1 - level)), "sigmoid")
        targets = records
        loss: Loss = log_squared_error
    else:
        unexplained = np.sum(subspace.residuals(records) ** 2, axis=1)
        targets, loss = np.c_[inputs, unexplained], _log_subspace_error(scale)

    model = _variational(layers, samples, int(rng.integers(2**31)))
    fit(model, inputs, targets, loss=loss, learning_rate=_LEARNING_RATE, steps=steps, rng=rng,
        label="float training")  # fmt: skip
    first, *middle, last = (_trained(layer, model) for layer in layers)

    kernel = subspace.axes.T / scale @ first.kernel
    first = Dense(first.name, kernel, first.bias - subspace.mean @ kernel, first.activation)
    if not sigmoid:  # each component comes back with the offset that goes with it
        offsets = np.linalg.lstsq(inputs * span[:, None], (records - subspace.mean).mean(1) * span)
        basis = subspace.axes * scale[:, None] + offsets[0][:, None]
        last = Dense(last.name, last.kernel @ basis, last.bias @ basis + subspace.mean, "linear")
    return [first, *middle, last]


def _trained(layer: Dense, model: keras.Model) -> Dense:
    kernel, bias = model.get_layer(layer.name).get_weights()
    return replace(layer, kernel=kernel.astype(np.float64), bias=bias.astype(np.float64))


def _starting_layers(config: Model, components: int, rng: np.random.Generator) -> list[Dense]:
    """A network that passes the leading components unchanged, as relu(x) - relu(-x).

    The other hidden units start unheard, and learn the curvature of the family of pulse shapes.
    """
    width, latent = config.width, min(config.latent, components)
    paired = 2 * latent
    split = np.c_[np.eye(latent), -np.eye(latent)]

    def hidden(name: str, inputs: int, passing: np.ndarray) -> Dense:
        kernel = np.zeros((inputs, width))
        heard = inputs if inputs == width else min(latent, 4)
        kernel[:heard, paired:] = rng.normal(0, heard**-0.5, (heard, width - paired))
        kernel[: len(passing), :paired] = passing
        bias = np.r_[np.zeros(paired), rng.normal(0, 0.5, width - paired)]
        return Dense(name, kernel, bias, "relu")

    def joining(name: str, outputs: int) -> Dense:
        kernel = np.zeros((width, outputs))
        kernel[:paired, :latent] = split.T
        return Dense(name, kernel, np.zeros(outputs), "linear")

    return [
        hidden("encoder_1", components, split),
        hidden("encoder_2", width, split.T @ split),
        joining("latent", config.latent),
        hidden("decoder_1", config.latent, split),
        hidden("decoder_2", width, split.T @ split),
        joining("reconstruction", components),
    ]


def _variational(layers: list[Dense], samples: int, seed: int) -> keras.Model:
    x = inputs = keras.Input(layers[0].kernel.shape[:1])
    for layer in layers:
        dense = keras.layers.Dense(len(layer.bias), layer.activation, name=layer.name)
        hidden, x = x, dense(x)
        dense.set_weights([layer.kernel, layer.bias])
        if layer.name == "latent":
            log_sigma = keras.layers.Dense(
                len(layer.bias),
                kernel_initializer="zeros",
                bias_initializer=keras.initializers.Constant(_FIRST_LOG_SIGMA),
            )(hidden)
            # The log of the squared error is a Gaussian's log-likelihood over samples / 2.
            x = _Sampling(2 / samples, seed)(x, log_sigma)
    return keras.Model(inputs, x)


def log_squared_error(record: keras.KerasTensor, output: keras.KerasTensor) -> keras.KerasTensor:
    """The logarithm makes each record count alike, so a bad one that slipped in counts little."""
    return keras.ops.log(keras.ops.mean((record - output) ** 2, axis=1) + 1e-14)


def _log_subspace_error(scale: np.ndarray) -> Loss:
    """The same loss from components; a target ends with the error that lies outside them."""
    weight = scale.astype(np.float32)

    def loss(target: keras.KerasTensor, output: keras.KerasTensor) -> keras.KerasTensor:
        inside = keras.ops.sum(((target[:, :-1] - output) * weight) ** 2, axis=1)
        return keras.ops.log(inside + target[:, -1] + 1e-11)

    return loss
