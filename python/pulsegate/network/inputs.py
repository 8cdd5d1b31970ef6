"""A model's inputs as real values of shape (items, ...): a user's, or random ones."""

import logging
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pulsegate.errors import PulsegateError

from .graph import Graph, Tensor

_log = logging.getLogger(__name__)


def random_values(tensors: Sequence[Tensor], items: int, seed: int = 0) -> list[np.ndarray]:
    """Items of growing amplitude, so that both the small codes and the limits are met."""
    random = np.random.default_rng(seed)
    amplitudes = np.geomspace(1 / 32, 1, items)[:, None]
    return [
        t.values((random.uniform(t.low, t.high, (items, t.size)) * amplitudes).round())
        for t in tensors
    ]


def input_arrays(network: Graph, data: Any, source: object = "the data") -> list[np.ndarray]:
    """An array for each input, from one array, a list of them, or a mapping by input name."""
    arrays = _in_order(data, network, source) if isinstance(data, Mapping) else each_array(data)
    if len(arrays) != len(network.inputs):
        raise PulsegateError(
            f"{source} holds {len(arrays)} arrays, and the model has {len(network.inputs)} inputs"
        )
    pairs = zip(arrays, network.inputs, strict=True)
    if network.channels:
        arrays = [_as_pieces(np.asanyarray(x), t, network.channels, source) for x, t in pairs]
        pairs = zip(arrays, network.inputs, strict=True)
    arrays = [_as_items(np.asanyarray(array), tensor, source) for array, tensor in pairs]
    if len({len(array) for array in arrays}) > 1:
        raise PulsegateError(f"the arrays in {source} differ in their number of items")
    return arrays


def as_data(network: Graph, items: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The reverse of `input_arrays`: an endless stream's items are joined in time."""
    if not network.channels:
        return list(items)
    turns = [network.channels] * (network.channels > 1)
    return [array.reshape(-1, *turns, array.shape[-1]) for array in items]


def each_array(data: Any) -> list[Any]:
    """The arrays of a mapping or of a list, or the one that is given."""
    if isinstance(data, Mapping):
        return list(data.values())
    several = isinstance(data, list | tuple) and getattr(next(iter(data), None), "ndim", 0) > 0
    return list(data) if several else [data]


def input_codes(
    network: Graph, values: Sequence[np.ndarray], *, narrow: bool = False
) -> list[np.ndarray]:
    return [t.codes(x, narrow=narrow) for t, x in zip(network.inputs, values, strict=True)]


def wrongly_clipped(network: Graph, values: Sequence[np.ndarray]) -> str | None:
    """Saturating an input is right only where the model's own quantizer does the same."""
    for layer, tensor, array in zip(network.input_layers, network.inputs, values, strict=True):
        if layer in network.unquantized_inputs and (beyond := array[tensor.beyond(array)]).size:
            return f"input {layer} holds {beyond[0]:g}, which is beyond its format {tensor.format}"
    return None


def _in_order(stored: Mapping[str, Any], network: Graph, source: object) -> list[Any]:
    """By the inputs' names; by position only if the arrays have no names, or there is one input."""
    if len(network.inputs) == 1 or all(name.startswith("arr_") for name in stored):
        return list(stored.values())
    if set(stored) != set(network.input_layers):
        raise PulsegateError(
            f"{source} holds {', '.join(stored)}, and the model's inputs are "
            + ", ".join(network.input_layers)
        )
    return [stored[name] for name in network.input_layers]


def _as_pieces(array: np.ndarray, tensor: Tensor, channels: int, source: object) -> np.ndarray:
    """An endless stream, in the order of time, as the items that it is worked on in."""
    rows, values = tensor.shape
    step = [size for size in (channels, values) if size > 1]
    axes = array.shape[array.ndim == 3 and len(array) == 1 and channels == 1 :]  # Keras's batch
    if [size for size in axes[1:] if size > 1] != step:
        raise PulsegateError(
            f"{source} has the shape {array.shape}; the model takes one stream of shape "
            f"({', '.join(map(str, ['time', *step]))})"
        )
    if array.size < tensor.size:
        raise PulsegateError(f"{source} is shorter than the {rows // channels} steps of a result")
    if spare := array.size % tensor.size:
        steps = spare // channels // values
        _log.warning(
            "the last %d time steps of %s are left out: they fill no stride", steps, source
        )
    return array.reshape(-1)[: array.size - spare].reshape(-1, *tensor.shape)


def _as_items(array: np.ndarray, tensor: Tensor, source: object) -> np.ndarray:
    def axes(shape: Sequence[int]) -> list[int]:
        return [size for size in shape if size != 1]

    flat = array.ndim == 2 and array.shape[1] == math.prod(tensor.shape)
    fits = flat or axes(tensor.shape) in (axes(array.shape[1:]), axes(array.shape))
    if array.dtype.kind not in "fiub" or not array.size or not fits:
        raise PulsegateError(
            f"{source} holds {array.dtype} of shape {array.shape}; the model takes numbers of "
            f"shape (items, {', '.join(map(str, tensor.shape))})"
        )
    return array.reshape(-1, *tensor.shape)
