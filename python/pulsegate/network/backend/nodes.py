"""hls4ml's node classes, changed where they would lose something that we build."""

from functools import cache
from typing import Any

import numpy as np
from hls4ml.model import layers as stock
from hls4ml.model.attributes import ConfigurableAttribute
from hls4ml.model.quantizers import Quantizer
from hls4ml.model.types import UnspecifiedPrecisionType

from .quantizers import quantize

_WEIGHTED = (stock.Dense, stock.Conv1D, stock.Conv2D, stock.SeparableConv1D, stock.SeparableConv2D)


class TrueQuantizer(Quantizer):
    """The values that the model computes with. hls4ml's own leave out scales, and map -1 to 0."""

    def __init__(self, theirs: Any) -> None:
        super().__init__(theirs.bits, UnspecifiedPrecisionType())
        self.theirs = theirs

    def __call__(self, data: np.ndarray) -> np.ndarray:
        return quantize(self.theirs.quantizer_fn, data)


class Drafted(stock.Layer):
    """A node that brings its `operation` and its `shape`. `kind` is its class in a config."""

    def initialize(self) -> None:
        self.add_output_variable(list(self.get_attr("shape")))


stock.register_layer("Drafted", Drafted)


@cache
def node_class(theirs: Any) -> Any:
    def initialize(node: Any) -> None:
        if theirs is Drafted:
            node.set_attr("class_name", node.get_attr("kind"))
        _prepare_config(node)
        for key, value in list(node.attributes.items()):
            if key.endswith("_quantizer") and hasattr(value, "quantizer_fn"):
                node.set_attr(key, TrueQuantizer(value))
        if theirs is stock.BatchNormalization and node.get_attr("scale_data") is None:
            _fold_statistics(node)
        if shape := _merged_shape(node):
            node.add_output_variable(shape)
        else:
            theirs.initialize(node)
        if node.get_attr("keepdims"):
            *places, channels = node.get_input_variable().shape
            node.add_output_variable([*(1 for _ in places), channels])
        if isinstance(node, stock.DepthwiseConv1D | stock.DepthwiseConv2D):
            # With an output on each place of the last axis, batch normalisation fuses rightly.
            weight = node.weights["weight"]
            by_output = (*weight.data.shape[:-2], 1, -1)
            weight.data = weight.data.reshape(by_output)
            weight.data_unquantized = weight.data_unquantized.reshape(by_output)

    reuse = [ConfigurableAttribute("reuse_factor", default=1)] * issubclass(theirs, _WEIGHTED)
    members = {"initialize": initialize, "_expected_attributes": reuse}
    return type(theirs.__name__, (theirs,), members)


def _prepare_config(node: Any) -> None:
    config = node.model.config
    # The model's default precision is for what has to be rounded, and not for every layer.
    config.model_precision = {**config.model_precision, "default": "auto"}
    # hls4ml writes LayerType by the names of the model's classes, and reads it by its own.
    by_type = config.config["HLSConfig"].get("LayerType", {})
    kind = node.get_attr("class_name")
    if kind != node.class_name and kind in by_type:
        config.parse_name_config(node.name, by_type[kind] | config.get_layer_config(node))


def _merged_shape(node: Any) -> list[int] | None:
    """Unlike hls4ml's, our merges take any number of inputs, and broadcast them."""
    if node.class_name not in ("Merge", "Concatenate"):
        return None
    if any(isinstance(node.get_input_node(name), stock.Constant) for name in node.inputs):
        return None
    shapes = [node.get_input_variable(name).shape for name in node.inputs]
    if node.class_name == "Merge":
        return list(np.broadcast_shapes(*shapes))
    axis = node.get_attr("axis") % (len(shapes[0]) + 1) - 1
    return [
        sum(sizes) if at == axis else sizes[0] for at, sizes in enumerate(zip(*shapes, strict=True))
    ]


def _fold_statistics(node: Any) -> None:
    """A scale and a bias as QKeras makes them; hls4ml would ignore its quantizers."""

    def quantized(name: str, values: Any) -> Any:
        quantizer = node.get_attr(f"{name}_quantizer")
        return quantizer(values) if quantizer and np.ndim(values) else values

    gamma, beta, mean, variance = (
        quantized(name, node.get_attr(f"{name}_data"))
        for name in ("gamma", "beta", "mean", "variance")
    )
    scale = quantized("inverse", 1 / np.sqrt(variance + node.get_attr("epsilon")) * gamma)
    node.set_attr("scale_data", scale)
    node.set_attr("bias_data", beta - mean * scale)
