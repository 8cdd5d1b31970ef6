"""Turn trained float layers into fixed-point ones in QKeras."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...dense.formats import LOGIT_FRACTION, PEAK_FRACTION, SAMPLE_FRACTION, block_fraction
from ...dense.layers import Dense, Stack
from ...dense.reference import block_integer_bits
from ..fitting import fit, keras
from .autoencoder import log_squared_error

# isort: split
import qkeras

_BIAS_BITS = 24  # a bias is added, not multiplied, so its width costs little
_LOGIT_BITS = 14  # addresses the sigmoid's table
_LOGIT_REACH = 2 ** (_LOGIT_BITS - 1 - LOGIT_FRACTION) - 1  # a sigmoid is flat long before this
_HEADROOM = 3.0  # over the largest activation seen in training
_LARGEST_WEIGHT = 3.99
_PEAK_BITS = 21


@dataclass(frozen=True)
class Format:
    """A fixed-point format. Values run up to 2**integer."""

    bits: int
    integer: int
    signed: bool = True

    @classmethod
    def holding(cls, values: np.ndarray, bits: int, signed: bool = True) -> "Format":
        largest = float(np.abs(values).max()) * (1 + 2.0 ** (2 - bits))
        return cls(bits, math.ceil(math.log2(max(largest, 2.0**-8))), signed)

    @property
    def step(self) -> float:
        return 2.0 ** (self.integer + self.signed - self.bits)

    def round(self, values: np.ndarray) -> np.ndarray:
        return np.rint(values / self.step) * self.step

    def quantizer(self) -> object:
        if self.signed:
            return qkeras.quantized_bits(self.bits, self.integer, alpha=1)
        return qkeras.quantized_relu(self.bits, self.integer)


def equalised(layers: Sequence[Dense], records: np.ndarray) -> list[Dense]:
    """The same function on these records, with each hidden unit scaled to reach 1 / headroom.

    A layer's units share one format, so this gives each of them all of its bits. A faint unit is
    scaled less: its weights would only magnify rounding, and leave the others' too few bits.
    """
    layers = list(layers)
    for index in range(len(layers) - 1):
        layer, following = layers[index : index + 2]
        inputs = Stack(layers[:index])(records)
        reach = np.abs(inputs @ layer.kernel + layer.bias).max(0)
        reach = np.maximum(reach, reach.max() / 256) * _HEADROOM
        reach = np.maximum(reach, np.abs(layer.kernel).max(0) / _LARGEST_WEIGHT)
        kernel, bias = layer.kernel / reach, layer.bias / reach
        layers[index] = replace(layer, kernel=kernel, bias=bias, bounded=True)
        layers[index + 1] = replace(following, kernel=following.kernel * reach[:, None])
    return layers


def quantized_autoencoder(
    layers: Sequence[Dense], records: np.ndarray, weight_bits: int, activation_bits: int
) -> keras.Model:
    """Round layers that are `equalised` on these records."""
    values = Stack(layers).activations(records)
    inputs = keras.Input(records.shape[1:], name="record")
    sample = Format(SAMPLE_FRACTION, 0, signed=False)
    x = qkeras.QActivation(sample.quantizer(), name="record_codes")(inputs)
    for layer, before in zip(layers, values, strict=False):
        x = _quantized_dense(x, layer, before.mean(0), weight_bits)
        if layer.activation == "sigmoid":
            logits = (before @ layer.kernel + layer.bias).clip(-_LOGIT_REACH, _LOGIT_REACH)
            logit = Format.holding(logits, _LOGIT_BITS)
            x = qkeras.QActivation(logit.quantizer(), name=f"{layer.name}_logit")(x)
            quantizer = qkeras.quantized_sigmoid(SAMPLE_FRACTION, use_real_sigmoid=True)
        elif layer is layers[-1]:
            quantizer = Format(SAMPLE_FRACTION + 2, 1).quantizer()
        else:  # an unsigned value takes one more bit of a signed multiplier
            signed = layer.activation == "linear"
            quantizer = Format(activation_bits - (not signed), 0, signed).quantizer()
        x = qkeras.QActivation(quantizer, name=layer.output_name)(x)
    return keras.Model(inputs, x)


def quantized_filters(filters: Dense, record_samples: int, weight_bits: int) -> keras.Model:
    integer = block_integer_bits(record_samples)
    block = Format(1 + integer + block_fraction(record_samples), integer)
    inputs = keras.Input(filters.kernel.shape[:1], name="blocks")
    x = qkeras.QActivation(block.quantizer(), name="block_codes")(inputs)
    x = _quantized_dense(x, filters, np.zeros(len(filters.kernel)), weight_bits)
    peak = Format(_PEAK_BITS, _PEAK_BITS - 1 - PEAK_FRACTION)
    return keras.Model(inputs, qkeras.QActivation(peak.quantizer(), name=filters.output_name)(x))


def fine_tune(
    model: keras.Model,
    records: np.ndarray,
    wanted: np.ndarray,
    weight_bits: int,
    steps: int,
    rng: np.random.Generator,
) -> None:
    """Quantization-aware training towards the float reconstructions; undone if it did not help."""

    def error() -> float:
        return float(np.mean(np.log(np.var(model(records) - wanted, axis=1) + 1e-20)))

    weights, before = model.get_weights(), error()
    # Through a second Model, so that the optimiser's state is not saved with the first.
    trainee = keras.Model(model.input, model.output)
    fit(trainee, records, wanted, loss=log_squared_error, learning_rate=2.0**-weight_bits / 16,
        steps=steps, rng=rng, label="quantization-aware training")  # fmt: skip
    if not error() < before:
        model.set_weights(weights)


def _quantized_dense(
    x: keras.KerasTensor, layer: Dense, typical: np.ndarray, weight_bits: int
) -> keras.KerasTensor:
    weight = Format.holding(layer.kernel, weight_bits)
    kernel = weight.round(layer.kernel)
    # The bias takes up the error that rounding the weights makes on a typical input.
    layer = replace(layer, kernel=kernel, bias=layer.bias + typical @ (layer.kernel - kernel))
    bias = Format.holding(np.r_[layer.bias, 1.0], _BIAS_BITS)
    dense = qkeras.QDense(
        len(layer.bias),
        kernel_quantizer=weight.quantizer(),
        bias_quantizer=bias.quantizer(),
        name=layer.name,
    )
    y = dense(x)
    dense.set_weights([layer.kernel, bias.round(layer.bias)])
    return y
