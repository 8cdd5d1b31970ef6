"""A model as plain data: what hls4ml made of it, in a form that needs only NumPy."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from .layers.base import FixedPoint, Operation, Shape


@dataclass(frozen=True, eq=False)
class Source:
    """The tensor of the model's framework that is `values.ravel()[places] * scale + offset`."""

    tensor: str
    layer: str  # the framework's, which makes it
    places: np.ndarray | slice = field(default_factory=lambda: slice(None))
    scale: np.ndarray | float = 1
    offset: np.ndarray | float = 0


@dataclass(frozen=True)
class Layer:
    name: str
    shape: Shape
    inputs: tuple[str, ...] = ()
    operation: Operation | None = None  # an input of the model has none
    format: FixedPoint | None = None  # of its result, from the config
    source: Source | None = None  # None for a step that the framework does not show


@dataclass(frozen=True)
class LayerGraph:
    layers: dict[str, Layer]  # each after those that it reads
    inputs: list[str]
    outputs: list[str]
    default_format: FixedPoint | None = None
    parallel: bool = False  # hls4ml's `io_parallel`
    channels: int = 0  # interleaved on an endless stream, of which the items are pieces

    @property
    def item_values(self) -> int:
        return sum(math.prod(layer.shape) for layer in self.layers.values())

    def readers(self, name: str) -> list[Layer]:
        return [layer for layer in self.layers.values() for read in layer.inputs if read == name]

    def evaluate(
        self, inputs: Sequence[np.ndarray], passed_on: Mapping[str, np.ndarray] = {}
    ) -> dict[str, np.ndarray]:
        """Each layer's values in float64. Its readers get those in `passed_on`, if it is there."""
        values = {
            name: np.asarray(array, np.float64).reshape(-1, *self.layers[name].shape)
            for name, array in zip(self.inputs, inputs, strict=True)
        }
        for name, layer in self.layers.items():
            if layer.operation:
                arguments = [passed_on.get(read, values[read]) for read in layer.inputs]
                values[name] = layer.operation.evaluate(layer.shape, *arguments)
        return values

    def unquantized(self) -> "LayerGraph":
        """The same model with its quantizers taken out."""
        layers = {
            name: replace(layer, operation=layer.operation and layer.operation.unquantized())
            for name, layer in self.layers.items()
        }
        return replace(self, layers=layers)
