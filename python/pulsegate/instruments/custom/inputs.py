"""A model's inputs: real values of shape (items, ...) from a file, or seeded random ones."""

import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pulsegate.errors import PulsegateError
from pulsegate.files.inputs import Arrays, Source
from pulsegate.files.mapping import map_array
from pulsegate.network import Network, Tensor
from pulsegate.network.inputs import input_arrays, input_codes, random_values, wrongly_clipped


def read_values(network: Network, file: Source) -> list[np.ndarray]:
    """A .npy file, memory-mapped, or a .npz file with an array for each input."""
    try:
        stored = file.arrays if isinstance(file, Arrays) else np.load(file, mmap_mode="r")
        if isinstance(stored, np.memmap) and isinstance(file, Path):
            stored = map_array(
                file, stored.dtype, stored.offset, stored.shape, np.isfortran(stored)
            )
        return input_arrays(network, stored, file)
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise PulsegateError(f"{file} is not a .npy or .npz file of numbers") from error


def as_codes(network: Network, values: Sequence[np.ndarray]) -> list[np.ndarray]:
    if clipped := wrongly_clipped(network, values):
        advice = "give --formats-from data like these, or give it a wider Precision"
        raise PulsegateError(f"{clipped}: {advice}")
    return input_codes(network, values)


def clipped_count(network: Network, values: Sequence[np.ndarray]) -> int:
    return sum(int(beyond.sum()) for beyond in map(Tensor.beyond, network.inputs, values))


def first_values(network: Network, files: Sequence[Source], items: int) -> list[np.ndarray]:
    """The first items of each file, or random ones if there is no file."""
    if not files:
        return random_values(network.inputs, items)
    by_input = zip(*(read_values(network, file) for file in files), strict=True)
    return [np.concatenate([array[:items] for array in arrays]) for arrays in by_input]


def first_codes(network: Network, files: Sequence[Source], items: int) -> list[np.ndarray]:
    return as_codes(network, first_values(network, files, items))
