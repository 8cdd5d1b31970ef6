"""Operations that move values about, and change none."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .. import windows
from ..graph import Tensor
from ..windows import Pair
from .base import Builder, Operation, Shape


@dataclass(frozen=True)
class Window:
    """Along rows and along columns. A 1-D tensor's length runs down the rows."""

    size: Pair = (1, 1)
    strides: Pair = (1, 1)
    dilation: Pair = (1, 1)
    margins: tuple[Pair, Pair] = ((0, 0), (0, 0))

    @classmethod
    def along(
        cls,
        size: Sequence[int],
        strides: Sequence[int],
        rates: Sequence[int],
        margins: Sequence[Pair],
    ) -> "Window":
        """From settings for one axis or for two."""
        size, strides, rates = ((each[0], [*each, 1][1]) for each in (size, strides, rates))
        return cls(size, strides, rates, (margins[0], [*margins, (0, 0)][1]))

    def patches(self, shape: Shape, x: np.ndarray, padding: float = 0) -> np.ndarray:
        """Items, rows, columns, channels, and the window's rows and columns."""
        image = x.reshape(len(x), *windows.image_shape(x.shape[1:]))
        padded = np.pad(image, ((0, 0), *self.margins, (0, 0)), constant_values=padding)
        reach = [(size - 1) * rate + 1 for size, rate in zip(self.size, self.dilation, strict=True)]
        every = sliding_window_view(padded, reach, axis=(1, 2))
        (down, across), (rows, columns, _) = self.strides, windows.image_shape(_as_image(shape))
        taps = every[..., :: self.dilation[0], :: self.dilation[1]]
        return taps[:, ::down, ::across][:, :rows, :columns]

    def gather(
        self, builder: Builder, shape: Shape, x: Tensor, *, by_channel: bool, padding: int = 0
    ) -> Tensor:
        """The terms of each output in turn if `by_channel`; if not, those of each place."""
        copies = shape[-1] // x.shape[-1] if by_channel else 0
        plan = windows.window(
            x.shape, _as_image(shape), **vars(self), padding=padding, copies=copies
        )
        taps = math.prod(self.size)
        gathered = (*shape, taps) if by_channel else (*shape[:-1], taps * x.shape[-1])
        return builder.operators.gather(x, gathered, plan)


def _as_image(shape: Shape) -> Shape:
    return shape if len(shape) > 1 else (1, *shape)


class Reshape(Operation):
    def evaluate(self, shape: Shape, x: np.ndarray) -> np.ndarray:
        return x.reshape(-1, *shape)

    def build(self, builder: Builder, shape: Shape, x: Tensor) -> Tensor:
        return replace(x, shape=shape)


class Upsample(Operation):
    def evaluate(self, shape: Shape, x: np.ndarray) -> np.ndarray:
        for axis, size in enumerate(shape, 1):
            x = x.repeat(size // x.shape[axis], axis)
        return x

    def build(self, builder: Builder, shape: Shape, x: Tensor) -> Tensor:
        return builder.operators.repeat(x, shape)


@dataclass
class Patches(Operation):
    """Each window's values in turn. Windows of one place pad a tensor, or thin it out."""

    window: Window

    def evaluate(self, shape: Shape, x: np.ndarray) -> np.ndarray:
        return np.moveaxis(self.window.patches(shape, x), 3, -1).reshape(-1, *shape)

    def build(self, builder: Builder, shape: Shape, x: Tensor) -> Tensor:
        return self.window.gather(builder, shape, x, by_channel=False)


@dataclass
class Crop(Operation):
    margins: tuple[Pair, Pair]

    def evaluate(self, shape: Shape, x: np.ndarray) -> np.ndarray:
        starts = [start for start, _ in self.margins]
        return x[:, *(slice(s, s + size) for s, size in zip(starts, shape[:-1], strict=False))]

    def build(self, builder: Builder, shape: Shape, x: Tensor) -> Tensor:
        y = builder.operators.tensor(shape, x.low, x.high, x.fraction)
        return builder.operators.stage("crop", [x], y, **windows.crop(shape, self.margins)).output


@dataclass
class Transpose(Operation):
    axes: tuple[int, ...]

    def evaluate(self, shape: Shape, x: np.ndarray) -> np.ndarray:
        return x.transpose(0, *(axis + 1 for axis in self.axes))

    def build(self, builder: Builder, shape: Shape, x: Tensor) -> Tensor:
        moved = [axis for axis in self.axes if x.shape[axis] > 1]
        if moved == sorted(moved):
            return replace(x, shape=shape)
        return builder.operators.gather(x, shape, windows.transpose(x.shape, self.axes))
