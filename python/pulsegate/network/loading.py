"""The network of a model file, converted once so that later runs need no TensorFlow."""

import json
import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pulsegate.cache import cached
from pulsegate.errors import PulsegateError
from pulsegate.firmware.core import Word

from .graph import Stage, Tensor
from .wiring import Network

if TYPE_CHECKING:
    import keras


def load_network(model: "str | Path | keras.Model") -> Network:
    """Convert a model to integer kernels, to attach to a core.

    Parameters
    ----------
    model : str, path or keras.Model
        A model, or its file. A file is converted once, and read from the cache after that.

    Returns
    -------
    Network
    """
    if not isinstance(model, str | os.PathLike):
        from .parsing import convert_model

        return convert_model(model)
    model_file = Path(model)
    if not model_file.is_file():
        raise PulsegateError(f"no model file {model_file}")

    def convert(folder: Path) -> None:
        from .keras_models import load_model
        from .parsing import convert_model

        _save(convert_model(load_model(model_file)), folder)

    converter = sorted(Path(__file__).parent.glob("*.py"))
    return _load(cached("network", [model_file, *converter], convert))


def _save(network: Network, folder: Path) -> None:
    def stored(table: np.ndarray) -> str:
        name = f"{len(list(folder.iterdir()))}.npy"
        np.save(folder / name, table)
        return name

    (folder / "network.json").write_text(json.dumps(asdict(network), default=stored))


def _load(folder: Path) -> Network:
    def tensor(keys: dict[str, Any]) -> Tensor:
        return replace(Tensor(**keys), shape=tuple(keys["shape"]))

    def stage(keys: dict[str, Any]) -> Stage:
        parsed: dict[str, Any] = {
            "inputs": [tensor(t) for t in keys["inputs"]],
            "output": tensor(keys["output"]),
            "types": {name: Word(**word) for name, word in keys["types"].items()},
            "tables": {name: np.load(folder / file) for name, file in keys["tables"].items()},
        }
        return Stage(**keys | parsed)

    keys = json.loads((folder / "network.json").read_bytes())
    return Network(
        [tensor(t) for t in keys["inputs"]],
        [tensor(t) for t in keys["outputs"]],
        [stage(s) for s in keys["stages"]],
        {name: tensor(t) for name, t in keys["layer_outputs"].items()},
        keys["input_layers"],
        keys["unquantized_inputs"],
    )
