"""SimpleRNN, GRU and LSTM. Each cell is stated once, for real values and for stages."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self

import numpy as np

from ..formats import VALUE_BITS, WEIGHT_BITS, Rounding
from ..graph import Tensor
from .base import Builder, Operation, Shape
from .causal import as_items, as_streams
from .curves import Clip
from .moving import Crop
from .weighted import Dense

_MEMORY_STEPS = 64  # an LSTM's cell state, with no quantizer, holds the sum of so many
_MOST_PASSES = 4


class _Arithmetic(Protocol):
    def weigh(self, layer: Dense, x: Any) -> Any: ...
    def merge(self, operation: str, a: Any, b: Any) -> Any: ...
    def activate(self, operation: Operation, x: Any) -> Any: ...


@dataclass
class Recurrent(Operation):
    kind: str  # SimpleRNN, GRU or LSTM
    from_input: list[Dense]  # for each gate, in Keras's order
    from_state: list[Dense]
    activation: Operation
    gate: Operation = field(default_factory=Clip)
    state_format: Operation | None = None
    reset_after: bool = False
    channels: int = 0  # of an endless stream, whose state passes from item to item

    @property
    def units(self) -> int:
        return self.from_state[0].weights.values.shape[1]

    def evaluate(self, shape: Shape, x: np.ndarray) -> np.ndarray:
        real, series = _Real(), as_streams(x, self.channels) if self.channels else x
        projected = [real.weigh(layer, series) for layer in self.from_input]
        states = [np.zeros((len(series), self.units))] * (1 + (self.kind == "LSTM"))
        y = np.empty((*series.shape[:2], self.units))
        for time in range(series.shape[1]):
            states = self._cell(real, [each[:, time] for each in projected], states)
            y[:, time] = states[0]
            states = [real.activate(self.state_format or Clip(), state) for state in states]
        return as_items(y, len(x)) if self.channels else y if len(shape) > 1 else y[:, -1]

    def build(self, builder: Builder, shape: Shape, x: Tensor) -> Tensor:
        """The cell is built again until its states come back in the formats that they left in."""
        operators, rows = builder.operators, x.shape[0]
        start, counted = len(operators.stages), len(builder.saturating)
        states = [Tensor("", (rows, self.units), -128, 127, 7)] * (1 + (self.kind == "LSTM"))
        for _ in range(_MOST_PASSES):
            del operators.stages[start:], builder.saturating[counted:]
            old = [operators.tensor(s.shape, s.low, s.high, s.fraction) for s in states]
            numbers = {"STEPS": 0 if self.channels else rows, "FIRST": self.channels or 1}
            carries = [operators.stage("carry", [x], state, **numbers) for state in old]
            y, states = self._stages(_Stages(builder, rows), x, old)
            if all(
                replace(a, name="") == replace(b, name="") for a, b in zip(old, states, strict=True)
            ):
                break
        else:
            raise NotImplementedError("a state whose format keeps growing")
        for carry, state in zip(carries, states, strict=True):
            carry.inputs.append(state)
        if len(shape) > 1:
            return y
        last = Crop(((rows - 1, 0), (0, 0))).build(builder, (1, self.units), y) if rows > 1 else y
        return replace(last, shape=shape)

    def unquantized(self) -> Self:
        return replace(
            self.with_layers(Dense.unquantized),
            activation=self.activation.unquantized(),
            gate=self.gate.unquantized(),
            state_format=None,
        )

    def with_layers(self, change: Callable[[Dense], Dense]) -> Self:
        changed = [[*map(change, layers)] for layers in (self.from_input, self.from_state)]
        return replace(self, from_input=changed[0], from_state=changed[1])

    def _cell(self, do: _Arithmetic, x: Sequence[Any], states: Sequence[Any]) -> list[Any]:
        """The new states, the output first. `x` has the input's part of each gate."""

        def total(gate: int, h: Any = states[0]) -> Any:
            return do.merge("add", x[gate], do.weigh(self.from_state[gate], h))

        def times(a: Any, b: Any) -> Any:
            return do.merge("multiply", a, b)

        if self.kind == "SimpleRNN":
            return [do.activate(self.activation, total(0))]
        if self.kind == "LSTM":
            admit, keep, show = (do.activate(self.gate, total(gate)) for gate in (0, 1, 3))
            admitted = times(admit, do.activate(self.activation, total(2)))
            memory = do.merge("add", times(keep, states[1]), admitted)
            return [times(show, do.activate(self.activation, memory)), memory]
        [h], (update, reset) = states, (do.activate(self.gate, total(gate)) for gate in (0, 1))
        if self.reset_after:
            fresh = do.merge("add", x[2], times(reset, do.weigh(self.from_state[2], h)))
        else:
            fresh = total(2, times(reset, h))
        fresh = do.activate(self.activation, fresh)
        return [do.merge("add", fresh, times(update, do.merge("subtract", h, fresh)))]

    def _stages(self, do: "_Stages", x: Tensor, old: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        """The output, and the states to carry."""
        made = self._cell(do, [do.weigh(layer, x) for layer in self.from_input], old)
        if self.state_format:
            return made[0], [do.activate(self.state_format, state) for state in made]
        if self.kind == "SimpleRNN":
            return made[0], made
        steps = _MEMORY_STEPS if self.channels else min(_MEMORY_STEPS, x.shape[0])
        limits = [(do.greatest, WEIGHT_BITS), (do.greatest * steps, VALUE_BITS)]
        kept = [do.rounded(state, *limit) for state, limit in zip(made, limits, strict=False)]
        return kept[0], kept


class _Real:
    def weigh(self, layer: Dense, x: np.ndarray) -> np.ndarray:
        return x @ layer.weights.values + layer.bias.values

    def merge(self, operation: str, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.asarray(getattr(np, operation)(a, b))

    def activate(self, operation: Operation, x: np.ndarray) -> np.ndarray:
        return operation.evaluate(x.shape[1:], x)


class _Stages:
    """A sum is rounded in the stage that makes it, unless it has been sealed for other readers."""

    def __init__(self, builder: Builder, rows: int) -> None:
        self.builder, self.operators, self.rows = builder, builder.operators, rows
        self.greatest = 0.0  # magnitude that the last activation can give

    def weigh(self, layer: Dense, x: Tensor) -> Tensor:
        x = self._narrow(x, VALUE_BITS, _peak(x))
        return layer.build(self.builder, (self.rows, layer.weights.values.shape[1]), x)

    def merge(self, operation: str, a: Tensor, b: Tensor) -> Tensor:
        if operation == "multiply":
            a, b = (self._narrow(x, VALUE_BITS, _peak(x)) for x in (a, b))
        y = self.operators.elementwise(operation, a, b)
        # Only a gate's sum of two products with weights is sure to have one reader.
        made_by = {stage.output.name: stage.kernel for stage in self.operators.stages}
        return y if made_by.get(a.name) == "matvec" else self.operators.sealed(y)

    def activate(self, operation: Operation, x: Tensor) -> Tensor:
        if not operation.takes_any_width:
            x = self._narrow(x, VALUE_BITS, _peak(x))
        y = operation.build(self.builder, x.shape, x)
        if not operation.quantizes:
            peak = _peak(y) if _peak(y) <= 1 else self.builder.peak() or _peak(y)
            y = self.rounded(y, peak, WEIGHT_BITS)
        self.greatest = _peak(y)
        return self.operators.sealed(y)

    def rounded(self, x: Tensor, peak: float, bits: int) -> Tensor:
        self.builder.approximate("a recurrent cell's values are rounded")
        y = self.operators.round(x, Rounding.holding(peak, bits))
        self.builder.saturating += [y] * (_peak(y) < _peak(x))
        return self.operators.sealed(y)

    def _narrow(self, x: Tensor, bits: int, peak: float) -> Tensor:
        return self.rounded(x, peak, bits) if x.word.bits - x.word.signed > bits else x


def _peak(x: Tensor) -> float:
    return max(-x.low, x.high) / 2.0**x.fraction
