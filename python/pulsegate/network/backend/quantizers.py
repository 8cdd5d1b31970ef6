"""QKeras's quantizers and hls4ml's precisions, as operations."""

import copy
import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from hls4ml.model.types import FixedPrecisionType, IntegerPrecisionType, UnspecifiedPrecisionType

from ..formats import Rounding
from ..layers.base import FixedPoint, Operation, shortest_period
from ..layers.curves import Clip, Curve
from ..layers.quantizing import ROUNDING_MODES, Quantize, QuantizeEach, Staircase
from ..layers.weighted import QUANTIZED_BITS

_HARD_SIGMOID = Curve("ramp", (0.5, 0.5, 0))
_HARD_TANH = Curve("ramp", (1, 0, -1))
_PLAIN_FUNCTIONS = {"hard_sigmoid": _HARD_SIGMOID, "hard_tanh": _HARD_TANH}
QUANTIZERS = {
    *("quantized_bits", "quantized_linear", "quantized_relu", "quantized_sigmoid"),
    *("quantized_tanh", "quantized_po2", "quantized_relu_po2", "binary", "ternary"),
}
_GREATEST_INPUT = 2.0**40


def described(quantizer: Any) -> dict[str, Any]:
    """A QKeras quantizer or function as plain data."""
    if inspect.isfunction(quantizer):
        return {"class_name": quantizer.__name__, "config": {}}
    names = inspect.signature(type(quantizer)).parameters
    settings = {name: getattr(quantizer, name) for name in names if hasattr(quantizer, name)}
    config = {name: np.asarray(value).tolist() for name, value in settings.items()}
    return {"class_name": type(quantizer).__name__, "config": config}


def quantize(quantizer: Any, values: Any) -> np.ndarray:
    """QKeras's own result, free of the float32 noise that its gradient trick adds."""
    import keras

    if quantizer is not None:
        quantizer = copy.copy(quantizer)
        quantizer.use_ste = False
        values = quantizer(keras.ops.convert_to_tensor(values, "float32"))
    return np.asarray(keras.ops.convert_to_numpy(values))


def qkeras_activation(description: Mapping[str, Any]) -> Operation:
    import qkeras

    name = description["class_name"]
    if name in _PLAIN_FUNCTIONS:
        return _PLAIN_FUNCTIONS[name]
    if name == "binary_tanh":
        return staircase_of(partial(quantize, qkeras.binary_tanh), _HARD_TANH)
    if name not in QUANTIZERS:
        raise NotImplementedError(f"the activation {name}")
    quantizer = getattr(qkeras, name).from_config(dict(description["config"]))
    if float(getattr(quantizer, "qnoise_factor", 1)) != 1:
        raise NotImplementedError(f"{name} with a qnoise_factor other than 1")
    if quantizer.bits > QUANTIZED_BITS:  # QKeras rounds in float32, which would misjudge ties
        raise NotImplementedError(f"{name} of over {QUANTIZED_BITS} bits")
    alpha = getattr(quantizer, "alpha", None)
    if name in ("binary", "ternary") and isinstance(alpha, int | float | None):
        return _signs(quantizer, alpha or 1)
    if alpha not in (None, 1):  # "auto" scales by each batch, which a stream does not have
        raise NotImplementedError(f"{name} with alpha={alpha!r} as an activation")
    rounding, ideal = _rounding(name, quantizer), _ideal(name, quantizer)
    return (
        Quantize(rounding, ideal) if rounding else staircase_of(partial(quantize, quantizer), ideal)
    )


def hgq_activation(mask: tuple[np.ndarray, ...], rounding: str, overflow: str) -> Operation:
    """`mask` holds the sign bits, the widths and the integer bits, by place or one for all."""
    signed, bits, integer = shortest_period(*(np.asarray(array, np.int64) for array in mask))
    return _fixed_point(signed, bits, integer, rounding, overflow)


def format_of(precision: Any) -> FixedPoint | None:
    """None for `auto`. ap_fixed's defaults become rounding and saturation."""
    if isinstance(precision, UnspecifiedPrecisionType):
        return None
    if not isinstance(precision, FixedPrecisionType | IntegerPrecisionType):
        raise NotImplementedError(f"the precision {precision}")
    if not 1 <= precision.width <= 48:
        raise NotImplementedError(f"a precision of {precision.width} bits")
    rounding, overflow = precision.rounding_mode.name, precision.saturation_mode.name
    rounding = "RND_CONV" if rounding == "TRN" else rounding
    overflow = "SAT" if overflow == "WRAP" else overflow
    signed, bits, integer = np.array([[precision.signed], [precision.width], [precision.integer]])
    return _fixed_point(signed, bits, integer, rounding, overflow)


