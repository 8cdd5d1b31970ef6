"""The Keras 3 layers that hls4ml's parser lacks, or reads only in part. Importing registers them.

hls4ml has one parser for all its backends. So these give its usual nodes, with more attributes.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from hls4ml.converters.keras_v3._base import KerasV3LayerHandler
from hls4ml.converters.keras_v3.conv import gen_conv_config
from hls4ml.converters.keras_v3.core import NoOp, ReLUHandler
from hls4ml.converters.keras_v3.pooling import PoolingHandler

from .quantizers import described, quantize
from .transposed import transposed_convolution

Node = dict[str, Any]
Tensors = Sequence[Any]

_CONVOLUTIONS = "keras.src.layers.convolutional"


class _Chain(KerasV3LayerHandler):
    """A layer as nodes in a row, and then its activation. The first node has the layer's name."""

    def nodes(self, layer: Any, shape: tuple[int, ...], out_shape: tuple[int, ...]) -> list[Node]:
        raise NotImplementedError

    def handle(self, layer: Any, in_tensors: Tensors, out_tensors: Tensors) -> Any:
        nodes = self.nodes(layer, in_tensors[0].shape[1:], out_tensors[0].shape[1:])
        activation = getattr(layer, "activation", None)
        if getattr(activation, "__module__", "").startswith("qkeras"):
            kind = described(activation)["class_name"]
            nodes.append(_qkeras_activation(activation) | {"name": f"{layer.name}_{kind}"})
        elif node := self.maybe_get_activation_config(layer, out_tensors)[0]:
            nodes.append(node)
        nodes[0] = self.default_config | nodes[0] | {"name": layer.name}
        between = [f"{out_tensors[0].name}_{index}" for index in range(1, len(nodes))]
        names = [in_tensors[0].name, *between, out_tensors[0].name]
        for index, node in enumerate(nodes):
            node["input_keras_tensor_names"] = [names[index]]
            node["output_keras_tensor_names"] = [names[index + 1]]
        if len(nodes) > 1:  # the last has the values that Keras gives for the layer
            nodes[0]["label"], nodes[-1]["label"] = f"{layer.name}/sum", layer.name
        return tuple(nodes)


class QActivationHandler(_Chain):
    handles = ("qkeras.qlayers.QActivation",)

    def handle(self, layer: Any, in_tensors: Tensors, out_tensors: Tensors) -> Any:
        if layer.activation.__module__.startswith("qkeras"):
            return (self.default_config | _qkeras_activation(layer.activation),)
        node = self.maybe_get_activation_config(layer, out_tensors)[0] or {"activation": "linear"}
        return (node | self.default_config | {"class_name": node.get("class_name", "Activation")},)


class WeightsHandler(_Chain):
    handles = (
        "qkeras.qlayers.QDense",
        "qkeras.qdense_batchnorm.QDenseBatchnorm",
        "qkeras.qconv2d_batchnorm.QConv2DBatchnorm",
        "qkeras.qdepthwiseconv2d_batchnorm.QDepthwiseConv2DBatchnorm",
        *(f"qkeras.qconvolutional.Q{kind}" for kind in ("Conv1D", "Conv2D", "DepthwiseConv2D")),
        *(f"qkeras.qconvolutional.QSeparableConv{rank}D" for rank in (1, 2)),
        *(
            f"{_CONVOLUTIONS}.{module}conv{rank}d.{kind}Conv{rank}D"
            for module, kind in (("", ""), ("depthwise_", "Depthwise"), ("separable_", "Separable"))
            for rank in (1, 2)
        ),
    )

    def nodes(self, layer: Any, shape: tuple[int, ...], out_shape: tuple[int, ...]) -> list[Node]:
        kind = type(layer).__name__.removeprefix("Q").removesuffix("Batchnorm")
        node: Node = {"class_name": kind, "bias_quantizer": _quantizer(layer, "bias")}
        if "Separable" in kind:
            kernels = {"depthwise": "depthwise", "pointwise": "pointwise"}
        else:
            kernels = {"depthwise": "depthwise"} if "Depthwise" in kind else {"weight": "kernel"}
        for ours, theirs in kernels.items():
            node[f"{ours}_data"] = _kernel(layer, theirs)
            node[f"{ours}_quantizer"] = _quantizer(layer, theirs)
        node["bias_data"] = np.asarray(layer.bias) if layer.use_bias else None
        if hasattr(layer, "get_folded_weights"):
            folded = map(np.asarray, layer.get_folded_weights())
            node[f"{next(iter(kernels))}_data"], node["bias_data"] = folded
        elif getattr(layer, "_mask", None) is not None:
            node["weight_mask"] = np.asarray(layer._mask)
        if kind == "Dense":
            return [
                node | {"data_format": "channels_last", "n_in": shape[-1], "n_out": layer.units}
            ]

        node |= window_attributes(layer, shape, out_shape)
        return [node | {"depth_multiplier": getattr(layer, "depth_multiplier", 1)}]


