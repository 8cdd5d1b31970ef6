"""A reader for each ONNX operator. To add one, give it a function here."""

import math
from collections.abc import Callable
from functools import partial
from string import ascii_letters

import numpy as np

from ...layers.base import Operation, shortest_period
from ...layers.combining import AveragePool, MaxPool, Reduce
from ...layers.curves import LAWS, Clip, Curve, ParametricRelu, Softmax
from ...layers.moving import Window
from ...layers.weighted import Scale, Weights
from ...windows import Pair
from . import algebra, onnx_quantizers
from .draft import Value
from .onnx_calls import Call
from .picking import ZERO, pick

_FLOAT32_MAX = float(np.finfo(np.float32).max)


def _same(call: Call) -> Value:
    """A reshape, or nothing at all."""
    if call.outputs[0].dtype.kind != "f" and call.outputs[0].dtype != np.result_type(
        call.inputs[0]
    ):
        raise NotImplementedError(f"{call.operator.kind} to {call.outputs[0].dtype}")
    return call.x.reshaped(call.shape)


def _transpose(call: Call) -> Value:
    batch, *axes = call.get("perm", range(len(call.shape), -1, -1))
    if batch:
        raise NotImplementedError("Transpose of the batch axis")
    return call.draft.transposed(call.x, [axis - 1 for axis in axes])


def _picked(call: Call) -> list[Value]:
    """The operator itself shows where each value goes, when it is given their numbers."""
    x, kind, sample = call.x, call.operator.kind, np.asarray(call.inputs[0])
    if kind in ("Resize", "Upsample") and call.get("mode", "nearest") != "nearest":
        raise NotImplementedError(f"{call.get('mode')} interpolation")
    if any(output.any() for output in call.operator.run([0 * sample, *call.inputs[1:]])):
        raise NotImplementedError("padding with a constant other than zero")
    numbers = np.broadcast_to(np.arange(x.places.size).reshape(x.shape) - ZERO, sample.shape)
    results = []
    for output in call.operator.run([numbers.astype(sample.dtype), *call.inputs[1:]]):
        wanted = output[0].astype(np.int64) + ZERO
        if kind == "Gather":
            axis = call.axis(call.get("axis", 0))
            wanted = wanted.reshape(*x.shape[:axis], -1, *x.shape[axis + 1 :])
        source = x.reshaped((1,) * (wanted.ndim - len(x.shape)) + x.shape)
        results.append(pick(call.draft, source, wanted).reshaped(output.shape[1:]))
    return results


def _arithmetic(operation: str, call: Call) -> Value:
    values = [x for x in call.arguments if isinstance(x, Value)]
    constants = [call.by_place(c.values) for c in call.arguments if isinstance(c, algebra.Kernel)]
    if any(len(x.shape) != len(call.shape) for x in values):
        raise NotImplementedError("broadcasting along the batch axis")
    if not constants and operation != "divide":
        return algebra.merge(call.draft, operation, values) if len(values) > 1 else values[0]
    x, is_first = values[0], call.arguments[0] is values[0]
    if len(call.arguments) > 2 or not constants or (operation == "divide" and not is_first):
        cause = (
            "division by a tensor" if operation == "divide" else "a constant among over 2 inputs"
        )
        raise NotImplementedError(cause)
    if x.shape != call.shape:
        every = np.arange(x.places.size).reshape(x.shape)
        x = pick(call.draft, x, np.broadcast_to(every, call.shape))
    [constant] = constants
    match operation:
        case "add":
            return x.affine(1, constant)
        case "subtract":
            return x.affine(1, -constant) if is_first else x.affine(-1, constant)
        case "multiply" | "divide":
            return x.affine(constant if operation == "multiply" else 1 / constant)
    limits = (0, math.inf) if operation == "maximum" else (-math.inf, 0)
    return _clipped(call, x.affine(1, -constant), *limits).affine(1, constant)


