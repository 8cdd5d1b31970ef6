"""The operation of an hls4ml activation node, from its attributes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..layers.base import Operation
from ..layers.curves import LAWS, Clip, Curve, Softmax
from ..layers.quantizing import Staircase
from .quantizers import format_of, qkeras_activation

# hls4ml's reader of Keras 2 files renames these quantizers.
_QKERAS_NAMES = {"linear": "quantized_bits", "binary_tanh": "binary", "ternary_tanh": "ternary"}
_ALIASES = {"leakyrelu": "leaky_relu", "swish": "silu"}


def activation_of(attributes: Mapping[str, Any]) -> Operation:
    if description := attributes.get("qkeras_activation"):
        return qkeras_activation(description)
    if description := attributes.get("activation_quantizer"):
        name, config = description["class_name"], description["config"]
        is_function = name == "binary_tanh" and "alpha" not in config
        name = name if is_function else _QKERAS_NAMES.get(name, name)
        return qkeras_activation({"class_name": name, "config": config})

    name, parameter = attributes["activation"].lower(), attributes.get("activ_param")
    match _ALIASES.get(name, name):
        case "linear":
            quantizer = attributes.get("quantizer")  # QONNX's
            return (quantizer and format_of(quantizer.hls_type, literally=True)) or Clip()
        case "relu":
            return Clip(0)
        case "thresholdedrelu" if not parameter:  # as hls4ml reads Keras's ReLU layer
            return Clip(0)
        case "relu6" | "bounded_relu":
            return Clip(0, float(parameter or 6))
        case "softmax" if attributes.get("n_inner", 1) == 1:
            return Softmax()
        case "softmax":
            raise NotImplementedError("softmax along an axis other than the last")
        case "binary_tanh":
            return Staircase(np.zeros(1), np.array([-1.0, 1.0]))
        case "ternary_tanh":
            return Staircase(np.array([-0.5, np.nextafter(0.5, 1)]), np.array([-1.0, 0.0, 1.0]))
        case "hard_sigmoid":
            keras_3 = "output_keras_tensor_names" in attributes
            return Curve("ramp", (1 / 6 if keras_3 else 0.2, 0.5, 0))
        case "leaky_relu" | "elu" as curve:
            return Curve(curve, (1.0 if parameter is None else float(parameter),))
        case curve if curve in LAWS:
            return Curve(curve)
    raise NotImplementedError(f"the activation {name}")
