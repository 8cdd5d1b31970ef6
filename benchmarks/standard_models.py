"""The architectures of hls4ml's tutorial and of MLPerf Tiny, with seeded weights and inputs."""

from collections.abc import Callable

import pulsegate.network.keras_setup  # noqa: F401

# isort: split
import keras
import numpy as np
import qkeras
from keras import layers

_SIX_BITS = dict.fromkeys(["kernel_quantizer", "bias_quantizer"], "quantized_bits(6,0,alpha=1)")


def jet_tagger(quantized: bool = False) -> list[keras.Layer]:
    stack = [keras.Input((16,))]
    for units in (64, 32, 32, 5):
        stack += [qkeras.QDense(units, **_SIX_BITS) if quantized else layers.Dense(units)]
        stack += [layers.Activation("softmax") if units == 5 else _relu(quantized)]
    return stack


def svhn(quantized: bool = False) -> list[keras.Layer]:
    stack = [keras.Input((32, 32, 3))]
    for filters in (16, 16, 24):
        if quantized:
            stack += [qkeras.QConv2DBatchnorm(filters, 3, **_SIX_BITS)]
        else:
            stack += [layers.Conv2D(filters, 3, use_bias=False), layers.BatchNormalization()]
        stack += [_relu(quantized), layers.MaxPooling2D(2)]
    stack += [layers.Flatten()]
    for units in (42, 64):
        dense, options = (qkeras.QDense, _SIX_BITS) if quantized else (layers.Dense, {})
        stack += [dense(units, use_bias=False, **options), layers.BatchNormalization()]
        stack += [_relu(quantized)]
    return [*stack, layers.Dense(10), layers.Activation("softmax")]


def autoencoder() -> list[keras.Layer]:
    stack = [keras.Input((640,))]
    for units in (*[128] * 4, 8, *[128] * 4):
        stack += [layers.Dense(units), layers.BatchNormalization(), _relu()]
    return [*stack, layers.Dense(640)]


def keyword_spotter() -> list[keras.Layer]:
    stack = [keras.Input((49, 10, 1)), layers.Conv2D(64, (10, 4), 2, "same")]
    stack += [layers.BatchNormalization(), _relu(), layers.Dropout(0.2)]
    for _ in range(4):
        for convolution in (layers.DepthwiseConv2D(3, padding="same"), layers.Conv2D(64, 1)):
            stack += [convolution, layers.BatchNormalization(), _relu()]
    stack += [layers.Dropout(0.4), layers.AveragePooling2D((24, 5)), layers.Flatten()]
    return [*stack, layers.Dense(12, activation="softmax")]


ARCHITECTURES: dict[str, Callable[[], list[keras.Layer]]] = {
    "jet tagger, float": jet_tagger,
    "jet tagger, 6 bits": lambda: jet_tagger(quantized=True),
    "SVHN, pruned, float": svhn,
    "SVHN, pruned, 6 bits": lambda: svhn(quantized=True),
    "MLPerf Tiny autoencoder": autoencoder,
    "MLPerf Tiny keywords": keyword_spotter,
}


def sample_inputs(model: keras.Model, items: int, seed: int = 1) -> np.ndarray:
    """Normal values, with a gain for each item so that items differ after pooling."""
    random, shape = np.random.default_rng(seed), model.inputs[0].shape[1:]
    gains = random.uniform(0.5, 1.5, (items, *(1 for _ in shape)))
    return (random.normal(0, 1, (items, *shape)) * gains).astype(np.float32)


def standard_model(name: str) -> keras.Model:
    """Its batch statistics are those of its inputs, as they would be after training."""
    keras.utils.set_random_seed(0)
    random = np.random.default_rng(0)
    model = keras.Sequential(ARCHITECTURES[name]())
    x = sample_inputs(model, 32, seed=0)
    for layer in model.layers:
        for weight in layer.trainable_weights:
            if weight.name in ("bias", "beta"):
                weight.assign(random.normal(0, 0.1, weight.shape))
            elif weight.name == "kernel" and "pruned" in name:
                weight.assign(np.where(np.abs(weight) > np.median(np.abs(weight)), weight, 0))
        if isinstance(layer, layers.BatchNormalization):
            by_channel = np.reshape(x, (-1, x.shape[-1]))
            layer.moving_mean.assign(by_channel.mean(0))
            layer.moving_variance.assign(by_channel.var(0))
        x = layer(x)
    return model


def _relu(quantized: bool = False) -> keras.Layer:
    return qkeras.QActivation("quantized_relu(6)") if quantized else layers.Activation("relu")
