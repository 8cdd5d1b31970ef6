"""What the reader of one ONNX operator is given."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...layers.base import Shape
from .algebra import Kernel
from .draft import Draft, Value
from .onnx_runner import Operator


@dataclass(frozen=True)
class Call:
    draft: Draft
    operator: Operator
    arguments: list[Value | Kernel | None]  # a constant is a Kernel
    inputs: list[np.ndarray | None]  # one batch of each, as the framework has it
    outputs: list[np.ndarray]
    next_step: np.ndarray | None  # of a quantizer, if only that reads the result

    @property
    def x(self) -> Value:
        """The first input, where the others are settings."""
        x, *others = self.arguments
        if not isinstance(x, Value) or any(isinstance(other, Value) for other in others):
            raise NotImplementedError(f"{self.operator.kind} with computed weights or settings")
        return x

    @property
    def shape(self) -> Shape:
        """Of one item of the result."""
        return self.outputs[0].shape[1:]

    def get(self, name: str, default: Any = None, position: int | None = None) -> Any:
        """An attribute or, as later opsets have many of them, the input at `position`."""
        if name in self.operator.attributes:
            return self.operator.attributes[name]
        if position is not None and position < len(self.inputs):
            given = self.inputs[position]
            return default if given is None else np.asarray(given, np.float64)
        return default

    def kernel(self, position: int) -> Kernel:
        kernel = self.arguments[position]
        assert isinstance(kernel, Kernel)
        return kernel

    def axis(self, axis: Any) -> int:
        """An axis of the first input, counted in one item."""
        if (counted := int(axis) % np.ndim(self.inputs[0]) - 1) < 0:  # type: ignore[arg-type]
            raise NotImplementedError("working along the batch axis")
        return counted

    def by_place(self, constant: Any) -> np.ndarray:
        """A constant as it is broadcast to one item of the result."""
        return np.broadcast_to(np.asarray(constant, np.float64), self.outputs[0].shape)[0]

    def by_channel(self, constant: Any, axis: int = 1) -> np.ndarray:
        """The same, for one that lies along `axis`."""
        behind = self.outputs[0].ndim - 1 - axis % self.outputs[0].ndim
        return self.by_place(np.reshape(constant, (-1, *(1,) * behind)))

    def channels_last(self, x: Value) -> Value:
        return self.draft.transposed(x, [*range(1, len(x.shape)), 0])

    def channels_first(self, x: Value) -> Value:
        return self.draft.transposed(x, [len(x.shape) - 1, *range(len(x.shape) - 1)])

    def with_channels_last(self, read: Callable[["Call"], Any]) -> Value:
        """Read an operator of QONNX's channels-last domain as the standard one."""
        arguments = [self.channels_first(self.x), *self.arguments[1:]]
        if self.operator.moved_inputs > 1:
            arguments[1] = self.kernel(1).changed(lambda array: np.moveaxis(array, -1, 1))
        outputs = [np.moveaxis(self.outputs[0], -1, 1)]
        return self.channels_last(read(replace(self, arguments=arguments, outputs=outputs)))
