"""Which Keras layers we take, judged before hls4ml's parser can stop at the first that it lacks."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from .activations import activation_of
from .faults import Faults
from .translation import check_attributes

_MODELS = ("Sequential", "Functional", "Model")
_PLAIN = {
    *("Dense", "BatchNormalization", "Activation", "Add", "Subtract", "Multiply"),
    *("Maximum", "Minimum", "Average"),
    *(
        f"{kind}{rank}D"
        for kind in (
            *("Conv", "DepthwiseConv", "SeparableConv", "MaxPooling", "AveragePooling"),
            *("GlobalMaxPooling", "GlobalAveragePooling"),
        )
        for rank in (1, 2)
    ),
    *("Conv1DTranspose", "Conv2DTranspose"),
}
SUPPORTED_LAYERS = {
    *_PLAIN,
    *(f"Q{kind}" for kind in _PLAIN),
    *("QDenseBatchnorm", "QConv2DBatchnorm", "QDepthwiseConv2DBatchnorm"),
    *("QBatchNormDense", "Quantizer", "BinaryDense", "TernaryDense"),
    *("InputLayer", "Flatten", "Reshape", "Permute", "Concatenate", "Identity"),
    *("ReLU", "LeakyReLU", "PReLU", "ELU", "Softmax"),
    *("Dropout", "AlphaDropout", "GaussianDropout", "GaussianNoise", "ActivityRegularization"),
    *(
        f"{kind}{rank}D"
        for kind in ("UpSampling", "ZeroPadding", "Cropping", "SpatialDropout")
        for rank in (1, 2)
    ),
}
_KINDS = {"recurrent": ("RNN", "LSTM", "GRU", "Bidirectional"), "attention": ("Attention",)}


def class_faults(architecture: Mapping[str, Any]) -> Faults:
    """From a model's JSON, so nothing of the model is loaded."""
    faults = Faults()
    for layer in _layers(architecture):
        operator = layer.get("module", "").startswith("keras.src.ops")
        if fault := _class_fault(layer["class_name"].rpartition(">")[2], operator):
            faults.add(layer["config"].get("name", layer.get("name")), fault)
    return faults


def keras_2_faults(architecture: Mapping[str, Any]) -> Faults:
    """Also the options that hls4ml's reader of Keras 2 files would drop."""
    faults = class_faults(architecture)
    for layer in _layers(architecture):
        config, dropped = layer["config"], ["inverse_quantizer"]
        dropped += ["negative_slope", "threshold"] * (layer["class_name"] == "ReLU")
        dropped += ["dilation_rate"] * bool(np.max(config.get("dilation_rate", 1)) > 1)
        for key in filter(config.get, dropped):
            faults.add(config["name"], f"{key} is not supported in a file of Keras 2")
    return faults


def restore_keras_2_options(graph: Any, architecture: Mapping[str, Any]) -> None:
    """Give the nodes two more that it drops."""
    for layer in _layers(architecture):
        config = layer["config"]
        if (node := graph.graph.get(config["name"])) is None:
            continue
        if layer["class_name"] == "ReLU" and config.get("max_value") is not None:
            node.attributes.update(activation="bounded_relu", activ_param=config["max_value"])
        elif "BatchNormalization" in layer["class_name"]:
            node.set_attr("axis", int(np.min(config.get("axis", -1))))


def model_faults(model: Any, faults: Faults) -> Faults:
    """Of a Keras 3 model in memory: its layers' classes, and then their options."""
    import keras

    graph = getattr(model, "_functional", model)
    if not hasattr(graph, "_nodes_by_depth"):
        faults.append(f"{model.name} has no layer graph: build it from a keras.Input")
        return faults
    for depth in sorted(graph._nodes_by_depth, reverse=True):
        for call in graph._nodes_by_depth[depth]:
            layer = call.operation
            if isinstance(layer, keras.Model):
                model_faults(layer, faults)
            elif fault := _class_fault(type(layer).__name__, not isinstance(layer, keras.Layer)):
                faults.add(layer.name, fault)
            else:
                with faults.of(layer.name):
                    _check_call(layer, call)
    return faults


def _check_call(layer: Any, call: Any) -> None:
    from hls4ml.converters.keras_v2_to_hls import layer_handlers as older
    from hls4ml.converters.keras_v3 import layer_handlers
    from hls4ml.converters.keras_v3_to_hls import KerasV3HandlerDispatcher

    kind = type(layer).__name__
    if call.arguments.kwargs.get("training"):
        raise NotImplementedError(f"{kind} with training=True")
    if any(None in tensor.shape[1:] for tensor in call.outputs):
        raise NotImplementedError("an axis of no fixed size, other than the batch,")
    if kind == "Activation" and not hasattr(layer.activation, "__name__"):
        raise NotImplementedError("a quantizer in a plain Activation (use QActivation)")
    if layer.__module__.startswith("hgq") and np.max(getattr(layer, "dilation_rate", 1)) > 1:
        raise NotImplementedError("dilation in a layer of HGQ2")
    parse = KerasV3HandlerDispatcher(layer_handlers, True, False, older)
    try:
        nodes = parse(layer, call.arguments.keras_tensors, call.outputs)
    except (AssertionError, ValueError, TypeError, AttributeError) as error:
        raise NotImplementedError(f"{kind} as it is set up ({error})") from error
    for node in nodes:
        check_attributes(node)
        if "activation" in node and node["class_name"] != "PReLU":
            activation_of(node)


def _class_fault(kind: str, operator: bool) -> str | None:
    if operator:
        return f"the operator {kind} is not supported; use a Keras layer"
    for family, marks in _KINDS.items():
        if any(mark in kind for mark in marks):
            return f"{kind} is not supported, nor is any {family} layer"
    return None if kind in SUPPORTED_LAYERS else f"{kind} is not supported"


def _layers(model: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    config = model["config"]
    for layer in config["layers"] if isinstance(config, Mapping) else config:
        if layer["class_name"] in _MODELS:
            yield from _layers(layer)
        else:
            yield layer
