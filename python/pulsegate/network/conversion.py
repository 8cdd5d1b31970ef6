"""From hls4ml's layer graph to stages. To add a layer type, add a method to `_Converter`."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from pulsegate.errors import PulsegateError
from pulsegate.firmware.core import Word

from . import windows
from .graph import Tensor
from .operators import Operators
from .quantizers import Rounding, quantize, quantizer_name, rounding_of
from .wiring import Network

_DEFAULT_INPUT = Rounding(10, -(2**15), 2**15 - 1, 10)  # hls4ml's ap_fixed<16,6>


def convert_graph(graph: Any) -> tuple[Network, dict[str, Tensor]]:
    """The network of an hls4ml ModelGraph, and the tensor of each of its nodes."""
    converter = _Converter(graph)
    tensors = converter.tensors
    for node in graph.get_layers():
        converter.operators.layer = layer = _keras_name(node.get_attr("keras_layer", node.name))
        shape = tuple(map(int, node.get_output_variable().shape))
        inputs = [tensors[name] for name in node.inputs if name in tensors]
        try:
            if node.get_attr("data_format", "channels_last") != "channels_last":
                raise NotImplementedError("data_format='channels_first'")
            tensors[node.name] = getattr(converter, node.class_name.lower())(node, shape, *inputs)
        except NotImplementedError as error:
            raise PulsegateError(f"layer {layer}: {error} is not supported") from error

    stages = converter.operators.stages
    if not stages:
        raise PulsegateError("the model computes nothing: it only reshapes or quantizes its input")
    streamed = {stage.output.name for stage in stages}
    network = Network(
        inputs=[tensors[name] for name in graph.inputs],
        outputs=[tensors[name] for name in graph.outputs],
        stages=stages,
        layer_outputs={_keras_name(n): t for n, t in tensors.items() if t.name in streamed},
        input_layers=[*map(_keras_name, graph.inputs)],
        unquantized_inputs=converter.unquantized_inputs,
    )
    return network, tensors


class _Converter:
    """One method for each class of hls4ml node, given the node, its shape and its inputs."""

    def __init__(self, graph: Any) -> None:
        self.graph = graph
        self.operators = Operators()
        self.tensors: dict[str, Tensor] = {}
        self.unquantized_inputs: list[str] = []

    def input(self, node: Any, shape: tuple[int, ...]) -> Tensor:
        """An input has the format that holds those of the quantizers that read it."""
        if not node.get_output_nodes():
            raise NotImplementedError("an input that no layer reads")
        readers = _first_roundings(node)
        formats = [rounding for rounding in readers if rounding]
        if not formats or None in readers:
            self.unquantized_inputs.append(_keras_name(node.name))
            formats = [_DEFAULT_INPUT]
        fraction = max(rounding.fraction for rounding in formats)
        low = min(rounding.low << fraction - rounding.fraction for rounding in formats)
        high = max(rounding.high << fraction - rounding.fraction for rounding in formats)
        word = Word.holding(low, high)  # any code that a stream can carry must be a safe one
        return self.operators.tensor(shape, word.low, word.high, fraction)

    def reshape(self, node: Any, shape: tuple[int, ...], x: Tensor) -> Tensor:
        return replace(x, shape=shape)

    def activation(self, node: Any, shape: tuple[int, ...], x: Tensor) -> Tensor:
        quantizer = node.get_attr("qkeras_activation")
        name = quantizer_name(quantizer) if quantizer else node.get_attr("activation").lower()
        if name == "thresholdedrelu" and not node.get_attr("activ_param"):
            name = "relu"  # as hls4ml reads Keras's ReLU layer
        rounding: Rounding | None
        if name in ("linear", "relu"):
            rounding = Rounding(x.fraction, 0 if name == "relu" else x.low, x.high, x.fraction)
        elif quantizer is None:
            raise NotImplementedError(f"the unquantized activation {name}")
        else:
            rounding = rounding_of(quantizer)
        if rounding is None:
            return self.operators.lookup(x, partial(quantize, quantizer), name)
        if rounding == Rounding(x.fraction, x.low, x.high, x.fraction):
            return x
        return self.operators.round(x, rounding, self._sole_reader(node, x))

    hardactivation = parametrizedactivation = softmax = activation

    def dense(self, node: Any, shape: tuple[int, ...], x: Tensor) -> Tensor:
        quantizer = node.get_attr("kernel_rounding", "NoneType")
        if quantizer == "NoneType":
            raise NotImplementedError("a kernel with no kernel_quantizer")
        bias = node.get_attr("bias_data")
        bias = np.zeros(shape[-1]) if bias is None else bias
        kernel = node.get_attr("weight_data")
        return self.operators.matvec(x, shape, kernel, bias, f"a kernel from {quantizer}")

    def conv2d(self, node: Any, shape: tuple[int, ...], x: Tensor) -> Tensor:
        *size, channels, _ = node.get_attr("weight_data").shape
        if channels != x.shape[-1]:
            raise NotImplementedError("a grouped convolution")
        taps = math.prod(size) * channels
        if (*shape[:-1], taps) != x.shape or math.prod(size) > 1:
            plan = windows.window(
                x.shape,
                shape,
                size=_pair(size),
                dilation=_pair(node.get_attr("dilation_rate", [1])),
                strides=_along_axes(node, "stride_height", "stride_width", 1),
                margins=_margins(node, "pad"),
            )
            x = self.operators.gather(x, (*shape[:-1], taps), plan)
        return self.dense(node, shape, x)

    conv1d = conv2d

    def pooling2d(self, node: Any, shape: tuple[int, ...], x: Tensor) -> Tensor:
        maximum = node.get_attr("pool_op") == "Max"
        margins = _margins(node, "pad")
        if not maximum and any(map(any, margins)):
            raise NotImplementedError("an average over padding")
        size = _along_axes(node, "pool_height", "pool_width", 1)
        plan = windows.window(
            x.shape,
            shape if len(shape) > 1 else (1, *shape),
            size=size,
            strides=_along_axes(node, "stride_height", "stride_width", 1),
            margins=margins,
            padding=x.low,
            by_channel=True,
        )
        gathered = self.operators.gather(x, (*shape, math.prod(size)), plan)
        return self.operators.pool(gathered, shape, maximum)

    pooling1d = globalpooling1d = globalpooling2d = pooling2d

    def resize(self, node: Any, shape: tuple[int, ...], x: Tensor) -> Tensor:
        if node.get_attr("algorithm") != "nearest":
            raise NotImplementedError(f"{node.get_attr('algorithm')} interpolation")
        return self.operators.repeat(x, shape)

    def zeropadding2d(self, node: Any, shape: tuple[int, ...], x: Tensor) -> Tensor:
        plan = windows.window(x.shape, shape, margins=_margins(node, "pad"))
        return self.operators.gather(x, shape, plan)

    zeropadding1d = zeropadding2d

    def cropping2d(self, node: Any, shape: tuple[int, ...], x: Tensor) -> Tensor:
        return self.operators.crop(x, shape, _margins(node, "crop"))

    cropping1d = cropping2d

    def merge(self, node: Any, shape: tuple[int, ...], *inputs: Tensor) -> Tensor:
        return reduce(partial(self.operators.elementwise, node.get_attr("op")), inputs)

    def concatenate(self, node: Any, shape: tuple[int, ...], *inputs: Tensor) -> Tensor:
        axis = node.get_attr("axis") % (len(shape) + 1) - 1
        if axis < 0:
            raise NotImplementedError("concatenating along the batch axis")
        return reduce(partial(self.operators.concatenate, axis), inputs)

    def _sole_reader(self, node: Any, x: Tensor) -> bool:
        """Whether `x`, through any reshapes, leads only to this node."""
        aliases = [self.graph.graph[n] for n, t in self.tensors.items() if t.name == x.name]
        return all(
            len(alias.get_output_nodes()) == 1 and alias.name not in self.graph.outputs
            for alias in aliases
        )


def _keras_name(node_name: str) -> str:
    return node_name.removesuffix("/")  # see parsing.convert_model


def _first_roundings(node: Any) -> list[Rounding | None]:
    """Of each reader of a node's values, past any reshapes: None if it is no plain quantizer."""
    roundings = []
    for reader in node.get_output_nodes():
        quantizer = reader.get_attr("qkeras_activation")
        idle = quantizer is None and reader.get_attr("activation") == "linear"  # as Dropout is
        if reader.class_name == "Reshape" or (reader.class_name == "Activation" and idle):
            roundings += _first_roundings(reader)
        else:
            plain = quantizer_name(quantizer) in ("quantized_bits", "quantized_relu")
            roundings.append(rounding_of(quantizer) if plain else None)
    return roundings


def _pair(sizes: Sequence[int]) -> windows.Pair:
    return sizes[0], math.prod(sizes[1:])


def _along_axes(node: Any, down: str, across: str, absent: int) -> windows.Pair:
    """An attribute for rows and for columns. hls4ml lays a 1-D layer across; we stand it up."""
    if len(node.get_input_variable().shape) == 2:
        return int(node.get_attr(across)), absent
    return int(node.get_attr(down)), int(node.get_attr(across))


def _margins(node: Any, kind: str) -> tuple[windows.Pair, windows.Pair]:
    above, before = _along_axes(node, f"{kind}_top", f"{kind}_left", 0)
    below, after = _along_axes(node, f"{kind}_bottom", f"{kind}_right", 0)
    return (above, below), (before, after)