def _fixed_point(
    signed: np.ndarray, bits: np.ndarray, integer: np.ndarray, rounding: str, overflow: str
) -> FixedPoint:
    if rounding not in ROUNDING_MODES:
        raise NotImplementedError(f"the rounding mode {rounding}")
    if overflow not in ("SAT", "SAT_SYM", "WRAP"):
        raise NotImplementedError(f"the overflow mode {overflow}")
    high = (1 << (bits - signed).clip(0)) - 1
    low = -signed * (bits > 0) * (high + (overflow != "SAT_SYM"))
    fraction = bits - integer
    if bits.size == 1 and rounding == "RND_CONV" and overflow != "WRAP":
        return Quantize(Rounding.to(int(fraction[0]), low[0], high[0]))
    return QuantizeEach(fraction, low, high, rounding, saturates=overflow != "WRAP")


def _rounding(name: str, quantizer: Any) -> Rounding | None:
    """The rounding that an activation is, or None if its steps are uneven."""
    bits = int(quantizer.bits)
    if name in ("quantized_bits", "quantized_linear") and bits > 1:
        signed = bool(quantizer.keep_negative)
        levels = 1 << bits - signed
        low = bool(quantizer.symmetric) - levels if signed else 0
        return Rounding.to(bits - signed - int(quantizer.integer), low, levels - 1)
    if name == "quantized_relu":
        bounded = quantizer.relu_upper_bound and not quantizer.is_quantized_clip
        if not (quantizer.use_sigmoid or quantizer.negative_slope or bounded):
            return Rounding.to(bits - int(quantizer.integer), 0, (1 << bits) - 1)
    half = 1 << bits - 1
    if name == "quantized_sigmoid" and not quantizer.use_real_sigmoid and bits > 1:
        return Rounding(bits, int(quantizer.symmetric), 2 * half - 1, bits - 1, offset=half)
    if name == "quantized_tanh" and not quantizer.use_real_tanh:
        return Rounding.to(bits - 1, int(quantizer.symmetric) - half, half - 1)
    return None


def _ideal(name: str, quantizer: Any) -> Operation:
    """The curve that a quantizer stands for."""
    if "relu" in name:
        slope = quantizer.negative_slope
        return Curve("leaky_relu", (slope,)) if slope else Clip(0)
    if name == "quantized_sigmoid":
        return Curve("sigmoid") if quantizer.use_real_sigmoid else _HARD_SIGMOID
    if name == "quantized_tanh":
        return Curve("tanh") if quantizer.use_real_tanh else _HARD_TANH
    return Clip()


def _signs(quantizer: Any, size: float) -> Staircase:
    if quantizer.bits == 1:
        edges, levels = np.zeros(1), [0 if quantizer.use_01 else -1, 1]
    else:
        given = quantizer.threshold
        threshold = np.float32(quantizer.default_threshold if given is None else given)
        edges, levels = np.array([np.nextafter(-threshold, threshold + 1), threshold]), [-1, 0, 1]
    scaled = np.array(levels, np.float32) * np.float32(size)
    return Staircase(edges.astype(np.float64), scaled.astype(np.float64), _HARD_TANH)


def staircase_of(function: Callable[[np.ndarray], np.ndarray], ideal: Operation) -> Staircase:
    """Every float32 at which a monotonic function changes, found by bisection."""

    def value(rank: np.ndarray) -> np.ndarray:
        """Float32s are in the order of their bits."""
        return np.abs(rank).astype(np.int32).view(np.float32) * np.sign(rank).astype(np.float32)

    greatest = int(np.float32(_GREATEST_INPUT).view(np.int32))
    ranks = np.linspace(-greatest, greatest, 1025).astype(np.int64)
    levels = function(value(ranks))
    lowest = levels[:1]
    left, right, before, after = ranks[:-1], ranks[1:], levels[:-1], levels[1:]
    while True:
        left, right, before, after = (a[before != after] for a in (left, right, before, after))
        if (right - left <= 1).all():
            break
        middle = (left + right) // 2
        between = np.where(middle == left, before, function(value(middle)))
        left, right = np.append(left, middle), np.append(middle, right)
        before, after = np.append(before, between), np.append(between, after)
    order = np.argsort(right)
    edges, levels = value(right[order]), np.append(lowest, after[order])
    return Staircase(edges.astype(np.float64), levels.astype(np.float64), ideal)
