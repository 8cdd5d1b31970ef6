"""Keras along time: recurrent layers, and models whose time axis has no fixed length."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...keras_models import keras
from ...layers.base import Operation
from ...layers.recurrent import Recurrent
from ...layers.weighted import Dense, Weights
from ..activations import activation_of
from ..handlers import Node
from ..quantizers import described, qkeras_activation, quantize

_GATES = {"SimpleRNN": 1, "GRU": 3, "LSTM": 4}
_READING_STEPS = 64  # of the slowest layer


def is_endless(model: keras.Model) -> bool:
    shapes = [tensor.shape for tensor in getattr(model, "inputs", None) or ()]
    return bool(shapes) and all(len(s) == 3 and s[1] is None and s[2] for s in shapes)


def with_fixed_length(model: keras.Model) -> keras.Model:
    """The same layers, on a length that all their strides divide and every window fits."""
    stride = math.prod(np.ravel(getattr(layer, "strides", 1))[0] for layer in model.layers)
    reach = sum(
        layer.kernel_size[0] * layer.dilation_rate[0]
        for layer in model.layers
        if hasattr(layer, "dilation_rate") and layer.padding == "valid"
    )
    length = int(stride * (_READING_STEPS + reach))
    graph = getattr(model, "_functional", model)
    inputs = [
        keras.Input((length, x.shape[2]), name=x._keras_history[0].name) for x in graph.inputs
    ]
    structure = keras.tree.pack_sequence_as(graph.input, inputs)
    return keras.models.clone_model(graph, structure, clone_function=lambda layer: layer)


def _recurrent_nodes(layer: Any, inputs: Sequence[Any], outputs: Sequence[Any]) -> tuple[Node]:
    for option in ("go_backwards", "stateful", "return_state"):
        if getattr(layer, option):
            raise NotImplementedError(f"a recurrent layer with {option}=True")
    if len(inputs) > 1:
        raise NotImplementedError("a recurrent layer with an initial state or a mask")
    kind = type(layer).__name__
    node = {"class_name": "Drafted", "kind": kind, "name": layer.name}
    node |= {"operation": _recurrent(kind.removeprefix("Q"), layer.cell)}
    node |= {"shape": outputs[0].shape[1:], "input_keras_tensor_names": [inputs[0].name]}
    return (node | {"output_keras_tensor_names": [outputs[0].name]},)


def _recurrent(kind: str, cell: Any) -> Recurrent:
    def gates(role: str, variable: Any) -> list[Weights]:
        """A quantizer's scale can depend on all the gates, so they are split after it."""
        raw = np.asarray(variable)
        if not np.isfinite(raw).all():
            raise NotImplementedError("a weight that is NaN or infinite")
        both = quantize(getattr(cell, f"{role}_quantizer_internal", None), raw), raw
        parts = (np.split(np.float64(array), _GATES[kind], -1) for array in both)
        return list(map(Weights, *parts))

    reset_after, zeros = getattr(cell, "reset_after", False), Weights.of(np.zeros(cell.units))
    biases = gates("bias", cell.bias) if cell.use_bias else [zeros] * _GATES[kind]
    state_biases = [zeros] * _GATES[kind]
    if reset_after and cell.use_bias:
        biases, state_biases = (
            [Weights(b.values[row], b.before_quantizer[row]) for b in biases] for row in (0, 1)
        )
    state = getattr(cell, "state_quantizer_internal", None)
    if state is not None and quantize(state, np.zeros((1, 1))).any():
        raise NotImplementedError("a state quantizer that has no zero")
    return Recurrent(
        kind,
        list(map(Dense, gates("kernel", cell.kernel), biases)),
        list(map(Dense, gates("recurrent", cell.recurrent_kernel), state_biases)),
        _activation(cell.activation),
        _activation(getattr(cell, "recurrent_activation", None)),
        None if state is None else _activation(state),
        reset_after,
    )


def _activation(function: Any) -> Operation:
    if getattr(function, "__module__", "").startswith("qkeras"):
        return qkeras_activation(described(function))
    name = "linear" if function is None else getattr(function, "__name__", "of a layer")
    return activation_of({"activation": name})


RECURRENT_HANDLERS = {
    name: _recurrent_nodes
    for kind, module in (("SimpleRNN", "simple_rnn"), ("GRU", "gru"), ("LSTM", "lstm"))
    for name in (f"keras.src.layers.rnn.{module}.{kind}", f"qkeras.qrecurrent.Q{kind}")
}
