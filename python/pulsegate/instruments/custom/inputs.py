"""A model's inputs: real values of shape (items, ...) from a file, or seeded random ones."""

import zipfile
from collections.abc import Mapping, Sequence

import numpy as np

from pulsegate.errors import PulsegateError
from pulsegate.files.inputs import Arrays, Source
from pulsegate.network import Network, Tensor


def random_values(network: Network, items: int, seed: int = 0) -> list[np.ndarray]:
    """Items of growing amplitude, so that both the small codes and the limits are met."""
    random = np.random.default_rng(seed)
    amplitudes = np.geomspace(1 / 32, 1, items)[:, None]
    return [
        (random.uniform(t.low, t.high, (items, t.size)) * amplitudes).round().reshape(-1, *t.shape)
        / 2.0**t.fraction
        for t in network.inputs
    ]


def read_values(network: Network, file: Source) -> list[np.ndarray]:
    """A .npy file, memory-mapped, or a .npz file with an array for each input."""
    try:
        stored = file.arrays if isinstance(file, Arrays) else np.load(file, mmap_mode="r")
        arrays = [stored] if isinstance(stored, np.ndarray) else _in_order(stored, network, file)
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise PulsegateError(f"{file} is not a .npy or .npz file of numbers") from error
    if len(arrays) != len(network.inputs):
        raise PulsegateError(
            f"{file} holds {len(arrays)} arrays, and the model has {len(network.inputs)} inputs"
        )
    arrays = [_as_items(array, t, file) for array, t in zip(arrays, network.inputs, strict=True)]
    if len({len(array) for array in arrays}) > 1:
        raise PulsegateError(f"the arrays in {file} differ in their number of items")
    return arrays


def as_codes(network: Network, values: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Saturating an input is right only where the model's own quantizer does the same."""
    for layer, tensor, array in zip(network.input_layers, network.inputs, values, strict=True):
        if np.isnan(array).any():
            raise PulsegateError("the input holds NaN")
        if layer in network.unquantized_inputs and (beyond := array[tensor.beyond(array)]).size:
            raise PulsegateError(
                f"the input holds {beyond[0]:g}, beyond the default format {tensor.format}: put a "
                f"QActivation with quantized_bits after layer {layer} to give it a wider one"
            )
    return [tensor.codes(array) for tensor, array in zip(network.inputs, values, strict=True)]


def clipped_count(network: Network, values: Sequence[np.ndarray]) -> int:
    return sum(int(beyond.sum()) for beyond in map(Tensor.beyond, network.inputs, values))


def first_values(network: Network, files: Sequence[Source], items: int) -> list[np.ndarray]:
    """The first items of each file, or random ones if there is no file."""
    sources = [read_values(network, file) for file in files] or [random_values(network, items)]
    return [np.concatenate([a[:items] for a in arrays]) for arrays in zip(*sources, strict=True)]


def first_codes(network: Network, files: Sequence[Source], items: int) -> list[np.ndarray]:
    return as_codes(network, first_values(network, files, items))


def _in_order(stored: Mapping[str, np.ndarray], network: Network, file: Source) -> list[np.ndarray]:
    """By the inputs' names; by position only if the arrays have no names, or there is one input."""
    if len(network.inputs) == 1 or all(name.startswith("arr_") for name in stored):
        return list(stored.values())
    if set(stored) != set(network.input_layers):
        raise PulsegateError(
            f"{file} holds {', '.join(stored)}, and the model's inputs are "
            + ", ".join(network.input_layers)
        )
    return [stored[name] for name in network.input_layers]


def _as_items(array: np.ndarray, tensor: Tensor, file: Source) -> np.ndarray:
    def axes(shape: Sequence[int]) -> list[int]:
        return [size for size in shape if size != 1]

    fits = axes(tensor.shape) in (axes(array.shape[1:]), axes(array.shape), [*array.shape[1:]])
    if array.dtype.kind not in "fiub" or not array.size or not fits:
        raise PulsegateError(
            f"{file} holds {array.dtype} of shape {array.shape}; the model takes numbers of shape "
            f"(items, {', '.join(map(str, tensor.shape))})"
        )
    return array.reshape(-1, *tensor.shape)