class TransposedHandler(_Chain):
    handles = tuple(
        name
        for rank in (1, 2)
        for name in (
            f"{_CONVOLUTIONS}.conv{rank}d_transpose.Conv{rank}DTranspose",
            f"qkeras.qconvolutional.QConv{rank}DTranspose",
        )
    )

    def nodes(self, layer: Any, shape: tuple[int, ...], out_shape: tuple[int, ...]) -> list[Node]:
        if layer.data_format != "channels_last":
            raise NotImplementedError("data_format='channels_first'")
        kernel = quantize(
            getattr(layer, "kernel_quantizer_internal", None), _kernel(layer, "kernel")
        )
        bias = np.zeros(out_shape[-1], np.float32)
        if layer.use_bias:
            bias = quantize(getattr(layer, "bias_quantizer_internal", None), layer.bias)
        whole = (np.array(shape[:-1]) - 1) * layer.strides + _reach(layer)
        cuts = (whole - out_shape[:-1]).clip(0) // 2 * (layer.padding == "same")
        geometry = (shape, out_shape, layer.strides, layer.dilation_rate, cuts.tolist())
        nodes = transposed_convolution(kernel.swapaxes(-1, -2), bias, *geometry)
        return [node | {"name": f"{layer.name}_step{n - 1}"} for n, node in enumerate(nodes)]


class BatchNormalizationHandler(_Chain):
    handles = (
        "keras.src.layers.normalization.batch_normalization.BatchNormalization",
        "qkeras.qnormalization.QBatchNormalization",
    )

    def handle(self, layer: Any, in_tensors: Tensors, out_tensors: Tensors) -> Any:
        shape = in_tensors[0].shape[1:]
        if np.ravel(layer.axis).tolist() not in ([-1], [len(shape)]):
            raise NotImplementedError("batch normalisation along an axis other than the last")
        node = {
            "n_in": math.prod(shape),
            "n_filt": shape[-1] if len(shape) > 1 else -1,
            "gamma_data": np.asarray(layer.gamma) if layer.scale else 1,
            "beta_data": np.asarray(layer.beta) if layer.center else 0,
            "mean_data": np.asarray(layer.moving_mean),
            "variance_data": np.asarray(layer.moving_variance),
        }
        for name in ("gamma", "beta", "mean", "variance", "inverse"):
            node[f"{name}_quantizer"] = _quantizer(layer, name)
        return (self.default_config | node,)


class AnyPoolingHandler(_Chain):
    handles = (
        *(name for name in PoolingHandler.handles if "global" in name and "3D" not in name),
        "qkeras.qpooling.QAveragePooling2D",
        "qkeras.qpooling.QGlobalAveragePooling2D",
    )

    def nodes(self, layer: Any, shape: tuple[int, ...], out_shape: tuple[int, ...]) -> list[Node]:
        node = PoolingHandler().handle(layer, [_Shaped(shape)], [_Shaped(out_shape)])
        node["class_name"] = type(layer).__name__.removeprefix("Q")
        node["keepdims"] = getattr(layer, "keepdims", False)
        if quantizer := getattr(layer, "average_quantizer_internal", None):
            area = node["pool_height"] * node["pool_width"]
            node["gain"] = area * float(quantize(quantizer, 1 / area))
        return [node]


