"""Float layers as the Keras models that a trained folder holds, and back."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pulsegate.errors import PulsegateError
from pulsegate.network.keras_models import keras, load_model

from .layers import Dense


def float_model(layers: Sequence[Dense], input_name: str) -> keras.Model:
    x = inputs = keras.Input(layers[0].kernel.shape[:1], name=input_name)
    for layer in layers:
        dense = keras.layers.Dense(len(layer.bias), name=layer.name)
        if not layer.bounded:
            activation = keras.layers.Activation(layer.activation, name=layer.output_name)
        elif layer.activation == "relu":
            activation = keras.layers.ReLU(max_value=1.0, name=layer.output_name)
        else:
            activation = keras.layers.Activation("hard_tanh", name=layer.output_name)
        x = activation(dense(x))
        dense.set_weights([layer.kernel, layer.bias])
    return keras.Model(inputs, x)


def read_float_model(file: Path) -> list[Dense]:
    """The inverse of `float_model`."""
    _, *stack = load_model(file).layers
    kinds = {("Dense", "ReLU"), ("Dense", "Activation")}
    pairs = list(zip(stack[::2], stack[1::2], strict=False))
    if not pairs or any((type(a).__name__, type(b).__name__) not in kinds for a, b in pairs):
        raise PulsegateError(f"{file} is not a float model that `train` wrote")
    layers = []
    for dense, activation in pairs:
        curve = activation.get_config().get("activation", "relu")
        kernel, bias = (array.astype(np.float64) for array in dense.get_weights())
        unbounded = "linear" if curve == "hard_tanh" else curve
        layers.append(Dense(dense.name, kernel, bias, unbounded, curve in ("relu", "hard_tanh")))
    return layers
