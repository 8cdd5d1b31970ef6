"""Layers with weights, and sums and products of tensors, written into a draft."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from hls4ml.model.quantizers import Quantizer
from hls4ml.model.types import UnspecifiedPrecisionType

from ...formats import exact_fraction
from ...layers.base import Shape
from ...layers.combining import Concatenate, Merge, Reduce
from ...windows import Pair
from ..transposed import SIDES, transposed_convolution
from .draft import Draft, Value

_SHORT_BITS = 16


@dataclass(frozen=True)
class Kernel:
    """Weights, whose last axis is that of the outputs once they are used."""

    values: np.ndarray
    steps: np.ndarray | None = None  # of each one's quantizer, if they have one
    before_quantizer: np.ndarray | None = None

    def changed(self, change: Callable[[np.ndarray], np.ndarray]) -> "Kernel":
        steps, before = (a if a is None else change(a) for a in (self.steps, self.before_quantizer))
        return Kernel(change(self.values), steps, before)


class _Applied(Quantizer):
    """Tells hls4ml that weights are quantized, so that it folds no scale into them."""

    def __init__(self, values: np.ndarray) -> None:
        super().__init__(0, UnspecifiedPrecisionType())
        self.values = values

    def __call__(self, _: np.ndarray) -> np.ndarray:
        return self.values


def binary_split(steps: np.ndarray) -> tuple[int, np.ndarray]:
    """Fraction bits, and the factors that make `steps` of them: 1 to 2, for the greatest."""
    fraction = 1 - math.frexp(np.abs(steps).max())[1]
    return fraction, steps * 2.0**fraction


def dense(draft: Draft, x: Value, kernel: Kernel, bias: Any = 0) -> Value:
    """On the last axis."""
    x, (terms, outputs) = draft.uniform(x), kernel.values.shape
    shape = (*x.shape[:-1], outputs)
    if x.places.size == terms:  # the weights take the stream's order, which costs nothing
        rows = x.places.ravel().argsort()
        kernel = kernel.changed(lambda array: array[rows])
        x = Value.of(x.node, x.stored).affine(x.gain).reshaped([terms])
    x = draft.streamed(x)
    node, scale, offset = _weights(x, kernel, bias)
    node |= {"class_name": "Dense", "n_in": terms, "n_out": outputs}
    y = Value.of(draft.node(node, [x.node]), (*x.shape[:-1], outputs))
    return y.affine(scale, offset).reshaped(shape)


def convolution(
    draft: Draft,
    x: Value,
    kernel: Kernel,
    bias: Any,
    shape: Shape,
    strides: Sequence[int],
    rates: Sequence[int],
    margins: Sequence[Pair],
) -> Value:
    """`x` and `shape` have channels last. `kernel` ends in a group's inputs by all outputs."""
    x, rank = draft.streamed(draft.uniform(x)), len(strides)
    kind, role, channels = f"Conv{rank}D", "weight", x.shape[-1]
    node, scale, offset = _weights(x, kernel, bias)
    if kernel.values.shape[-2] == 1 < channels:
        kind, role = f"Depthwise{kind}", "depthwise"
    node = {key.replace("weight", role): value for key, value in node.items()}
    node |= {"class_name": kind, "n_chan": channels, "n_filt": shape[-1]}
    node["depth_multiplier"] = shape[-1] // channels
    for axis, (extent, start, end) in enumerate(SIDES[-rank:]):
        node |= {f"in_{extent}": x.shape[axis], f"out_{extent}": shape[axis]}
        node |= {f"filt_{extent}": kernel.values.shape[axis], f"stride_{extent}": strides[axis]}
        node |= {f"pad_{start}": margins[axis][0], f"pad_{end}": margins[axis][1]}
        node[f"dilation_{extent}"] = rates[axis]
    return Value.of(draft.node(node, [x.node]), shape).affine(scale, offset)


def upconvolution(
    draft: Draft, x: Value, kernel: Kernel, bias: Any, shape: Shape, *geometry: Sequence[int]
) -> Value:
    """A transposed convolution, with channels last. `geometry` is its strides, rates and cuts."""
    x = draft.streamed(draft.uniform(x))
    node, scale, offset = _weights(x, kernel, bias)
    weights = node["weight_quantizer"].values if "weight_quantizer" in node else node["weight_data"]
    last = x.node
    for step in transposed_convolution(weights, node["bias_data"], x.shape, shape, *geometry):
        last = draft.node(step, [last])
    return Value.of(last, shape).affine(scale, offset)


def _weights(x: Value, kernel: Kernel, bias: Any) -> tuple[dict[str, Any], Any, Any]:
    """A node's weights and bias, and the scale and the offset that are left for after it."""
    values, gain = np.asarray(kernel.values, np.float64), x.gain or 1
    bias = bias + np.zeros(values.shape[-1])
    node: dict[str, Any] = {"data_format": "channels_last", "bias_data": bias}
    steps = None if kernel.steps is None else kernel.steps.reshape(-1, len(bias))
    if steps is None and gain != 1 and (bits := exact_fraction(values, _SHORT_BITS)) is not None:
        steps = np.full((1, len(bias)), 2.0**-bits)  # an exporter has folded their quantizer
    if steps is None or (steps != steps[0]).any():
        return node | {"weight_data": values * gain}, 1, 0
    units, scale = steps[0] * np.float64(gain), np.ones(len(bias))
    if (np.frexp(units)[0] != 0.5).any():
        fraction, scale = binary_split(units)
        units, node["bias_data"] = 2.0**-fraction, 0 * bias
    node["weight_quantizer"] = _Applied(np.rint(values / steps[0]) * units)
    node["weight_data"] = (values if (raw := kernel.before_quantizer) is None else raw) * (
        gain / scale
    )
    return node, scale, bias - node["bias_data"]


