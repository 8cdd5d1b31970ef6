"""From hls4ml's graph to ours. To add a layer type, give its class of node a function here."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..faults import Faults
from ..layer_graph import Layer, LayerGraph
from ..layers.base import Operation, shortest_period
from ..layers.combining import Average, AveragePool, Concatenate, MaxPool, Merge
from ..layers.curves import ParametricRelu
from ..layers.moving import Crop, Patches, Reshape, Transpose, Upsample, Window
from ..layers.recurrent import Recurrent
from ..layers.weighted import Dense, Depthwise, Scale, Weights
from ..windows import Pair
from .activations import activation_of
from .loadable import with_ram_formats
from .quantizers import hgq_activation
from .settings import default_format, folding, given_format, is_parallel


def translate(graph: Any) -> tuple[LayerGraph, dict[str, str]]:
    """The layers of an hls4ml ModelGraph, and our name for each of its nodes."""
    faults, layers = Faults(), dict[str, Layer]()
    names: dict[str, str] = {}  # by the name of the node's output
    for node in graph.get_layers():
        name = node.get_attr("label", node.name)
        name = names[node.outputs[0]] = node.name if name in names.values() else name
        shape = tuple(map(int, node.get_output_variable().shape))
        with faults.of(name.removesuffix("/sum")):
            format, source = given_format(node, "result"), node.get_attr("source")
            if node.class_name == "Input":
                layers[name] = Layer(name, shape, format=format, source=source)
            else:
                reads = tuple(names[read] for read in node.inputs)
                layers[name] = Layer(name, shape, reads, _operation(node), format, source)
    faults.refuse()
    inputs, outputs = ([names[name] for name in ends] for ends in (graph.inputs, graph.outputs))
    by_node = {node.name: names[node.outputs[0]] for node in graph.get_layers()}
    return LayerGraph(layers, inputs, outputs, default_format(graph), is_parallel(graph)), by_node


def check_attributes(attributes: Mapping[str, Any]) -> None:
    """Raise NotImplementedError for whatever shows before a node is in a graph."""
    if attributes.get("data_format", "channels_last") != "channels_last":
        raise NotImplementedError("data_format='channels_first'")
    if attributes.get("algorithm", "nearest") != "nearest":
        raise NotImplementedError(f"{attributes['algorithm']} interpolation")
    if attributes.get("axis") == 0:
        raise NotImplementedError("working along the batch axis")


def is_last_axis(node: Any) -> bool:
    return node.get_attr("axis", -1) in (-1, len(node.get_output_variable().shape))


def _operation(node: Any) -> Operation:
    check_attributes(node.attributes)
    if node.class_name not in _OPERATIONS:
        raise NotImplementedError(node.get_attr("class_name", node.class_name))
    return with_ram_formats(_OPERATIONS[node.class_name](node), node)


def _activation(node: Any) -> Operation:
    if not is_last_axis(node):
        raise NotImplementedError("softmax along an axis other than the last")
    return activation_of(node.attributes)


def _weights(node: Any, role: str, arrange: Callable[[np.ndarray], np.ndarray]) -> Weights:
    variable = node.weights[role]
    mask = node.get_attr(f"{role}_mask", 1)  # QKeras applies it after the quantizer
    values, raw = (
        arrange(np.asarray(data, np.float64) * mask)
        for data in (variable.data, variable.data_unquantized)
    )
    if not np.isfinite(values).all():
        raise NotImplementedError(f"a {role} that is NaN or infinite")
    return Weights(values, raw, None if variable.quantizer else given_format(node, role))


def _bias(node: Any) -> Weights:
    outputs = node.get_output_variable().shape[-1]
    return _weights(node, "bias", lambda bias: np.resize(bias, outputs))


def _drafted(node: Any) -> Operation:
    operation: Operation = node.get_attr("operation")
    if not isinstance(operation, Recurrent):
        return operation

    def configured(layer: Dense) -> Dense:
        weights = replace(layer.weights, format=given_format(node, "weight"))
        return Dense(
            weights, replace(layer.bias, format=given_format(node, "bias")), None, folding(node)
        )

    return operation.with_layers(configured)


def _dense(node: Any) -> Operation:
    return Dense(_weights(node, "weight", np.asarray), _bias(node), None, folding(node))


def _convolution(node: Any) -> Operation:
    channels = node.get_input_variable().shape[-1]
    *_, each, outputs = node.weights["weight"].data.shape

    def ungrouped(kernel: np.ndarray) -> np.ndarray:
        groups = channels // each
        own = np.kron(np.eye(groups), np.ones((each, outputs // groups)))
        return (np.tile(kernel, (groups, 1)) * own).reshape(-1, outputs)

    weights = _weights(node, "weight", ungrouped)
    return Dense(weights, _bias(node), _kernel_window(node), folding(node))


def _depthwise(node: Any) -> Operation:
    weights = _weights(node, "weight", lambda kernel: kernel.reshape(-1, kernel.shape[-1]))
    return Depthwise(weights, _bias(node), _kernel_window(node))


def _scale(node: Any) -> Operation:
    if not is_last_axis(node):
        raise NotImplementedError("batch normalisation along an axis other than the last")
    weights, bias = (_weights(node, role, np.asarray) for role in ("scale", "bias"))
    shape = node.get_output_variable().shape
    arrays = (weights.values, weights.before_quantizer, bias.values, bias.before_quantizer)
    scale, raw_scale, offset, raw_offset = shortest_period(*arrays, np.zeros(shape))[:4]
    return Scale(
        Weights(scale[None], raw_scale[None], weights.format),
        Weights(offset, raw_offset, bias.format),
    )


def _parametric_relu(node: Any) -> Operation:
    shape = node.get_output_variable().shape
    slopes, zeros = shortest_period(node.weights["param"].data, np.zeros(shape))
    return ParametricRelu(Scale(Weights.of(slopes[None]), Weights.of(zeros)))


def _pooling(node: Any) -> Operation:
    if node.class_name.startswith("Global"):
        rows, *columns, _ = node.get_input_variable().shape
        window = Window((rows, math.prod(columns)))
    else:
        size, strides = _along_axes(node, "pool"), _along_axes(node, "stride")
        window = Window(size, strides, margins=_margins(node, "pad"))
    if node.get_attr("pool_op") == "Max":
        return MaxPool(window)
    return AveragePool(window, bool(node.get_attr("count_pad")), node.get_attr("gain", 1))


def _merge(node: Any) -> Operation:
    operation = node.get_attr("op")
    if operation == "average":
        return Average()
    if operation not in ("add", "subtract", "multiply", "maximum", "minimum"):
        raise NotImplementedError(f"the merge {operation}")
    return Merge(operation)


def _concatenate(node: Any) -> Operation:
    return Concatenate(node.get_attr("axis") % (len(node.get_output_variable().shape) + 1) - 1)


def _kernel_window(node: Any) -> Window:
    rows, *columns, _, _ = node.weights["weight"].data.shape
    window = Window((rows, math.prod(columns)), _along_axes(node, "stride"))
    return replace(window, dilation=_along_axes(node, "dilation"), margins=_margins(node, "pad"))


def _along_axes(
    node: Any, kind: str, down: str = "height", across: str = "width", absent: int = 1
) -> Pair:
    """An attribute for rows and for columns. hls4ml lays a 1-D layer across; we stand it up."""
    rows, columns = (int(node.get_attr(f"{kind}_{side}", absent)) for side in (down, across))
    return (columns, absent) if len(node.get_input_variable().shape) == 2 else (rows, columns)


def _margins(node: Any, kind: str) -> tuple[Pair, Pair]:
    above, before = _along_axes(node, kind, "top", "left", 0)
    below, after = _along_axes(node, kind, "bottom", "right", 0)
    return (above, below), (before, after)


_BY_CLASSES: dict[str, Callable[[Any], Operation]] = {
    "Activation HardActivation ParametrizedActivation Softmax TernaryTanh": _activation,
    "FixedPointQuantizer": lambda node: hgq_activation(node.mask_kbi, node.RND, node.SAT),
    "Drafted": _drafted,
    "PReLU": _parametric_relu,
    "Dense": _dense,
    "Conv1D Conv2D Conv2DBatchnorm": _convolution,
    "DepthwiseConv1D DepthwiseConv2D": _depthwise,
    "BatchNormalization": _scale,
    "Pooling1D Pooling2D GlobalPooling1D GlobalPooling2D": _pooling,
    "Merge": _merge,
    "Concatenate": _concatenate,
    "Reshape": lambda _: Reshape(),
    "Transpose": lambda node: Transpose(tuple(node.get_attr("perm"))),
    "Resize": lambda _: Upsample(),
    "ZeroPadding1D ZeroPadding2D": lambda node: Patches(Window(margins=_margins(node, "pad"))),
    "Cropping1D Cropping2D": lambda node: Crop(_margins(node, "crop")),
}
_OPERATIONS = {kind: make for kinds, make in _BY_CLASSES.items() for kind in kinds.split()}
