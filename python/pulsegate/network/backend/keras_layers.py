"""Which Keras layers we take, judged before hls4ml's parser can stop at the first that it lacks."""

from collections.abc import Iterator, Mapping
from typing import Any

from ..faults import Faults, cause_of, class_fault
from .activations import activation_of
from .translation import check_attributes

MODEL_CLASSES = ("Sequential", "Functional", "Model")
_KERAS_2_OPERATORS = ("TFOpLambda", "SlicingOpLambda", "TensorFlowOpLayer")
_PLAIN = {
    *("Dense", "BatchNormalization", "Activation", "Add", "Subtract", "Multiply"),
    *("Maximum", "Minimum", "Average", "Dot", "EinsumDense"),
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
_RECURRENT = {f"{form}{kind}" for form in ("", "Q") for kind in ("SimpleRNN", "GRU", "LSTM")}
SUPPORTED_LAYERS = {
    *_RECURRENT,
    *_PLAIN,
    *(f"Q{kind}" for kind in _PLAIN),
    *("QDenseBatchnorm", "QConv2DBatchnorm", "QDepthwiseConv2DBatchnorm"),
    *("QBatchNormDense", "QEinsumDenseBatchnorm", "QEinsum", "Quantizer", "QSoftmax"),
    *("QSum", "QMeanPow2", "QAveragePow2", "QUnaryFunctionLUT", "QAffinedUnaryFunctionLUT"),
    *("QDenseT", "QEinsumDenseT", "QConvT1D", "QConvT2D"),
    *("InputLayer", "Flatten", "Reshape", "Permute", "Concatenate", "Identity"),
    *("ReLU", "LeakyReLU", "PReLU", "ELU", "Softmax"),
    *("Dropout", "AlphaDropout", "GaussianDropout", "GaussianNoise", "ActivityRegularization"),
    *(
        f"{kind}{rank}D"
        for kind in ("UpSampling", "ZeroPadding", "Cropping", "SpatialDropout")
        for rank in (1, 2)
    ),
}


def class_faults(architecture: Mapping[str, Any], is_old: bool = False) -> Faults:
    """From a model's JSON, so nothing of the model is loaded."""
    faults = Faults()
    for layer in _layers(architecture):
        kind = layer["class_name"].rpartition(">")[2]
        operator = (layer.get("module") or "").startswith("keras.src.ops")
        if kind in _KERAS_2_OPERATORS:
            kind, operator = layer["config"].get("function", kind), True
        old = is_old and kind in _RECURRENT
        if fault := class_fault(kind) if old else _class_fault(kind, operator):
            faults.add(layer["config"].get("name", layer.get("name")), fault)
    return faults


def model_faults(model: Any, faults: Faults) -> Faults:
    """Of a Keras 3 model in memory: its layers' classes, and then their options."""
    import keras

    if not hasattr(getattr(model, "_functional", model), "_nodes_by_depth"):
        faults.append(f"{model.name} has no layer graph: build it from a keras.Input")
        return faults
    for call in calls(model):
        layer = call.operation
        if isinstance(layer, keras.Model):
            model_faults(layer, faults)
        elif fault := _class_fault(type(layer).__name__, not isinstance(layer, keras.Layer)):
            faults.add(layer.name, fault)
        else:
            with faults.of(layer.name):
                _check_call(layer, call)
    return faults


def calls(model: Any) -> list[Any]:
    """Each call of a layer, after those whose results it reads."""
    by_depth = getattr(model, "_functional", model)._nodes_by_depth
    return [call for depth in sorted(by_depth, reverse=True) for call in by_depth[depth]]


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
    parse = KerasV3HandlerDispatcher(layer_handlers, True, False, older)
    try:
        nodes = parse(layer, call.arguments.keras_tensors, call.outputs)
    except NotImplementedError:
        raise
    except Exception as error:  # of hls4ml's handler, or of the layer when it is asked for a table
        raise NotImplementedError(f"{kind} as it is set up ({cause_of(error)})") from error
    for node in nodes:
        check_attributes(node)
        if "activation" in node and node["class_name"] != "PReLU":
            activation_of(node)


def _class_fault(kind: str, operator: bool) -> str | None:
    if operator:
        return f"the operator {kind} is not supported; use a Keras layer"
    return None if kind in SUPPORTED_LAYERS else class_fault(kind)


def layer_entries(model: Mapping[str, Any]) -> list[Any]:
    config = model["config"]
    return list(config["layers"] if isinstance(config, Mapping) else config)


def unwrapped(entry: Mapping[str, Any]) -> Mapping[str, Any]:
    """The layer inside a pruning wrapper of TensorFlow's Model Optimization Toolkit."""
    return entry["config"]["layer"] if entry["class_name"] == "PruneLowMagnitude" else entry


def _layers(model: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    for layer in map(unwrapped, layer_entries(model)):
        if layer["class_name"] in MODEL_CLASSES:
            yield from _layers(layer)
        else:
            yield layer