def _power(call: Call) -> Value:
    if np.any(call.get("", 0, 1) != 2):
        raise NotImplementedError("a power other than 2")
    return algebra.merge(call.draft, "multiply", [call.x, call.x])


def _concatenate(call: Call) -> Value:
    values = [x for x in call.arguments if isinstance(x, Value)]
    if len(values) < len(call.arguments):
        raise NotImplementedError("Concat with a constant")
    return algebra.concatenate(call.draft, call.axis(call.get("axis")), values)


def _normalise(call: Call) -> Value:
    if call.get("training_mode"):
        raise NotImplementedError("BatchNormalization in training mode")
    gamma, beta, mean, variance = (call.by_channel(call.get("", 0, n)) for n in range(1, 5))
    scale = gamma / np.sqrt(variance + call.get("epsilon", 1e-5))
    return call.x.affine(scale, beta - mean * scale)


def _gemm(call: Call) -> Value:
    if call.get("transA"):
        raise NotImplementedError("Gemm with transA, which sums over the batch,")
    x = call.draft.uniform(call.x).affine(call.get("alpha", 1))
    kernel = call.kernel(1).changed(np.transpose) if call.get("transB") else call.kernel(1)
    return algebra.dense(
        call.draft, x, kernel, call.get("beta", 1) * call.by_place(call.get("", 0, 2))
    )


def _matmul(call: Call) -> Value:
    a, b = call.arguments
    rows = ascii_letters[3 : len(call.shape) + 1]
    if isinstance(a, Value) and isinstance(b, Value) and len(a.shape) == len(b.shape) > 1:
        return algebra.einsum(call.draft, f"{rows}ab,{rows}bc->{rows}ac", a, b)
    if isinstance(a, Value) and isinstance(b, algebra.Kernel) and b.values.ndim <= 2:
        matrix = b.changed(lambda array: array.reshape(len(array), -1))
        return algebra.dense(call.draft, a, matrix).reshaped(call.shape)
    if (
        isinstance(a, algebra.Kernel)
        and isinstance(b, Value)
        and a.values.ndim == 2 <= len(b.shape)
    ):
        return algebra.einsum(call.draft, f"{rows}bc,ab->{rows}ac", b, algebra.Kernel(a.values))
    raise NotImplementedError("MatMul over the batch axis, or with a stack of constant matrices,")


def _geometry(call: Call, sizes: list[int]) -> tuple[list[int], list[int], list[Pair], list[int]]:
    """A window's strides, rates and margins, and how far its last place overhangs those."""
    rank, mode = len(sizes), call.get("auto_pad", "NOTSET")
    if rank > 2:
        raise NotImplementedError(f"{call.operator.kind} in {rank} dimensions")
    strides, rates = (call.get(name, [1] * rank) for name in ("strides", "dilations"))
    pads, margins, overhangs = call.get("pads", [0] * 2 * rank), [], []
    for axis, (size, out_size) in enumerate(zip(call.x.shape[1:], call.shape[1:], strict=True)):
        if call.operator.kind == "ConvTranspose":
            size, out_size = out_size - call.get("output_padding", [0] * rank)[axis], size
        needed = (out_size - 1) * strides[axis] + (sizes[axis] - 1) * rates[axis] + 1 - size
        before, after = pads[axis::rank]
        if mode.startswith("SAME") or call.get("output_shape"):
            before = (max(needed, 0) + (mode != "SAME_UPPER")) // 2
            after = max(needed, 0) - before
        margins.append((before, after))
        overhangs.append(max(needed - before - after, 0))
    return strides, rates, margins, overhangs


def _convolution(call: Call) -> Value:
    x, shape = call.channels_last(call.x), (*call.shape[1:], call.shape[0])
    kernel = call.kernel(1).changed(lambda array: np.moveaxis(array, (1, 0), (-2, -1)))
    strides, rates, margins, _ = _geometry(call, list(kernel.values.shape[:-2]))
    bias = call.get("", 0, 2)
    y = algebra.convolution(call.draft, x, kernel, bias, shape, strides, rates, margins)
    return call.channels_first(y)


