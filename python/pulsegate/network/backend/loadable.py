"""Which layers `BramFactor` puts in RAM, and formats that hold any weights they may be given."""

import copy
import math
from dataclasses import replace
from typing import Any

import numpy as np

from ..formats import Rounding, exact_fraction
from ..layers.base import Operation
from ..layers.recurrent import Recurrent
from ..layers.weighted import Weighted, Weights
from .quantizers import quantize
from .settings import default_format

_FLOAT_WEIGHT = Rounding.to(14, -(2**17), 2**17 - 1)  # ap_fixed<18,4>
_FLOAT_BIAS = Rounding.to(16, -(2**23), 2**23 - 1)  # ap_fixed<24,8>
# A quantizer that finds its own scale is given room for largest weights of 2^-5 to 2^4.
_SCALES_BELOW, _SCALES_ABOVE = 5, 4
_MOST_BITS = 32
_ALL_IN_ROM = 10**9  # hls4ml's own default


def with_ram_formats(operation: Operation, node: Any) -> Operation:
    """As in hls4ml, a layer's weights lie in RAM if there are more than `BramFactor`."""
    config = node.model.config
    keys = config.config["HLSConfig"]["Model"] | config.get_layer_config(node)
    most = keys.get("BramFactor", math.inf)
    if isinstance(operation, Recurrent) and most < _ALL_IN_ROM:
        raise NotImplementedError("BramFactor for a recurrent layer")
    if not isinstance(operation, Weighted) or operation.weights.values.size <= most:
        return operation

    def in_ram(weights: Weights, role: str, unquantized: Rounding) -> Weights:
        quantizer = getattr(node.weights.get(role), "quantizer", None)
        if quantizer and hasattr(
            quantizer, "theirs"
        ):  # an ONNX quantizer's step changes with training
            return replace(weights, ram_format=_all_levels(quantizer.theirs.quantizer_fn))
        chosen = weights.format or default_format(node.model)
        return replace(weights, format=chosen, ram_format=chosen.domain if chosen else unquantized)

    bias = operation.bias
    if bias.values.any() or node.get_attr("bias_data") is not None:
        bias = in_ram(bias, "bias", _FLOAT_BIAS)
    return replace(operation, weights=in_ram(operation.weights, "weight", _FLOAT_WEIGHT), bias=bias)


def _all_levels(quantizer: Any) -> Rounding:
    """The format that holds whatever a QKeras quantizer gives."""
    if isinstance(getattr(quantizer, "alpha", None), str):
        bits = int(quantizer.bits) - 1 + _SCALES_BELOW + _SCALES_ABOVE
        return Rounding.holding(2.0**_SCALES_ABOVE - 1, bits)
    sizes = 2.0 ** np.arange(-_MOST_BITS, _MOST_BITS, 0.25)
    levels = quantize(copy.copy(quantizer), np.r_[sizes, -sizes][:, None]).astype(np.float64)
    if (fraction := exact_fraction(levels, _MOST_BITS)) is None:
        raise NotImplementedError(f"loading weights that need over {_MOST_BITS} bits")
    return Rounding.to(fraction, min(levels.min(), 0) * 2**fraction, levels.max() * 2**fraction)
