"""A model whose time axis has no fixed length, as a network that never starts over.

It is read at one length, like any model. Its item then becomes the shortest piece of the stream
that gives each layer whole time steps, and its windows and states reach into earlier items.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from pulsegate.errors import PulsegateError

from .checking import Original, Reading
from .faults import Faults
from .layer_graph import Layer, LayerGraph
from .layers.base import Operation
from .layers.causal import CausalWindow, as_items, as_streams
from .layers.combining import Average, AveragePool, Concatenate, MaxPool, Merge
from .layers.curves import Clip, Curve, ParametricRelu, Softmax
from .layers.moving import Patches, Reshape, Window
from .layers.quantizing import Quantize, QuantizeEach, Staircase
from .layers.recurrent import Recurrent
from .layers.weighted import Dense, Depthwise, Scale

_EACH_STEP_ALONE = (
    *(Average, Clip, Concatenate, Curve, Dense, Merge, ParametricRelu),
    *(Quantize, QuantizeEach, Reshape, Scale, Softmax, Staircase),
)
_MOST_CHANNELS = 4096
_WINDOWED = (AveragePool, Dense, Depthwise, MaxPool)


class Streamed(Original):
    """Gives a framework the items end to end, with each interleaved channel as one of a batch."""

    endless = True

    def __init__(self, model: Original, channels: int) -> None:
        self._model, self.channels = model, channels
        self.framework, self.output_tensors = model.framework, model.output_tensors

    def read(self) -> Reading:
        return self._model.read()

    def tensors(
        self, inputs: Sequence[np.ndarray], wanted: Collection[str]
    ) -> Mapping[str, np.ndarray]:
        found = self._model.tensors([as_streams(x, self.channels) for x in inputs], wanted)
        return {name: as_items(values, len(inputs[0])) for name, values in found.items()}


def streamed(model: Original, hls_config: Mapping[str, Any]) -> Original:
    """The model itself, unless it is endless."""
    channels = hls_config.get("Interleave", 1)
    if not isinstance(channels, Integral) or not 1 <= int(channels) <= _MOST_CHANNELS:
        raise PulsegateError(
            f"hls_config: Interleave is 1 to {_MOST_CHANNELS:,} channels, not {channels!r}"
        )
    if channels != 1 and not model.endless:
        raise PulsegateError("hls_config: Interleave needs a model on Input((None, channels))")
    return Streamed(model, int(channels)) if model.endless else model


def as_stream(graph: LayerGraph, channels: int) -> LayerGraph:
    layers, faults = _without_padding(graph), Faults()
    for name, layer in layers.items():
        with faults.of(name.removesuffix("/sum")):
            reads = [layers[read].shape for read in layer.inputs]
            layers[name] = replace(layer, operation=_streamed(layer, reads, channels))
    faults.refuse()
    pieces = math.gcd(*(layer.shape[0] for layer in layers.values()))
    for name, layer in layers.items():
        rows, width = layer.shape
        plain = layer.source and isinstance(layer.source.places, slice)
        shape, source = (rows // pieces * channels, width), layer.source if plain else None
        layers[name] = replace(layer, shape=shape, source=source)
    return replace(graph, layers=layers, parallel=True, channels=channels)


def _without_padding(graph: LayerGraph) -> dict[str, Layer]:
    """A ZeroPadding1D becomes the margins of the convolutions that read it."""
    layers = dict(graph.layers)
    for name, layer in graph.layers.items():
        pad, readers = layer.operation, graph.readers(name)
        if (
            not isinstance(pad, Patches)
            or replace(pad.window, margins=Window().margins) != Window()
        ):
            continue
        convolve = (
            isinstance(r.operation, Dense | Depthwise) and r.operation.window for r in readers
        )
        if name not in graph.outputs and all(convolve):
            for reader in readers:
                window = reader.operation.window  # type: ignore[union-attr]
                margins = np.add(window.margins, pad.window.margins).tolist()
                wider = replace(window, margins=tuple(map(tuple, margins)))
                operation = replace(reader.operation, window=wider)  # type: ignore[type-var]
                layers[reader.name] = replace(reader, inputs=layer.inputs, operation=operation)
            del layers[name]
    return layers


def _streamed(layer: Layer, reads: list[tuple[int, ...]], channels: int) -> Operation | None:
    operation, shape = layer.operation, layer.shape
    if len(shape) != 2:
        raise NotImplementedError("on an endless stream, a result that is not (time, channels)")
    if isinstance(operation, Recurrent):
        return replace(operation, channels=channels)
    if isinstance(operation, _WINDOWED) and operation.window not in (None, Window()):
        assert operation.window
        window = CausalWindow(**vars(operation.window), channels=channels)
        if not 0 <= window.phase < window.strides[0] or window.margins[0][1]:
            raise NotImplementedError(
                "on an endless stream, a window that looks ahead (use padding='causal', or a "
                "stride as long as the window)"
            )
        if isinstance(operation, AveragePool):  # which has no padding, so its counts are all alike
            return replace(operation, window=window, counts_padding=True)
        return replace(operation, window=window)
    alone = isinstance(operation, (*_EACH_STEP_ALONE, *_WINDOWED))
    if operation and not (alone and all(read[0] == shape[0] for read in reads)):
        raise NotImplementedError("on an endless stream, a layer that moves values along time")
    return operation