def merge(draft: Draft, operation: str, inputs: Sequence[Value], step: str = "") -> Value:
    """With broadcasting, in the order of the largest input's stream."""
    rank = max(len(x.shape) for x in inputs)
    inputs = [draft.uniform(x).reshaped((1,) * (rank - len(x.shape)) + x.shape) for x in inputs]
    if operation == "multiply":
        gain = math.prod(x.gain or 1 for x in inputs)
    else:
        inputs, gain = _of_one_scale(draft, inputs)
    order = max(inputs, key=lambda x: x.places.size).order
    inputs = [draft.arranged(x, order) for x in inputs]
    shape = np.broadcast_shapes(*(x.shape for x in inputs))
    y = draft.operation("Merge", Merge(operation), shape, *inputs, step=step)
    return y.transposed(np.argsort(order).tolist()).affine(gain)


def concatenate(draft: Draft, axis: int, inputs: Sequence[Value]) -> Value:
    inputs, gain = _of_one_scale(draft, inputs)
    order = max(inputs, key=lambda x: x.places.size).order
    inputs, at = [draft.arranged(x, order) for x in inputs], order.index(axis)
    shape = (*inputs[0].shape[:at], sum(x.shape[at] for x in inputs), *inputs[0].shape[at + 1 :])
    y = draft.operation("Concatenate", Concatenate(at), shape, *inputs)
    return y.transposed(np.argsort(order).tolist()).affine(gain)


def _of_one_scale(draft: Draft, inputs: Sequence[Value]) -> tuple[list[Value], float]:
    gains = {x.gain for x in inputs}
    gain = (len(gains) == 1 and gains.pop()) or 1
    return [draft.settled(x, gain) for x in inputs], gain


def reduce(draft: Draft, x: Value, axes: Sequence[int], how: Reduce, step: str = "") -> Value:
    """The axes are kept, with one place each."""
    x, axes = draft.uniform(x), [axis % len(x.shape) for axis in axes]
    order = sorted(x.order, key=lambda axis: axis in axes)
    shape = tuple(1 if axis in axes else x.shape[axis] for axis in order)
    y = draft.operation("GlobalPooling", how, shape, draft.arranged(x, order), step=step)
    return y.transposed(np.argsort(order).tolist()).affine(x.gain)


def einsum(draft: Draft, equation: str, a: Value, b: Value | Kernel) -> Value:
    """`equation` names each axis of one item, with no ellipsis."""
    first, second, result = equation.replace("->", ",").split(",")
    if any(len(set(labels)) < len(labels) for labels in (first, second)):
        raise NotImplementedError(f"the diagonal in {equation}")
    other = b.shape if isinstance(b, Value) else b.values.shape
    sizes = dict(zip(second + first, other + a.shape, strict=True))
    summed = [label for label in dict.fromkeys(first + second) if label not in result]

    def lined_up(x: Value, labels: str, wanted: Sequence[str]) -> Value:
        x = draft.transposed(x, [labels.index(label) for label in wanted if label in labels])
        own = iter(x.shape)
        return x.reshaped([next(own) if label in labels else 1 for label in wanted])

    if isinstance(b, Value):
        pairs = ((draft.uniform(a), first), (draft.uniform(b), second))
        both = [draft.streamed(lined_up(x, labels, [*result, *summed])) for x, labels in pairs]
        shape = np.broadcast_shapes(*(x.shape for x in both))
        gain = math.prod(x.gain or 1 for x in both)
        y = draft.operation("Merge", Merge("multiply"), shape, *both, step="products").affine(gain)
        y = reduce(draft, y, range(len(result), len(shape)), Reduce()) if summed else y
        return y.reshaped(shape[: len(result)])

    if set(summed) != set(first) & set(second) - set(result):
        raise NotImplementedError(f"the sum over one side alone in {equation}")
    free = [label for label in first if label not in second]
    shared = [label for label in first if label in second and label in result]
    made = [label for label in second if label not in first]
    groups, terms = (math.prod(sizes[label] for label in labels) for labels in (shared, summed))

    def matrix(array: np.ndarray) -> np.ndarray:
        """A block for each place on the shared axes, down the diagonal."""
        blocks = array.transpose([second.index(label) for label in shared + summed + made])
        spread = np.einsum("gto,gh->gtho", blocks.reshape(groups, terms, -1), np.eye(groups))
        return spread.reshape(groups * terms, -1)

    x = lined_up(a, first, free + shared + summed).reshaped([-1, groups * terms])
    labels = free + shared + made
    y = dense(draft, x, b.changed(matrix)).reshaped([sizes[label] for label in labels])
    return draft.transposed(y, [labels.index(label) for label in result])
