"""From a model's layers to integer stages, with a format for whatever the model leaves float."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from pulsegate.errors import PulsegateError
from pulsegate.firmware.core import Word
from pulsegate.firmware.parts import part_resources
from pulsegate.firmware.target import Target

from .formats import VALUE_BITS, WEIGHT_BITS, Rounding
from .graph import Tensor
from .input_formats import InputFormat, input_format
from .inputs import random_values
from .layer_graph import Layer, LayerGraph
from .layers.base import Builder
from .layers.weighted import Dense, Weighted
from .operators import MOST_BITS
from .wiring import Network

_HEADROOM = 8  # over the greatest value that the sample inputs give a layer
_SAMPLE_VALUES = 1 << 22  # of all layers together
_RANDOM_ITEMS = 64
_STRETCH_ITEMS = 1024  # of an endless stream, in a row
_FLOAT64_BITS = 53
_LEAST_WEIGHT_BITS = 11
_WEIGHT_MEMORY = 0.65 * 36 * 1024  # of each block RAM; ROMs fill theirs only in part


def convert(
    graph: LayerGraph, data: Sequence[np.ndarray] | None = None, part: str = Target().part
) -> Network:
    """`data` holds sample items for each input. Random ones stand in if there are none."""
    return _Conversion(graph, data, part).network()


class _Conversion:
    def __init__(self, graph: LayerGraph, data: Sequence[np.ndarray] | None, part: str) -> None:
        self.graph, self.data = graph, data
        self.builder = Builder(default_format=graph.default_format)
        self.builder.weight_bits = _weight_bits(graph, part)
        self.operators = self.builder.operators
        # Keras numbers layers anew in each run, and a retrained model must give the same core.
        self.operators.named = not any(
            isinstance(layer.operation, Weighted) and layer.operation.weights.ram_format
            for layer in graph.layers.values()
        )
        self.tensors: dict[str, Tensor] = {}
        self.input_formats: dict[str, InputFormat] = {}
        self.causes: dict[str, list[str]] = {}  # by layer
        self.loose: set[str] = set()  # layers that are approximate, with no quantizer since
        self.rounded_by_us = self.builder.saturating
        self.calibrated = False

    def network(self) -> Network:
        graph = self.graph
        for layer in sorted(graph.layers.values(), key=lambda layer: bool(layer.operation)):
            self.operators.layer = layer.name.removesuffix("/sum")
            try:
                self.tensors[layer.name] = (
                    self._layer(layer) if layer.operation else self._input(layer)
                )
            except OverflowError as error:
                cause = f"a value of over {MOST_BITS} bits is not supported; quantize its inputs"
                raise PulsegateError(f"layer {self.operators.layer}: {cause}") from error
            except NotImplementedError as error:
                cause = f"{error} is not supported"
                raise PulsegateError(f"layer {self.operators.layer}: {cause}") from error

        if not self.operators.stages:
            raise PulsegateError(
                "the model computes nothing: it only reshapes or quantizes its input"
            )
        streamed = {stage.output.name for stage in self.operators.stages}
        approximations: dict[str, list[str]] = {}
        for name, causes in self.causes.items():
            for cause in dict.fromkeys(causes):
                approximations.setdefault(cause, []).append(name.removesuffix("/sum"))
        return Network(
            inputs=[self.tensors[name] for name in graph.inputs],
            outputs=[self.tensors[name] for name in graph.outputs],
            stages=self.operators.stages,
            layer_outputs={name: t for name, t in self.tensors.items() if t.name in streamed},
            input_layers=graph.inputs,
            unquantized_inputs=[name for name, f in self.input_formats.items() if f.unquantized],
            float_inputs=[name for name, f in self.input_formats.items() if f.is_float],
            approximations=approximations,
            inexact_layers=self._inexact_layers(streamed),
            rounded_by_us=[t for t in self.rounded_by_us if t.name in streamed],
            parallel=graph.parallel,
            channels=graph.channels,
            wants_data=self.calibrated or any(f.wants_data for f in self.input_formats.values()),
        )

    def _input(self, layer: Layer) -> Tensor:
        data = self.data[self.graph.inputs.index(layer.name)] if self.data else None
        chosen = self.input_formats[layer.name] = input_format(self.graph, layer, data)
        # Any code that a stream can carry must be a safe one.
        word = Word.holding(chosen.rounding.low, chosen.rounding.high)
        tensor = self.operators.tensor(layer.shape, word.low, word.high, chosen.rounding.fraction)
        return replace(tensor, rounds_to_odd=chosen.rounds_to_odd)

    def _layer(self, layer: Layer) -> Tensor:
        assert layer.operation
        inputs = [self.tensors[name] for name in layer.inputs]
        self.builder.causes = self.causes[layer.name] = []
        self.operators.shared = {x.name for x in inputs if self._is_shared(x)}
        self.builder.peak = partial(self._room, layer.name)
        stages = len(self.operators.stages)
        try:
            y = layer.operation.build(self.builder, layer.shape, *inputs)
        except OverflowError:
            del self.operators.stages[stages:]
            self.operators.shared = {x.name for x in inputs}
            inputs = [self._narrowed(name, self.tensors[name]) for name in layer.inputs]
            y = layer.operation.build(self.builder, layer.shape, *inputs)

        if layer.format:
            self.builder.approximate("results are rounded as the config asks")
            self.rounded_by_us.append(layer.format.build(self.builder, layer.shape, y))
            return self.rounded_by_us[-1]
        if layer.operation.quantizes or not (self.builder.causes or self.loose & {*layer.inputs}):
            return y
        self.loose.add(layer.name)
        readers = [reader.operation for reader in self.graph.readers(layer.name)]
        if layer.name not in self.graph.outputs and all(r and r.takes_any_width for r in readers):
            return y
        return self._narrowed(layer.name, y)

    def _narrowed(self, name: str, x: Tensor) -> Tensor:
        """In the config's default format, or in one that a DSP slice takes."""
        if default := self.builder.default_format:
            y = default.build(self.builder, x.shape, x)
        elif x.word.bits - x.word.signed <= VALUE_BITS:
            return x
        else:
            possible = max(-x.low, x.high) / 2.0**x.fraction
            peak = min(possible, self._room(name) or possible)
            y = self.operators.round(x, Rounding.holding(peak, VALUE_BITS, x.word.signed))
        if y.name != x.name:
            self.builder.approximate("results are rounded")
            self.rounded_by_us.append(y)
        return y

    def _room(self, name: str) -> float:
        self.calibrated = True
        return _HEADROOM * self._peaks[name]

    @cached_property
    def _peaks(self) -> dict[str, float]:
        """Each layer's greatest magnitude, on items from all over the data and its extremes."""
        items = max(4, _SAMPLE_VALUES // self.graph.item_values)
        if self.data:
            count = len(self.data[0])
            spread = np.linspace(0, count - 1, min(items, count)).astype(int)
            extremes = [i // a[0].size for a in self.data for i in (a.argmin(), a.argmax())]
            if self.graph.channels:  # a stream's items mean little apart
                starts = [*spread[:: max(len(spread) // 4, 1)], *extremes]
                around = np.arange(-_STRETCH_ITEMS // 2, _STRETCH_ITEMS // 2)
                spread = np.add.outer(starts, around).ravel().clip(0, count - 1)
            sample = [array[np.union1d(spread, extremes)] for array in self.data]
        else:
            inputs = [self.tensors[name] for name in self.graph.inputs]
            held = _STRETCH_ITEMS if self.graph.channels else 1
            sample = random_values(inputs, 2 * held + min(items, _RANDOM_ITEMS) - 2)
            for array, tensor in zip(sample, inputs, strict=True):  # in which terms do not cancel
                ends = np.repeat([tensor.low, tensor.high], held * tensor.size)
                array[: 2 * held] = tensor.values(ends)
        peaks = {name: np.abs(v).max() for name, v in self.graph.evaluate(sample).items()}
        if np.isnan(list(peaks.values())).any():
            raise PulsegateError("the input holds NaN")
        return peaks

    def _is_shared(self, x: Tensor) -> bool:
        """Whether `x`, through any reshapes, leads to more than one layer."""
        return any(
            len(self.graph.readers(name)) > 1 or name in self.graph.outputs
            for name, tensor in self.tensors.items()
            if tensor.name == x.name
        )

    def _inexact_layers(self, streamed: set[str]) -> set[str]:
        """Those that approximate or are too wide for float64, and those fused after them."""
        inexact: set[str] = set()
        for name, layer in self.graph.layers.items():
            hidden = {read for read in layer.inputs if self.tensors[read].name not in streamed}
            too_wide = self.tensors[name].word.bits > _FLOAT64_BITS
            wide_input = any(self.tensors[read].word.bits > _FLOAT64_BITS for read in layer.inputs)
            if self.causes.get(name) or too_wide or wide_input or hidden & inexact:
                inexact.add(name)
        return inexact


def _weight_bits(graph: LayerGraph, part: str) -> int:
    """The magnitude bits of float weights: a DSP slice's, or fewer if the part's RAM is short."""
    operations = [layer.operation for layer in graph.layers.values()]
    count = sum(o.weights.values.size for o in operations if isinstance(o, Dense))
    room = part_resources(part).get("bram36", math.inf) * _WEIGHT_MEMORY / max(count, 1)
    return int(np.clip(room - 1, _LEAST_WEIGHT_BITS, WEIGHT_BITS))
