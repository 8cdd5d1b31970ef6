"""Handing a Keras model to hls4ml, once its layers are known to be ones that we build."""

import contextlib
import io
from collections.abc import Mapping, Sequence
from typing import Any

import hls4ml

from pulsegate.errors import PulsegateError

from .keras_models import keras
from .plugin import NAME, register
from .wiring import Network

SUPPORTED_LAYERS = {
    *("InputLayer", "QDense", "QActivation", "Activation", "ReLU", "Dropout", "Flatten", "Reshape"),
    *("Add", "Subtract", "Multiply", "Concatenate"),
    *(
        f"{kind}{rank}D"
        for kind in (
            *("QConv", "MaxPooling", "AveragePooling", "GlobalMaxPooling", "GlobalAveragePooling"),
            *("UpSampling", "ZeroPadding", "Cropping"),
        )
        for rank in (1, 2)
    ),
}
_ADVICE = {
    "BatchNormalization": "fold it into the weights",
    "QBatchNormalization": "fold it into the weights",
    "Softmax": "leave it out: the largest output stays the largest",
    "Sequential": "put its layers in the outer model",
    "Functional": "put its layers in the outer model",
}


def convert_model(model: Any) -> Network:
    graph = getattr(model, "_functional", model)
    if not hasattr(graph, "_nodes_by_depth"):
        raise PulsegateError("the model has no layer graph: build it from a keras.Input")
    calls = [node for nodes in graph._nodes_by_depth.values() for node in nodes]
    layers = [call.operation for call in calls]
    for call in calls:
        if fault := _fault(call.operation, call.arguments.kwargs, layers):
            raise PulsegateError(f"layer {call.operation.name}: {fault}")
    for layer in layers:
        if layer.name == "input":  # which hls4ml reserves; Keras keeps a slash out of other names
            layer.name = "input/"
    register()
    with contextlib.redirect_stdout(io.StringIO()):  # hls4ml narrates its choice of handlers
        converted = hls4ml.converters.convert_from_keras_model(
            graph,
            backend=NAME,
            allow_da_fallback=False,
            allow_v2_fallback=True,
        )
    network: Network = converted.network
    return network


def _fault(layer: Any, keywords: Mapping[str, Any], called: Sequence[Any]) -> str | None:
    kind = type(layer).__name__
    if not isinstance(layer, keras.Layer):
        return f"the operator {kind} is not supported; use a Keras layer"
    if kind not in SUPPORTED_LAYERS:
        quantized = f"use Q{kind} with quantizers" if f"Q{kind}" in SUPPORTED_LAYERS else None
        return "; ".join(filter(None, [f"{kind} is not supported", _ADVICE.get(kind, quantized)]))
    if called.count(layer) > 1:
        return "calling a layer twice is not supported"
    if kind == "ReLU" and (layer.max_value is not None or layer.negative_slope or layer.threshold):
        return "only a plain ReLU is supported"
    if kind == "Activation" and not hasattr(layer.activation, "__name__"):
        return "a quantizer in a plain Activation is not supported; use QActivation"
    if kind == "Dropout" and keywords.get("training"):
        return "Dropout with training=True is not supported"
    if kind == "InputLayer" and None in layer.batch_shape[1:]:
        return "every axis but the batch needs a fixed size"
    return None
