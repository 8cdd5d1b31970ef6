"""QONNX's quantizers, and ONNX's QuantizeLinear and DequantizeLinear."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from qonnx.custom_op.general.intquant import resolve_rounding_mode

from ...formats import Rounding
from ...layers.base import Operation
from ...layers.curves import Clip
from ...layers.quantizing import Quantize, QuantizeEach, Staircase
from ...layers.weighted import QUANTIZED_BITS
from ..quantizers import staircase_of
from .algebra import Kernel, binary_split
from .draft import Value
from .onnx_calls import Call
from .onnx_runner import Operator

QUANTIZERS = ("Quant", "IntQuant", "QuantizeLinear")  # whose second input is their step
_MOVING = ("Transpose", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity")
_TO_EVEN = ("ROUND", "HALF_EVEN")
_SEARCHED_LEVELS = 1 << 12


def quantized_constant(operator: Operator, constants: Mapping[str, Kernel]) -> Kernel | None:
    """The operator's result with its steps, if it quantizes a constant or moves a quantized one."""
    first, *others = [constants.get(name) for name in operator.inputs] or [None]
    settings: list[Any] = [other and other.values for other in others]
    values = constants[operator.outputs[0]].values
    if first is None or values.dtype.kind != "f":
        return None
    if operator.kind in _MOVING and first.steps is not None:
        return first.changed(lambda array: operator.run([array, *settings])[0])
    if operator.kind == "DequantizeLinear":
        ones = np.ones_like(first.values)
        [steps] = operator.run(
            [ones, settings[0], *(z if z is None else 0 * z for z in settings[1:])]
        )
        return Kernel(values, steps, values)
    if operator.is_qonnx and operator.kind != "Trunc" and not np.any(np.mod(settings[1:2], 1)):
        steps, unrounded = (np.broadcast_to(a, values.shape) for a in (settings[0], first.values))
        return Kernel(values, steps.astype(np.float32), unrounded.astype(np.float32))
    return None


def quant(call: Call) -> Value:
    steps, zeros = call.by_place(call.get("", 1, 1)), call.by_place(call.get("", 0, 2))
    if (levels := _levels(call, call.get("", 8, 3))) == (-1, 0):
        return _signs(call, call.x.affine(1, zeros * steps), steps).affine(1, -zeros * steps)
    mode = call.get("rounding_mode", "ROUND").upper()
    return _quantized(call, call.x, steps, zeros, levels, mode, lambda y, step: y / step)


def bipolar_quant(call: Call) -> Value:
    return _signs(call, call.x, call.by_place(call.get("", 1, 1)))


def trunc(call: Call) -> Value:
    """Brevitas's average pooling ends in this: round to the sum's step, and then drop bits."""
    step, widest = call.by_place(call.get("", 1, 1)), 1 << QUANTIZED_BITS
    if np.any(call.get("", 0, 2)) or len(call.inputs) < 6:
        raise NotImplementedError("a Trunc with a zero point, or of QONNX's first opset,")
    codes = _quantized(call, call.x, step, 0 * step, (-widest, widest - 1), "ROUND")
    coarse, mode = call.by_place(call.get("", 1, 4)), call.get("rounding_mode", "FLOOR").upper()
    dropped = step * 2 ** np.rint(np.log2(coarse / step))
    levels = _levels(call, call.get("", 8, 5))
    return _quantized(call, codes, dropped, 0 * step, levels, mode).affine(coarse / dropped)


def quantize_linear(call: Call) -> Value:
    steps, zeros = _linear_settings(call)
    if call.outputs[0].dtype.kind not in "iu" or np.ptp(zeros):
        raise NotImplementedError("QuantizeLinear to floats, or with several zero points,")
    limits, zero = np.iinfo(call.outputs[0].dtype), int(zeros.flat[0])
    levels = (limits.min - zero, limits.max - zero)  # it adds the zero point after rounding
    y = _quantized(call, call.x, steps, 0 * zeros, levels, "ROUND", lambda y, _: y - zero)
    return y.affine(1 / steps, zero)