class BoundedReLUHandler(ReLUHandler):
    handles = ("keras.src.layers.activations.relu.ReLU",)

    def handle(self, layer: Any, in_tensors: Tensors, out_tensors: Tensors) -> Any:
        if layer.max_value in (None, math.inf):
            return super().handle(layer, in_tensors, out_tensors)
        if layer.negative_slope or layer.threshold:
            raise NotImplementedError("a ReLU with both a max_value and a slope or threshold")
        node = {"class_name": "Activation", "activation": "bounded_relu"}
        return (self.default_config | node | {"activ_param": float(layer.max_value)},)


class IdleHandler(NoOp):
    handles = (
        "keras.src.layers.core.identity.Identity",
        "keras.src.layers.regularization.gaussian_noise.GaussianNoise",
        "keras.src.layers.regularization.activity_regularization.ActivityRegularization",
    )


class NestedHandler(KerasV3LayerHandler):
    handles = ("Sequential", "Functional")

    def handle(self, layer: Any, in_tensors: Tensors, out_tensors: Tensors) -> Any:
        from hls4ml.converters import parse_keras_v3_model

        nodes, inputs, outputs, _ = parse_keras_v3_model(layer, allow_da_fallback=False)
        inside = out_tensors[0].name
        tensors = {n["name"]: f"{inside}/{n['output_keras_tensor_names'][0]}" for n in nodes}
        tensors |= {name: tensor.name for name, tensor in zip(outputs, out_tensors, strict=True)}
        tensors |= {name: tensor.name for name, tensor in zip(inputs, in_tensors, strict=True)}
        inner = [node for node in nodes if node["name"] not in inputs]
        for node in inner:
            node["input_keras_tensor_names"] = [tensors[name] for name in node["inputs"]]
            node["output_keras_tensor_names"] = [tensors[node["name"]]]
            node |= {key: f"{layer.name}_{node[key]}" for key in ("name", "label") if key in node}
        return tuple(inner)


class _Shaped:
    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape = (None, *shape)


def window_attributes(layer: Any, shape: tuple[int, ...], out_shape: tuple[int, ...]) -> Node:
    """hls4ml's own leave out dilation, and pad for a kernel that has none."""
    reach = _reach(layer)
    node: Node = gen_conv_config(
        shape, out_shape, reach, layer.strides, layer.padding, layer.data_format, layer.name
    )
    axes = ("height", "width")[-len(reach) :]
    return node | {f"dilation_{axis}": n for axis, n in zip(axes, layer.dilation_rate, strict=True)}


def _reach(layer: Any) -> tuple[int, ...]:
    sizes = zip(layer.kernel_size, layer.dilation_rate, strict=True)
    return tuple((size - 1) * rate + 1 for size, rate in sizes)


def _kernel(layer: Any, role: str) -> np.ndarray:
    """As in QKeras, pruning comes before the quantizer."""
    name = f"{role}_kernel" if hasattr(layer, f"{role}_kernel") else "kernel"
    prune = getattr(layer, "_apply_pruning", lambda _, kernel: kernel)
    return np.asarray(prune(name, getattr(layer, name)))


def _quantizer(layer: Any, role: str) -> Any:
    """The object that hls4ml makes of a QKeras weight quantizer, or None."""
    from hls4ml.converters.keras.qkeras import get_quantizer_from_config

    if (quantizer := getattr(layer, f"{role}_quantizer_internal", None)) is None:
        return None
    config = {f"{role}_quantizer": described(quantizer)}
    made = get_quantizer_from_config({"class_name": "", "config": config}, role)
    made.quantizer_fn = quantizer
    return made


def _qkeras_activation(quantizer: Any) -> Node:
    from hls4ml.converters.keras.qkeras import get_activation_quantizer

    description = described(quantizer)
    node = {"class_name": "Activation", "activation": description["class_name"]}
    with suppress(Exception):  # hls4ml's own node, for the quantizers that it knows
        config = {"name": "", "activation": quantizer}
        node = get_activation_quantizer({"class_name": "QActivation", "config": config}, None)
        del node["name"]
    return node | {"qkeras_activation": description}
