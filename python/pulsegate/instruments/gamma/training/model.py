"""The attention U-Net, built in floating point or, given each layer's range, in QKeras."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import pulsegate.network.keras_setup  # noqa: F401

# isort: split
import keras
import numpy as np
import qkeras
from keras import layers

from pulsegate.network.keras_models import load_model

from .. import reference
from ..config import SPECTRUM_BINS, Config

COLUMNS = 2  # what the stems leave of each matrix's duration axis
ENERGY_STRIDE = 4  # from one level to the next
POSITION_CHANNELS = 4
LOW_BINS = 8  # the rate correction reads these, to count the pulses under the threshold
INPUT_FRACTION = 9

Tensor = Any


class Layers:
    """Makes each layer in floating point or quantized, under the same name."""

    def __init__(self, config: Config, integer_bits: Mapping[str, int] | None) -> None:
        self.keys = config.network
        self.integer_bits = integer_bits

    def input(self, name: str, shape: tuple[int, ...], signed: bool) -> tuple[Tensor, Tensor]:
        port = keras.Input(shape, name=name)
        if self.integer_bits is None:
            return port, layers.Activation("linear", name=f"{name}_in")(port)
        quantizer = _quantizer(3 + INPUT_FRACTION + signed, 3, signed)
        return port, qkeras.QActivation(quantizer, name=f"{name}_in")(port)

    def activation(self, x: Tensor, name: str, kind: str = "relu") -> Tensor:
        name, bits = f"{name}_out", self.keys.activation_bits
        if self.integer_bits is not None:
            if kind == "gate":
                return qkeras.QActivation(qkeras.quantized_sigmoid(10), name=name)(x)
            quantizer = _quantizer(bits, self.integer_bits[name], signed=kind == "linear")
            return qkeras.QActivation(quantizer, name=name)(x)
        if kind == "gate":  # QKeras's hard sigmoid, which is steeper than Keras's
            x = layers.Rescaling(0.5, 0.5, name=f"{name}_slope")(x)
            return layers.ReLU(max_value=1, name=name)(x)
        return layers.Activation(kind, name=name)(x)

    def dense(self, x: Tensor, name: str, units: int, kind: str = "relu", **options: Any) -> Tensor:
        layer = layers.Dense if self.integer_bits is None else qkeras.QDense
        return self.activation(layer(units, **self._weights(name) | options)(x), name, kind)

    def conv(
        self,
        x: Tensor,
        name: str,
        channels: int,
        kernel: tuple[int, int],
        strides: tuple[int, int] = (1, 1),
        kind: str = "relu",
        dilation: int = 1,
    ) -> Tensor:
        layer = layers.Conv2D if self.integer_bits is None else qkeras.QConv2D
        options = {"strides": strides, "dilation_rate": (dilation, 1), "padding": "same"}
        x = layer(channels, kernel, **options, **self._weights(name))(x)
        return self.activation(x, name, kind)

    def add(self, terms: Sequence[Tensor], name: str, kind: str = "relu") -> Tensor:
        total = terms[0]
        for i, term in enumerate(terms[1:]):
            total = layers.Add(name=f"{name}_add{i}")([total, term])
        return self.activation(total, name, kind)

    def decoder(self, x: Tensor, skips: Sequence[Tensor]) -> Tensor:
        for level, skip in reversed(list(enumerate(skips))):
            width = self.keys.channels[level]
            x = self.conv(x, f"up{level}", width, (3, 1), kind="linear")
            factor = (ENERGY_STRIDE, skip.shape[2] // x.shape[2])
            x = layers.UpSampling2D(factor, name=f"upsample{level}")(x)
            if self.keys.attention:
                query = self.add([skip, x], f"query{level}", "linear")
                gate = self.conv(query, f"gate{level}", width, (1, 1), kind="gate")
                skip = layers.Multiply(name=f"gated{level}")([skip, gate])
                skip = self.activation(skip, f"gated{level}")
            x = self.add([skip, x], f"merge{level}")
        return x

    def _weights(self, name: str) -> dict[str, Any]:
        options: dict[str, Any] = {"name": name, "kernel_initializer": "lecun_normal"}
        if self.integer_bits is not None:
            for weight in ("kernel", "bias"):
                integer = self.integer_bits[f"{name}/{weight}"]
                options[f"{weight}_quantizer"] = _quantizer(self.keys.weight_bits, integer, True)
        return options


def _quantizer(bits: int, integer: int, signed: bool) -> Any:
    if signed:
        return qkeras.quantized_bits(bits, integer, alpha=1)
    return qkeras.quantized_relu(bits, integer)


def build_model(
    config: Config, integer_bits: Mapping[str, int] | None = None, mixed: bool = False
) -> keras.Model:
    """From `reference.network_inputs` to base-2 logits of the spectrum and the rate correction."""
    policy = keras.config.dtype_policy()
    keras.config.set_dtype_policy("mixed_float16" if mixed else "float32")
    try:
        return _connect(config, Layers(config, integer_bits))
    finally:
        keras.config.set_dtype_policy(policy)


def _connect(config: Config, make: Layers) -> keras.Model:
    channels = config.network.channels
    ports, stems = [], []
    for view in config.views:
        port, x = make.input(view.name, (config.energy_bins, view.duration_bins, 1), signed=False)
        span = view.duration_bins // COLUMNS
        ports.append(port)
        stems.append(make.conv(x, f"{view.name}_stem", channels[0], (3, span), (1, span), "linear"))
    port, counters = make.input("counters", (reference.counter_inputs(config),), signed=True)
    x = make.add(stems, "stem")

    skips = []
    for level, width in enumerate(channels[1:], 1):
        skips.append(x)
        columns = COLUMNS if level == len(channels) - 1 else 1
        x = make.conv(x, f"down{level}", width, (ENERGY_STRIDE, columns), (ENERGY_STRIDE, columns))
    if config.network.rate_embedding:
        embedding = make.dense(counters, "rate_hidden", 32)
        embedding = make.dense(embedding, "rate_embedding", channels[-1], "linear")
        x = make.add([x, layers.Reshape((1, 1, -1), name="rate_pixel")(embedding)], "embedded")
    x = make.decoder(x, skips)

    if config.energy_bins > SPECTRUM_BINS:
        x = layers.Cropping2D(((0, config.energy_bins - SPECTRUM_BINS), (0, 0)), name="crop")(x)
    x = layers.Reshape((SPECTRUM_BINS, 1, -1), name="collapse")(x)
    x = layers.Concatenate(name="placed")([x, _positions(make, counters)])
    # Dilation lets a bin see the whole of a blurred line at full resolution, to find its centre.
    *dilated, last = config.network.head_channels
    for i, width in enumerate(dilated):
        x = make.conv(x, f"head{i}", width, (3, 1), dilation=2**i)
    x = make.conv(x, f"head{len(dilated)}", last, (3, 1))
    logits = make.conv(x, "bins", 1, (3, 1), kind="linear")
    logits = make.activation(layers.Flatten(name="flat")(logits), "logits", "linear")

    low = layers.Cropping2D(((0, SPECTRUM_BINS - LOW_BINS), (0, 0)), name="low_bins")(x)
    low = layers.Concatenate(name="evidence")([layers.Flatten(name="low_flat")(low), counters])
    correction = make.dense(make.dense(low, "correction_hidden", 32), "correction", 1, "linear")
    return keras.Model([*ports, port], [logits, correction])


def _positions(make: Layers, counters: Tensor) -> Tensor:
    """A few learned values for each bin, since thresholds and line widths depend on energy."""
    one = make.dense(
        counters, "one", 1, kernel_initializer="zeros", bias_initializer="ones", trainable=False
    )
    options = {"kernel_initializer": "zeros", "use_bias": False}
    x = make.dense(one, "position", SPECTRUM_BINS * POSITION_CHANNELS, "linear", **options)
    return layers.Reshape((SPECTRUM_BINS, 1, -1), name="position_map")(x)


def new_model(config: Config) -> keras.Model:
    """An untrained float model, whose position map starts as smooth functions of energy."""
    model = build_model(config)
    bins = np.arange(SPECTRUM_BINS)
    ramps = [bins / SPECTRUM_BINS, np.log2(1 + bins) / 5 - 1.5, np.exp(-bins / 3), 0 * bins]
    model.get_layer("position").set_weights([np.stack(ramps, axis=1).reshape(1, -1)])
    return model


def integer_bits(model: keras.Model, inputs: Sequence[np.ndarray]) -> dict[str, int]:
    """What each weight and activation of a float model needs, for the values that `inputs` give."""
    named = [layer for layer in model.layers if layer.name.endswith("_out")]
    probe = keras.Model(model.inputs, [layer.output for layer in named])
    peaks = np.zeros(len(named))
    for first in range(0, len(inputs[0]), 32):
        activations = probe.predict_on_batch([rows[first : first + 32] for rows in inputs])
        peaks = np.maximum(peaks, [np.abs(values).max() for values in activations])
    # Half as much again, for frames that are brighter than any of these.
    ranges = {layer.name: 1.5 * float(peak) for layer, peak in zip(named, peaks, strict=True)}
    for layer in model.layers:
        ranges |= {f"{layer.name}/{w.name}": 1.02 * np.abs(w.numpy()).max() for w in layer.weights}
    ranges.setdefault("position/bias", 0)
    return {name: int(np.ceil(np.log2(max(peak, 1)))) for name, peak in ranges.items()}


def predict(
    path: Path, frames: Sequence[Sequence[reference.Histogram]]
) -> tuple[np.ndarray, np.ndarray]:
    """A saved model's logits (frames x bins) and rate corrections (frames) for these frames."""
    logits, correction = predict_from(path, [reference.network_inputs(views) for views in frames])
    return logits, correction[:, 0]


def predict_from(path: Path, frames: Sequence[Sequence[np.ndarray]]) -> Any:
    """A saved model's outputs, given each frame's inputs."""
    inputs = [np.stack(rows) for rows in zip(*frames, strict=True)]
    return _loaded(path, path.stat().st_mtime_ns).predict(inputs, batch_size=16, verbose=0)


@lru_cache(maxsize=2)
def _loaded(path: Path, modified_ns: int) -> keras.Model:
    return load_model(path)