def dequantize_linear(call: Call) -> Value:
    steps, zeros = _linear_settings(call)
    y = call.x.affine(1, -zeros).affine(steps)
    return replace(y, scale=_without_noise(y.scale))


def on_steps(call: Call, x: Value, steps: np.ndarray) -> Value:
    """`x` on a stream on which each of the `steps` is one power of two."""
    return call.draft.settled(x, binary_split(steps)[1])


def _linear_settings(call: Call) -> tuple[np.ndarray, np.ndarray]:
    if call.get("block_size"):
        raise NotImplementedError("quantization by blocks")
    axis = call.get("axis", 1)
    return call.by_channel(call.get("", 1, 1), axis), call.by_channel(call.get("", 0, 2), axis)


def _levels(call: Call, bits: np.ndarray) -> tuple[int, int]:
    if np.ptp(bits) or not 1 <= (width := bits.flat[0]) <= QUANTIZED_BITS or width % 1:
        raise NotImplementedError(f"a width other than one of 1 to {QUANTIZED_BITS} bits")
    count, narrow = (
        1 << int(width),
        call.get("narrow", 0) * (width > 1 or not call.get("signed", 1)),
    )
    return (
        (narrow - count // 2, count // 2 - 1) if call.get("signed", 1) else (0, count - 1 - narrow)
    )


def _quantized(
    call: Call,
    x: Value,
    steps: np.ndarray,
    zeros: np.ndarray,
    levels: tuple[int, int],
    mode: str,
    codes_of: Callable[[np.ndarray, float], np.ndarray] | None = None,
) -> Value:
    """(clip(round(x / steps + zeros), *levels) - zeros) * steps.

    `codes_of` takes the operator's own result to that, over the step.
    """
    if not (steps > 0).all():
        raise NotImplementedError("a quantizer's step that is not positive")
    draft, (fraction, factors), (low, high) = call.draft, binary_split(steps), levels
    zero, unit = float(zeros.flat[0]), 2.0**-fraction
    plain = not np.ptp(zeros) and not zero % 1
    operation: Operation

    # A user's round numbers often lie on ties, which the framework's float32 division decides.
    if codes_of and plain and not np.ptp(steps) and high - low < _SEARCHED_LEVELS:
        exact = factors.flat[0] == 1 and not zero % 2
        if not exact and x.gain == 1 and draft.nodes[x.node]["class_name"] == "InputLayer":

            def function(values: np.ndarray) -> np.ndarray:
                settings = [a if a is None else a.reshape(()) for a in call.inputs[1:]]
                result = call.operator.run([values, *settings])[0].astype(np.float64)
                return np.rint(codes_of(result, steps.flat[0])) * unit

            return draft.each(staircase_of(function, Clip()), x).affine(factors)

    if plain and (mode in ("FLOOR", "CEIL") or not zero or (mode in _TO_EVEN and not zero % 2)):
        low, high, zeros = low - int(zero), high - int(zero), 0 * zeros
    if mode in _TO_EVEN:
        operation = Quantize(Rounding.to(fraction, low, high))
    elif mode == "FLOOR":
        operation = QuantizeEach(np.array([fraction]), np.array([low]), np.array([high]), "TRN")
    elif high - low < _SEARCHED_LEVELS:
        rounded: Any = resolve_rounding_mode(mode)
        operation = staircase_of(
            lambda v: rounded((np.float64(v) / unit).clip(low, high)) * unit, Clip()
        )
    else:
        raise NotImplementedError(f"the rounding mode {mode} to over {_SEARCHED_LEVELS} levels")
    return draft.each(operation, draft.settled(x, factors, -zeros * steps))


def _signs(call: Call, x: Value, steps: np.ndarray) -> Value:
    fraction, factors = binary_split(steps)
    x = call.draft.uniform(x)
    y = call.draft.each(Staircase(np.zeros(1), np.array([-1, 1]) * 2.0**-fraction), x)
    return replace(y, scale=factors)


def _without_noise(scale: np.ndarray) -> np.ndarray:
    """A float32 step that was divided out and multiplied in again is that step once more."""
    short = scale.astype(np.float32).astype(np.float64)
    return np.where(abs(short - scale) < 1e-12 * abs(scale), short, scale)