def _upconvolution(call: Call) -> Value:
    x, shape = call.channels_last(call.x), (*call.shape[1:], call.shape[0])
    kernel = call.kernel(1).changed(lambda array: np.moveaxis(array, (0, 1), (-2, -1)))
    if (groups := call.get("group", 1)) > 1:
        own = np.kron(np.eye(groups), np.ones((x.shape[-1] // groups, shape[-1] // groups)))
        kernel = algebra.Kernel(np.tile(kernel.values, groups) * own)
    strides, rates, margins, _ = _geometry(call, list(kernel.values.shape[:-2]))
    cuts, bias = [before for before, _ in margins], call.get("", 0, 2)
    y = algebra.upconvolution(call.draft, x, kernel, bias, shape, strides, rates, cuts)
    return call.channels_first(y)


def _pool(call: Call) -> Value:
    if len(call.outputs) > 1:
        raise NotImplementedError("MaxPool that gives its indices")
    draft, sizes = call.draft, call.get("kernel_shape")
    strides, rates, margins, overhangs = _geometry(call, sizes)
    x, counts_padding = call.channels_last(draft.uniform(call.x)), call.get("count_include_pad")
    if counts_padding and any(overhangs):  # with ceil_mode, pads count and the overhang does not
        every = np.arange(x.places.size).reshape(x.shape)
        x = pick(draft, x, np.pad(every, [*margins, (0, 0)], constant_values=ZERO))
        margins, counts_padding = [(0, 0)] * len(sizes), False
    margins = [(a, b + more) for (a, b), more in zip(margins, overhangs, strict=True)]
    window = Window.along(sizes, strides, rates, margins)
    is_max = call.operator.kind == "MaxPool"
    operation = MaxPool(window) if is_max else AveragePool(window, bool(counts_padding))
    shape = (*call.shape[1:], call.shape[0])
    y = draft.operation(f"Pooling{len(sizes)}D", operation, shape, draft.streamed(x))
    return call.channels_first(y.affine(x.gain))


def _reduce(call: Call) -> Value:
    kind, x = call.operator.kind, call.x
    every = range(2 if kind.startswith("Global") else 0, len(x.shape) + 1)
    axes = [call.axis(axis) for axis in call.get("axes", every, 1)]
    share = 1 if "Sum" in kind else 1 / math.prod(x.shape[axis] for axis in axes)
    return algebra.reduce(call.draft, x, axes, Reduce("Max" in kind, share)).reshaped(call.shape)


def _clip(call: Call) -> Value:
    limits = [float(call.get("min", -math.inf, 1)), float(call.get("max", math.inf, 2))]
    low, high = (limit * math.inf if abs(limit) >= _FLOAT32_MAX else limit for limit in limits)
    return _clipped(call, call.x, low, high)


def _clipped(call: Call, x: Value, low: float, high: float) -> Value:
    if call.outputs[0].dtype.kind == "f":
        # Scale it once, for this and for the quantizer after it.
        steps = call.next_step if np.size(call.next_step) == 1 else None  # type: ignore[arg-type]
        if steps is not None and x.gain != 1:
            x = onnx_quantizers.on_steps(call, x, call.by_place(steps.reshape(())))
        x = call.draft.uniform(x)
    scale, offset = float(x.scale.flat[0]), float(x.offset.flat[0])
    if np.ptp(x.offset) or np.ptp(x.scale) > 1e-12 * scale:
        x, scale, offset = call.draft.settled(x), 1, 0
    low, high = (float(np.float32((limit - offset) / scale)) for limit in (low, high))
    return call.draft.each(Clip(low, high), x)


def _curve(call: Call, name: str, *parameters: float) -> Value:
    return call.draft.each(Curve(name, parameters), call.draft.settled(call.x))


def _hard_sigmoid(call: Call) -> Value:
    slope, shift = call.get("alpha", 0.2), call.get("beta", 0.5)
    if max(abs(shift), abs(1 - shift)) <= LAWS["ramp"].reach * abs(slope):
        return _curve(call, "ramp", slope, shift, 0)
    return _clipped(call, call.x.affine(slope, shift), 0, 1)


def _selu(call: Call) -> Value:
    return _curve(call, "elu", call.get("alpha", 1.6732632)).affine(call.get("gamma", 1.050701))


def _gelu(call: Call) -> Value:
    return _curve(call, "gelu_by_tanh" if call.get("approximate") == "tanh" else "gelu")


def _parametric_relu(call: Call) -> Value:
    x = call.draft.uniform(call.x)
    slopes, zeros = shortest_period(x.on_stream(call.by_place(call.get("", 0, 1))), np.zeros(1))
    operation: Operation = ParametricRelu(Scale(Weights.of(slopes[None]), Weights.of(zeros)))
    return call.draft.each(operation, x)


def _softmax(call: Call) -> Value:
    x = call.draft.settled(call.x)
    axis = call.axis(call.get("axis", -1 if call.operator.version >= 13 else 1))
    if call.operator.version < 13:  # which takes all the later axes too
        x = x.reshaped([*x.shape[:axis], -1])
    order = sorted(x.order, key=lambda other: other == axis)
    x = call.draft.arranged(x, order)
    y = call.draft.operation("Softmax", Softmax(), x.shape, x)
    return y.transposed(np.argsort(order).tolist()).reshaped(call.shape)


_BY_KINDS: dict[str, Callable[[Call], Value | list[Value]]] = {
    "Reshape Flatten Squeeze Unsqueeze Identity Dropout Cast": _same,
    "Transpose": _transpose,
    "Slice Split Gather Pad Resize Upsample Expand": _picked,
    "Add Sum": partial(_arithmetic, "add"),
    "Sub": partial(_arithmetic, "subtract"),
    "Mul": partial(_arithmetic, "multiply"),
    "Div": partial(_arithmetic, "divide"),
    "Max": partial(_arithmetic, "maximum"),
    "Min": partial(_arithmetic, "minimum"),
    "Mean": lambda call: _arithmetic("add", call).affine(1 / len(call.arguments)),
    "Neg": lambda call: call.x.affine(-1),
    "Abs": lambda call: _curve(call, "leaky_relu", -1),
    "Pow": _power,
    "Concat": _concatenate,
    "BatchNormalization": _normalise,
    "Gemm": _gemm,
    "MatMul": _matmul,
    "Conv": _convolution,
    "ConvTranspose": _upconvolution,
    "MaxPool AveragePool": _pool,
    "GlobalMaxPool GlobalAveragePool ReduceMax ReduceMean ReduceSum": _reduce,
    "Relu": lambda call: _clipped(call, call.x, 0, math.inf),
    "Clip": _clip,
    "PRelu": _parametric_relu,
    "LeakyRelu": lambda call: _curve(call, "leaky_relu", call.get("alpha", 0.01)),
    "Elu": lambda call: _curve(call, "elu", call.get("alpha", 1)),
    "Sigmoid Tanh Softplus Erf": lambda call: _curve(call, call.operator.kind.lower()),
    "HardSwish": lambda call: _curve(call, "hard_silu"),
    "HardSigmoid": _hard_sigmoid,
    "Selu": _selu,
    "Gelu": _gelu,
    "Softmax": _softmax,
    "Quant IntQuant": onnx_quantizers.quant,
    "BipolarQuant": onnx_quantizers.bipolar_quant,
    "Trunc": onnx_quantizers.trunc,
    "QuantizeLinear": onnx_quantizers.quantize_linear,
    "DequantizeLinear": onnx_quantizers.dequantize_linear,
}
READERS = {kind: read for kinds, read in _BY_KINDS.items() for kind in kinds.split()}
