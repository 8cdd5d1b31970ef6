"""Writing hls4ml's nodes for tensors whose order and scale need not be those of their streams.

Reshaping, transposing, scaling and shifting make no node. They are noted in a `Value`, and most
cancel or end up in the next layer's weights. So channels-first models stream channels last, and a
quantizer of any step gives short integer codes.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...checking import Reading
from ...layer_graph import Source
from ...layers.base import Operation, Shape
from ...layers.moving import Reshape, Transpose
from .. import nodes  # noqa: F401  # registers the class Drafted


@dataclass(frozen=True, eq=False)
class Value:
    """One item of a tensor: `stream[places] * scale + offset`. All three have its shape."""

    node: str
    stored: Shape  # of that node's result
    places: np.ndarray
    scale: np.ndarray
    offset: np.ndarray
    layer: str = ""  # the last that made or changed it
    tensor: str = ""  # its name in the framework, if that shows it

    @classmethod
    def of(cls, node: str, shape: Sequence[int], layer: str = "") -> "Value":
        places = np.arange(math.prod(shape)).reshape(shape)
        return cls(node, tuple(shape) or (1,), places, places * 0 + 1.0, places * 0.0, layer)

    @property
    def shape(self) -> Shape:
        return self.places.shape

    @property
    def gain(self) -> float | None:
        """Its scale, if that is one positive number and there is no offset."""
        scale = float(self.scale.flat[0])
        return (
            scale if scale > 0 and (self.scale == scale).all() and not self.offset.any() else None
        )

    @property
    def order(self) -> list[int]:
        """Its axes, from the one that changes most slowly on the stream."""
        steps = [
            np.take(self.places, 1, axis).flat[0] if size > 1 else -1
            for axis, size in enumerate(self.shape)
        ]
        return sorted(range(len(steps)), key=lambda axis: -steps[axis])

    def reshaped(self, shape: Sequence[int]) -> "Value":
        return self._each(lambda array: array.reshape(shape))

    def transposed(self, axes: Sequence[int]) -> "Value":
        """Only for a value whose axes are whole on its stream; `Draft.transposed` takes any."""
        return self._each(lambda array: array.transpose(axes))

    def affine(self, scale: Any = 1, offset: Any = 0) -> "Value":
        scaled, shifted = self.scale * scale, self.offset * scale + offset
        return replace(self, scale=np.asarray(scaled), offset=np.asarray(shifted), tensor="")

    def on_stream(self, array: Any) -> np.ndarray:
        """Numbers that go with the tensor's, in the order and the shape of its stream."""
        flat = np.empty(self.places.size)
        flat[self.places.ravel()] = np.broadcast_to(array, self.shape).ravel()
        return flat.reshape(self.stored)

    def _each(self, change: Any) -> "Value":
        places, scale, offset = map(change, (self.places, self.scale, self.offset))
        return replace(self, places=places, scale=scale, offset=offset, tensor="")


