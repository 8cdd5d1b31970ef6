"""A model on hls4ml's own Vitis templates: the benchmarks' peer and the tests' oracle."""

import contextlib
import io
from pathlib import Path
from typing import Any

import pulsegate.network.keras_setup  # noqa: F401

# isort: split
import hls4ml
import keras
import numpy as np

from pulsegate.firmware.core import Word
from pulsegate.network import load_network
from pulsegate.network.backend.quantizers import described, qkeras_activation, quantize
from pulsegate.network.formats import as_codes
from pulsegate.network.keras_models import load_model
from pulsegate.network.layers.quantizing import Quantize


def convert(model_file: Path, folder: Path) -> Any:
    """The io_stream ModelGraph, with every precision set by hand so that it is exact."""
    ours = load_model(model_file)
    # An input's name becomes a C++ variable's, and one of ours is `short`.
    ports = [keras.Input(port.shape[1:], name=f"{port.name}_port") for port in ours.inputs]
    inputs = keras.tree.pack_sequence_as(ours.input, ports)
    model = keras.models.clone_model(ours, inputs, _already_rounded, _unbroadcast)
    with contextlib.redirect_stdout(io.StringIO()):
        config = hls4ml.utils.config_from_keras_model(model, granularity="name", backend="Vitis")
        config["Model"]["Strategy"] = "Resource"
        layers = config["LayerName"]
        for port, tensor in zip(model.inputs, load_network(model_file).inputs, strict=True):
            layers[port._keras_history.operation.name]["Precision"]["result"] = tensor.format
        for layer in model.layers:
            _set_precision(layer, layers)
        return hls4ml.converters.convert_from_keras_model(
            model, hls_config=config, backend="Vitis", io_type="io_stream", output_dir=str(folder)
        )


def fifo_bits(graph: Any) -> int:
    """Of the streams between layers, at the depths that hls4ml writes by default."""
    ports = {v.name for v in graph.get_input_variables() + graph.get_output_variables()}
    streams = {v.name: v for layer in graph.get_layers() for v in layer.get_variables()}
    return sum(
        v.pragma[1] * v.type.n_elem * v.type.n_pack * v.type.precision.width
        for name, v in streams.items()
        if name not in ports and isinstance(v.pragma, tuple) and not hasattr(v, "input_var")
    )


def multipliers(graph: Any, clocks: float | None = None) -> int:
    """For an item in `clocks`, by default one a value. Computed, since Vitis has not been run.

    Each layer gets the largest valid reuse factor that keeps the pace, and is granted a vector
    every `reuse_factor` clocks with no overhead.
    """
    total, clocks = 0, clocks or graph.get_input_variables()[0].size()
    for layer in graph.get_layers():
        if "weight" in layer.weights:
            weights, result = layer.weights["weight"].data.size, layer.get_output_variable()
            outputs = result.shape[-1]
            valid = graph.config.backend.get_valid_reuse_factors(weights // outputs, outputs)
            vectors = result.size() // outputs
            total += weights // max(n for n in valid if n * vectors <= clocks or n == 1)
    return total


def as_users_convert(model: keras.Model, folder: Path) -> Any:
    """With hls4ml's default precisions, as its tutorial does it."""
    with contextlib.redirect_stdout(io.StringIO()):
        config = hls4ml.utils.config_from_keras_model(model, granularity="name", backend="Vitis")
        return hls4ml.converters.convert_from_keras_model(
            model, hls_config=config, backend="Vitis", io_type="io_stream", output_dir=str(folder)
        )


def _already_rounded(layer: Any) -> Any:
    """A twin with no weight quantizers, so that its precisions can be set to the exact ones.

    hls4ml's templates ignore dilation along energy, so the gaps become zeros in the kernel.
    """
    if not hasattr(layer, "kernel_quantizer_internal"):
        return layer
    quantizers = (layer.kernel_quantizer_internal, layer.bias_quantizer_internal)
    kernel, *bias = map(quantize, quantizers, layer.get_weights())
    changes: dict[str, Any] = {"kernel_quantizer": None, "bias_quantizer": None}
    if (step := getattr(layer, "dilation_rate", (1, 1))[0]) > 1:
        taps, kernel = kernel, np.zeros((step * (len(kernel) - 1) + 1, *kernel.shape[1:]))
        kernel[::step] = taps
        changes |= {"kernel_size": kernel.shape[:2], "dilation_rate": (1, 1)}
    twin = type(layer).from_config(layer.get_config() | changes)
    twin.build(layer.input.shape)
    twin.set_weights([kernel, *bias])
    return twin


def _unbroadcast(layer: Any, *arguments: Any, **options: Any) -> Any:
    """hls4ml's streaming merges need inputs of one shape."""
    if isinstance(layer, keras.layers.Add | keras.layers.Multiply):
        shape = layer.output.shape[1:3]
        spread = [
            x
            if len(x.shape) < 4 or x.shape[1:3] == shape
            else keras.layers.UpSampling2D(tuple(np.floor_divide(shape, x.shape[1:3]).tolist()))(x)
            for x in arguments[0]
        ]
        return type(layer)(name=layer.name)(spread)
    return layer(*arguments, **options)


def _set_precision(layer: Any, layers: dict[str, Any]) -> None:
    own = layers[layer.name]
    if hasattr(layer, "kernel_quantizer_internal"):
        kernel, bias = (
            layer.get_weights()[0],
            layer.get_weights()[1] if layer.use_bias else np.zeros(1),
        )
        own["ReuseFactor"] = kernel.size // kernel.shape[-1]
        for name, values in (("weight", kernel), ("bias", bias)):
            codes, fraction = as_codes(values.astype(np.float64))
            own["Precision"][name] = _format(min(codes.min(), -1), codes.max(), fraction) + ">"
    elif type(layer).__name__ == "QActivation":
        operation = qkeras_activation(described(layer.activation))
        if not isinstance(operation, Quantize):
            return
        rounding = operation.rounding
        result = _format(rounding.low, rounding.high, rounding.fraction) + ",AP_RND_CONV,AP_SAT>"
        own["Precision"]["result"] = result
        source = layer._inbound_nodes[0].input_tensors[0]._keras_history.operation
        if type(layer.activation).__name__ == "quantized_bits" and source.weights:
            # hls4ml removes a linear activation, and its rounding with it.
            layers[source.name]["Precision"]["result"] = result


def _format(low: int, high: int, fraction: int) -> str:
    word = Word.holding(int(low), int(high))
    return f"ap_{'' if word.signed else 'u'}fixed<{word.bits},{word.bits - fraction}"
