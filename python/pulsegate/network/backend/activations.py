"""The operation of an hls4ml activation node, from its attributes."""

from collections.abc import Mapping
from typing import Any

from ..layers.base import Operation
from ..layers.curves import LAWS, Clip, Curve, Softmax
from .quantizers import qkeras_activation

_ALIASES = {"leakyrelu": "leaky_relu", "swish": "silu", "hard_swish": "hard_silu"}
_DEFAULTS = {"leaky_relu": 0.2, "elu": 1.0}


def activation_of(attributes: Mapping[str, Any]) -> Operation:
    if description := attributes.get("qkeras_activation"):
        return qkeras_activation(description)
    name, parameter = attributes["activation"].lower(), attributes.get("activ_param")
    match _ALIASES.get(name, name):
        case "linear":
            return Clip()
        case "relu":
            return Clip(0)
        case "thresholdedrelu" if not parameter:  # as hls4ml reads Keras's ReLU layer
            return Clip(0)
        case "thresholdedrelu":
            raise NotImplementedError("a ReLU with a threshold")
        case "relu6" | "bounded_relu":
            return Clip(0, 6 if parameter is None else parameter)
        case "softmax" if attributes.get("n_inner", 1) == 1:
            return Softmax()
        case "softmax":
            raise NotImplementedError("softmax along an axis other than the last")
        case "hard_sigmoid":
            return Curve("ramp", (1 / 6, 0.5, 0))
        case "hard_sigmoid_of_keras_2":
            return Curve("ramp", (0.2, 0.5, 0))
        case "leaky_relu" | "elu" as curve:
            return Curve(curve, (_DEFAULTS[curve] if parameter is None else float(parameter),))
        case curve if curve in LAWS:
            return Curve(curve)
    raise NotImplementedError(f"the activation {name}")