class Draft:
    def __init__(self) -> None:
        self.nodes: dict[str, dict[str, Any]] = {}
        self.layer = ""  # the one being read
        self._made: dict[Any, str] = {}  # nodes that all the readers of a value share

    def input(self, name: str, shape: Shape) -> Value:
        node = {"class_name": "InputLayer", "input_shape": list(shape), "label": name}
        return Value.of(self.node(node, [], name), shape)

    def node(self, attributes: dict[str, Any], inputs: Sequence[str], name: str = "") -> str:
        """The first of a layer's nodes that has no `name` of its own takes the layer's."""
        wanted, serial = name or self.layer, 1
        name = wanted
        while name in self.nodes or name == "input":  # which hls4ml reserves
            name = f"{wanted}/{(serial := serial + 1)}"
        self.nodes[name] = attributes | {"name": name, "inputs": list(inputs)}
        return name

    def operation(
        self, kind: str, operation: Operation, shape: Shape, *inputs: Value, step: str = ""
    ) -> Value:
        """On the inputs' streams as they are. `kind` is its class in an hls4ml config."""
        node = {"class_name": "Drafted", "kind": kind, "operation": operation}
        name = f"{self.layer}/{step}" if step else ""
        made = self.node(node | {"shape": shape or (1,)}, [x.node for x in inputs], name)
        return Value.of(made, shape, self.layer)

    def each(self, operation: Operation, x: Value, step: str = "") -> Value:
        """An operation on each value of the stream, which keeps its order and its scale."""
        node = self.operation("Activation", operation, x.stored, x, step=step).node
        return replace(x, node=node, tensor="")

    def shown(self, x: Value, tensor: str) -> Value:
        """Note that the framework has this value under that name."""
        x = replace(x, tensor=tensor)
        if x.scale.all():
            self.nodes[x.node].setdefault("source", _source(x))
        return x

    def settled(self, x: Value, scale: Any = 1.0, offset: Any = 0.0) -> Value:
        """The same tensor, on a stream that has this scale and this offset."""
        gains, shifts = x.on_stream(x.scale / scale), x.on_stream((x.offset - offset) / scale)
        y = replace(x, scale=x.scale * 0 + scale, offset=x.offset * 0 + offset)
        if (abs(gains - 1) < 1e-12).all() and not shifts.any():
            return y
        rows = [array.reshape(-1, x.stored[-1]) for array in (gains, shifts)]
        if all((array == array[0]).all() for array in rows):  # so it can fold into a layer before
            gains, shifts = (array[0] for array in rows)
        key = (x.node, gains.tobytes(), shifts.tobytes())
        if key not in self._made:
            node = {"class_name": "BatchNormalization", "n_in": x.places.size, "n_filt": -1}
            node |= {"scale_data": gains, "bias_data": shifts}
            node |= {"source": _source(y)} if x.tensor else {}
            layer = x.layer or self.layer
            name = f"{layer}/scale" if layer in self.nodes or layer == self.layer else layer
            self._made[key] = self.node(node, [x.node], name)
        return replace(y, node=self._made[key])

    def uniform(self, x: Value) -> Value:
        """The same tensor, on a stream from which it differs by one positive factor."""
        return x if x.gain else self.settled(x)

    def transposed(self, x: Value, axes: Sequence[int]) -> Value:
        if _loops(x.places.transpose(axes)) is None:
            x = self.streamed(x)
        return x.transposed(axes)

    def streamed(self, x: Value) -> Value:
        """The same tensor, on a stream of its own order and shape."""
        loops = _loops(x.places)
        assert loops is not None
        stored = sorted(loops, key=lambda loop: -loop[1])
        if stored != loops:
            x = self._reshaped(x, tuple(count for count, _ in stored))
            move = Transpose(tuple(stored.index(loop) for loop in loops))
            x = self._moved(x, move, tuple(count for count, _ in loops))
        places = np.arange(x.places.size).reshape(x.shape)
        return replace(self._reshaped(x, x.shape or (1,)), places=places)

    def arranged(self, x: Value, axes: Sequence[int]) -> Value:
        """The tensor with its axes in this order, on a stream of that order and shape."""
        return self.streamed(self.transposed(x, axes))

    def reading(self, inputs: Sequence[Value], outputs: Sequence[Value]) -> Reading:
        self.layer = "output"
        ends = [self.streamed(self.settled(y)).node for y in outputs]
        starts, needed = [x.node for x in inputs], set(ends)
        for name, node in reversed(self.nodes.items()):
            needed |= set(node["inputs"] if name in needed else ())
        kept = [node for name, node in self.nodes.items() if name in needed or name in starts]
        return Reading(kept, starts, ends)

    def _reshaped(self, x: Value, shape: Shape) -> Value:
        return x if shape == x.stored else self._moved(x, Reshape(), shape)

    def _moved(self, x: Value, move: Operation, shape: Shape) -> Value:
        kind = type(move).__name__
        key = (x.node, kind, shape, *vars(move).values())
        if key not in self._made:
            self._made[key] = self.operation(kind, move, shape, x, step=kind.lower()).node
        return replace(x, node=self._made[key], stored=shape)


def _source(x: Value) -> Source:
    return Source(x.tensor, x.layer, x.places.ravel(), x.scale.ravel(), x.offset.ravel())


def _loops(places: np.ndarray) -> list[tuple[int, int]] | None:
    """The counts and the strides of nested loops that visit the places, outermost first."""
    loops: list[tuple[int, int]] = []
    rest = places.ravel()
    while len(rest) > 1:
        stride = int(rest[1])
        count = int(np.append(rest == stride * np.arange(len(rest)), False).argmin())
        if len(rest) % count or (np.diff(rest.reshape(-1, count)) != stride).any():
            return None
        loops.insert(0, (count, stride))
        rest = rest[::count]
    return loops
