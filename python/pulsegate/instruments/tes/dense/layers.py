"""The float networks as plain arrays, so that scoring with them needs no TensorFlow."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Dense:
    name: str
    kernel: np.ndarray
    bias: np.ndarray
    activation: str  # linear, relu or sigmoid
    bounded: bool = False  # to +-1, as a hidden layer is in fixed point

    @property
    def output_name(self) -> str:
        """The Keras layer that holds the activation, in the float and the quantized model."""
        return f"{self.name}_out"

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        x = inputs @ self.kernel
        x += self.bias
        if self.activation == "relu":
            x = np.maximum(x, 0)
        elif self.activation == "sigmoid":
            x = (1 + np.tanh(x / 2)) / 2
        return x.clip(-1, 1) if self.bounded else x


@dataclass(frozen=True)
class Stack:
    """Layers in order, called as one network."""

    layers: Sequence[Dense]

    def activations(self, inputs: np.ndarray) -> list[np.ndarray]:
        """The inputs, then each layer's outputs."""
        values = [inputs]
        for layer in self.layers:
            values.append(layer(values[-1]))
        return values

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        return self.activations(inputs)[-1]
