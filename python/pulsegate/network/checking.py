"""Holding a model as we read it against the model in its own framework, layer by layer."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from pulsegate.errors import PulsegateError

from .graph import Tensor
from .inputs import random_values
from .layer_graph import Layer, LayerGraph, Source
from .layers.base import Operation
from .layers.curves import Curve, Softmax
from .layers.quantizing import Staircase
from .layers.recurrent import Recurrent
from .layers.weighted import Weighted, Weights

_FLOAT32_NOISE = 2.0**-17  # of the terms of a sum: 128 roundings, all one way
_FLOAT16_NOISE = 2.0**-5
_MOST_VALUES = 1 << 20  # of all layers together
_ITEMS = (3, 96)
_SMOOTH = (Curve("sigmoid"), Curve("tanh"))  # which float32 gives only to its last bit or two
_RECURRENT_SHARE = 0.1
_GAINS = (1, 1 / 16, 1.7)  # on the input's grid, on its ties, and beyond its range


class MismatchError(PulsegateError):
    """The firmware is not what its model computes."""


class Reading(NamedTuple):
    """What hls4ml makes a graph of. A node's `source` says which tensor it should equal."""

    nodes: list[dict[str, Any]]
    inputs: list[str]
    outputs: list[str]


class Original(ABC):
    """A model as its own framework has it."""

    framework: str
    output_tensors: list[str]
    endless = False  # its time axis has no fixed length, and `read` gives it one

    @abstractmethod
    def read(self) -> Reading: ...

    @abstractmethod
    def tensors(
        self, inputs: Sequence[np.ndarray], wanted: Collection[str]
    ) -> Mapping[str, np.ndarray]:
        """What the framework computes, an item a row."""

    def outputs(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        tensors = self.tensors(inputs, self.output_tensors)
        return [np.asarray(tensors[name], np.float64) for name in self.output_tensors]


class _Estimate(NamedTuple):
    values: np.ndarray
    doubt: np.ndarray  # how far the framework's rounding can have moved each


def check_reading(
    original: Original, graph: LayerGraph, ports: Sequence[Tensor], data: Sequence[np.ndarray] = ()
) -> list[str]:
    """Raise at the first layer that differs by more than the framework's own rounding explains.

    Each layer gets the framework's input to it, so no rounding is amplified by the layers after it.
    The items are random ones and some of `data`. Returns the quantizers at which that rounding
    took a value of the data across a tie.
    """
    items = int(np.clip(_MOST_VALUES // graph.item_values, *_ITEMS))
    inputs, tied = _sample(ports, data, items), []
    sources = {name: layer.source for name, layer in graph.layers.items() if layer.source}
    for name, tensor in zip(graph.outputs, original.output_tensors, strict=True):
        sources[name] = Source(tensor, sources[name].layer if name in sources else _own_name(name))
    tensors = original.tensors(inputs, {source.tensor for source in sources.values()})
    halves = any(t.dtype.name.endswith("float16") for t in tensors.values())
    noise = _FLOAT16_NOISE if halves else _FLOAT32_NOISE

    known = {n: _Estimate(x, np.zeros(x.shape)) for n, x in zip(graph.inputs, inputs, strict=True)}
    unseen: dict[str, list[str]] = {name: [] for name in graph.inputs}  # layers since a source
    for name, layer in graph.layers.items():
        if layer.operation:
            unseen[name] = [n for read in layer.inputs for n in unseen[read]] + [_own_name(name)]
            with np.errstate(all="ignore"):
                known[name] = _estimate(layer, [known[read] for read in layer.inputs], noise)
        if source := sources.get(name):
            theirs = tensors[source.tensor]
            if fault := _fault(known[name], source, theirs, noise, _spared(layer)):
                first, *others = dict.fromkeys([*unseen[name], source.layer])
                folded = f" (with {', '.join(others)})" * bool(others)
                raise MismatchError(
                    f"layer {first}{folded} differs from {original.framework}, as pulsegate reads "
                    f"it: {fault}"
                )
            ours, known[name], unseen[name] = (
                known[name],
                _as_ours(source, theirs, layer, noise),
                [],
            )
            gaps = np.abs(ours.values - known[name].values)[items:]
            if layer.operation and layer.operation.quantizes:
                tied += [source.layer] * bool((gaps > noise * np.abs(ours.values).max()).any())
    return tied


def _sample(ports: Sequence[Tensor], data: Sequence[np.ndarray], items: int) -> list[np.ndarray]:
    arrays = [(x.T * np.resize(_GAINS, items)).T for x in random_values(ports, items)]
    if len(data):
        chosen = np.unique(np.linspace(0, len(data[0]) - 1, items).astype(int))
        arrays = [np.concatenate([x, given[chosen]]) for x, given in zip(arrays, data, strict=True)]
    with np.errstate(over="ignore"):
        arrays = [x.astype(np.float32).astype(np.float64) for x in arrays]
    finite = np.all([np.isfinite(x).reshape(len(x), -1).all(1) for x in arrays], 0)
    return [x[finite] for x in arrays]


def _estimate(layer: Layer, inputs: Sequence[_Estimate], noise: float) -> _Estimate:
    operation, arguments = layer.operation, [x.values for x in inputs]
    assert operation
    y = operation.evaluate(layer.shape, *arguments)
    spreads = [x.doubt + noise * np.abs(x.values) for x in inputs]
    if operation.quantizes:
        least = noise * np.abs(arguments[0])  # from adding and taking away x, for its gradient
        spreads = [_before_quantizer(operation, inputs[0], noise * np.abs(y).max(), noise)]
    else:
        least = noise * (_item_peaks(y) + isinstance(operation, Curve))
    if isinstance(operation, Weighted):
        bias = np.full_like(operation.bias.values, noise * np.abs(operation.bias.values).max())
        weights = Weights.of(np.abs(operation.weights.values))
        bound = replace(operation, weights=weights, bias=Weights.of(bias))
        return _Estimate(y, least + bound.evaluate(layer.shape, *spreads))
    if isinstance(operation, Softmax):  # which is blind to moving all its inputs alike
        return _Estimate(y, least + spreads[0].max(-1, keepdims=True) * np.ones_like(y))
    doubt = least + np.zeros_like(y)
    for at, spread in enumerate(spreads):
        moved = [
            [*arguments[:at], arguments[at] + s, *arguments[at + 1 :]] for s in (spread, -spread)
        ]
        doubt += np.max([np.abs(operation.evaluate(layer.shape, *m) - y) for m in moved], 0)
    return _Estimate(y, doubt)


def _before_quantizer(
    operation: Operation, x: _Estimate, inside: float, noise: float
) -> np.ndarray:
    """The doubt of its input, with that of the framework's own steps `inside` it."""
    spread = x.doubt + noise * np.abs(x.values) + inside
    if isinstance(operation, Staircase) and operation.ideal in _SMOOTH and operation.edges.size > 1:
        flatness = np.diff(operation.edges) / np.abs(np.diff(operation.levels))[1:]
        return spread + inside * np.interp(x.values, operation.edges[1:], flatness)
    # A short number that both were given must round alike, even on a tie. A hard sigmoid adds its
    # offset first, which rounds away the low bits of a small number.
    held = np.abs(x.values) + isinstance(getattr(operation, "ideal", None), Curve)
    return spread * ((x.doubt > 0) | (np.frexp(held)[0] * 2**16 % 1 > 0))


def _spared(layer: Layer) -> float:
    """The share of values that may differ. A cell amplifies its own roundings, step after step."""
    return _RECURRENT_SHARE * isinstance(layer.operation, Recurrent)


def _fault(
    ours: _Estimate, source: Source, tensor: np.ndarray, noise: float, spared: float
) -> str | None:
    theirs = np.asarray(tensor, np.float64).reshape(len(tensor), -1)
    if ours.values.size != theirs.size:
        return f"it gives {ours.values[0].size} values an item, not {theirs.shape[1]}"
    values, doubt = (a.reshape(theirs.shape)[:, source.places] for a in ours)
    values = values * source.scale + source.offset
    limit = doubt * np.abs(source.scale) + noise * (np.abs(values) + np.abs(source.offset))
    with np.errstate(invalid="ignore"):
        wrong = np.isfinite(theirs) & ~(np.abs(values - theirs) <= limit)
    if wrong.sum() <= spared * wrong.size:
        return None
    worst = np.where(wrong, np.abs(values - theirs), 0).argmax()
    return (
        f"{wrong.sum():,} of {wrong.size:,} values are wrong, such as "
        f"{values.flat[worst]:.7g} for {theirs.flat[worst]:.7g}"
    )


def _as_ours(source: Source, tensor: np.ndarray, layer: Layer, noise: float) -> _Estimate:
    theirs = np.asarray(tensor, np.float64).reshape(len(tensor), -1)
    values, doubt = np.empty_like(theirs), np.zeros_like(theirs)
    values[:, source.places] = (theirs - source.offset) / source.scale
    if np.any(source.scale != 1) or np.any(source.offset):
        doubt[:, source.places] = (
            noise * (abs(theirs) + np.abs(source.offset)) / np.abs(source.scale)
        )
    return _Estimate(values.reshape(-1, *layer.shape), doubt.reshape(-1, *layer.shape))


def _item_peaks(values: np.ndarray) -> np.ndarray:
    return np.abs(values).max(tuple(range(1, values.ndim)), keepdims=True)


def _own_name(name: str) -> str:
    """The model's layer, of which ours may be one step."""
    return name.partition("/")[0]
