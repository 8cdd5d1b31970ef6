"""A trained folder's float models, without TensorFlow once they have been read."""

from dataclasses import astuple
from pathlib import Path

import numpy as np

from pulsegate.cache import cached

from .layers import Dense, Stack


def load_stack(model_file: Path) -> Stack:
    """The layers of a float model. Keras reads the file once, and the cache keeps the arrays."""

    def extract(folder: Path) -> None:
        from .float_models import read_float_model

        for index, layer in enumerate(read_float_model(model_file)):
            np.savez(folder / f"{index:03}.npz", *astuple(layer))

    def stored(file: Path) -> Dense:
        with np.load(file) as arrays:
            name, kernel, bias, activation, bounded = arrays.values()
        return Dense(str(name), kernel, bias, str(activation), bool(bounded))

    code = [Path(__file__).with_name(name) for name in ("layers.py", "float_models.py")]
    folder = cached("layers", [model_file, *code], extract)
    return Stack([stored(file) for file in sorted(folder.glob("*.npz"))])
