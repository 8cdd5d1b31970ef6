"""Windows on an endless stream, whose items are its consecutive pieces."""

from dataclasses import dataclass

import numpy as np

from ..graph import Tensor
from .base import Builder, Shape
from .moving import Window


@dataclass(frozen=True)
class CausalWindow(Window):
    """It reaches back into earlier items, and before the first of them finds zeros.

    An item's rows are its time steps, each with a row for every one of `channels` in turn.
    """

    channels: int = 1

    @property
    def phase(self) -> int:
        """Of the time steps of a stride, the one that completes a window."""
        return (self.size[0] - 1) * self.dilation[0] - self.margins[0][0]

    def patches(self, shape: Shape, x: np.ndarray, padding: float = 0) -> np.ndarray:
        streams = as_streams(x, self.channels)
        steps = streams.shape[1] // self.strides[0]
        return as_items(super().patches((steps, shape[-1]), streams, padding), len(x))

    def gather(
        self, builder: Builder, shape: Shape, x: Tensor, *, by_channel: bool, padding: int = 0
    ) -> Tensor:
        """Always each channel's taps in turn, so that a beat of any width gives whole ones."""
        copies, taps = shape[-1] // x.shape[-1] if by_channel else 1, self.size[0]
        gathered = (*shape, taps) if by_channel else (shape[0], x.shape[-1] * taps)
        y = builder.operators.tensor(gathered, x.low, x.high, x.fraction)
        return builder.operators.stage(
            *("taps", [x], y),
            **{"TAPS": taps, "COPIES": copies, "DILATION": self.dilation[0], "ROW": x.shape[-1]},
            **{"STRIDE": self.strides[0], "PHASE": self.phase, "CHANNELS": self.channels},
        ).output

    def by_channel(self, weights: np.ndarray) -> np.ndarray:
        """A convolution's terms in the order that `gather` gives them."""
        by_tap = weights.reshape(self.size[0], -1, weights.shape[1])
        return by_tap.swapaxes(0, 1).reshape(weights.shape)


def as_streams(items: np.ndarray, channels: int) -> np.ndarray:
    """From (items, rows, ...) to (channels, time, ...), which is a batch to Keras."""
    return items.reshape(-1, channels, *items.shape[2:]).swapaxes(0, 1)


def as_items(streams: np.ndarray, items: int) -> np.ndarray:
    return streams.swapaxes(0, 1).reshape(items, -1, *streams.shape[2:])
