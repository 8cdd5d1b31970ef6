"""The network of a model. A file is read and checked once, so later runs need no framework."""

import contextlib
import copy
import io
import json
import os
import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from pulsegate.cache import cached
from pulsegate.errors import PulsegateError
from pulsegate.files.inputs import MODEL_SUFFIXES, PICKLED_SUFFIXES
from pulsegate.firmware.target import Target

from .checking import Original, check_reading
from .conversion import convert
from .inputs import each_array, input_arrays
from .layer_graph import LayerGraph
from .streaming import Streamed, as_stream, streamed
from .wiring import Network

if TYPE_CHECKING:
    import keras
    import torch

_WEIGHT_ENDINGS = ("_weights.h5", ".weights.h5")

T = TypeVar("T")
Sample = Callable[[Network], Sequence[np.ndarray]]


def load_network(
    model: "str | Path | keras.Model | torch.nn.Module",
    *,
    data: Any = None,
    hls_config: Mapping[str, Any] | None = None,
    part: str = Target().part,
) -> Network:
    """Convert a model to integer kernels, to attach to a core.

    Each layer is held against the model in its own framework, and the first that differs is an
    error.

    Parameters
    ----------
    model : str, path, keras.Model or torch.nn.Module
        A model, or its .keras, .h5, .json or .onnx file. A file is read once, and cached.
    data : numpy.ndarray, or a list or dict of them, optional
        Sample inputs, of shape (items, ...). They set the formats of the inputs and results that
        no quantizer sets. Without them, such an input is ``ap_fixed<16,6>``. A PyTorch model
        needs them, since it does not know the shapes of its inputs.
    hls_config : dict, optional
        As hls4ml takes it, for `Precision`, `ReuseFactor` and `Strategy`.
    part : str, optional
        The FPGA. Float weights get fewer than 18 bits if they would overfill its block RAM.

    Returns
    -------
    Network
    """
    return open_model(model, data=data, hls_config=hls_config, part=part).network(data)


def open_model(
    model: Any,
    *,
    data: Any = None,
    hls_config: Mapping[str, Any] | None = None,
    part: str = Target().part,
) -> "Model":
    """With the arguments of `load_network`."""
    if isinstance(model, str | os.PathLike):
        return ModelFile(Path(model), None, hls_config or {}, part)
    shapes = [] if data is None else [tuple(np.shape(array)[1:]) for array in each_array(data)]
    return ModelInMemory(model, shapes, hls_config or {}, part)


class Model(ABC):
    def __init__(self, hls_config: Mapping[str, Any], part: str) -> None:
        self.hls_config, self.part = hls_config, part
        self._made: dict[str, Any] = {}

    def original(self) -> Original:
        """Slow the first time: this loads the model's framework."""
        return self._once("original", lambda: streamed(self._open(), self.hls_config))

    def layer_graph(self) -> LayerGraph:
        return self._kept("layers", lambda: _layer_graph(self.original(), self.hls_config))

    def plain_network(self, sample: Sample = lambda _: ()) -> Network:
        """With no formats from data. If it is not cached yet, the check takes `sample` too."""

        def checked() -> Network:
            network = convert(self.layer_graph(), None, self.part)
            self.check(network, sample(network))
            return network

        return self._kept("network", checked, self.part)

    def network(self, data: Any = None) -> Network:
        if data is None:
            return self.plain_network()
        plain = self.plain_network(lambda network: input_arrays(network, data))
        if not plain.wants_data:
            return plain
        return convert(self.layer_graph(), input_arrays(plain, data), self.part)

    def check(self, network: Network, data: Sequence[np.ndarray]) -> list[str]:
        """As `check_reading`."""
        return check_reading(self.original(), self.layer_graph(), network.inputs, data)

    @abstractmethod
    def _open(self) -> Original: ...

    def _kept(self, kind: str, make: Callable[[], T], *more: str) -> T:
        return self._once(kind, make)

    def _once(self, kind: str, make: Callable[[], T]) -> T:
        if kind not in self._made:
            self._made[kind] = make()
        made: T = self._made[kind]
        return made


class ModelInMemory(Model):
    def __init__(
        self,
        model: Any,
        shapes: Sequence[tuple[int, ...]],
        hls_config: Mapping[str, Any],
        part: str,
    ) -> None:
        super().__init__(hls_config, part)
        self._model, self._shapes = model, shapes

    def _open(self) -> Original:
        from .backend.readers import from_memory

        return from_memory(self._model, self._shapes)


class ModelFile(Model):
    """`weights` are those of a .json file; by default, the file that is named after it."""

    def __init__(
        self,
        path: Path,
        weights: Path | None = None,
        hls_config: Mapping[str, Any] = {},
        part: str = Target().part,
    ) -> None:
        super().__init__(hls_config, part)
        self.path, self.weights = path, weights

    def _open(self) -> Original:
        from .backend.readers import from_file

        return from_file(*self._files())

    def _files(self) -> list[Path]:
        if self.path.suffix.lower() in PICKLED_SUFFIXES:
            raise PulsegateError(
                f"{self.path}: opening a file of PyTorch can run code. Save the model with "
                "torch.onnx.export, or give load_network the model itself"
            )
        if self.path.suffix.lower() not in MODEL_SUFFIXES:
            raise PulsegateError(f"{self.path}: a model file ends in {', '.join(MODEL_SUFFIXES)}")
        files = [self.path]
        if self.path.suffix.lower() == ".json":
            usual = [self.path.with_name(self.path.stem + end) for end in _WEIGHT_ENDINGS]
            files.append(self.weights or next(filter(Path.is_file, usual), usual[0]))
        elif self.weights:
            raise PulsegateError(f"{self.path} holds its own weights: give it no {self.weights}")
        return _existing(files)

    def _external_files(self) -> list[Path]:
        def names() -> list[str]:
            from .backend.readers import external_files

            return external_files(self.path)

        if self.path.suffix.lower() != ".onnx":
            return []
        return _existing([self.path.parent / name for name in _cached("parts", [self.path], names)])

    def _kept(self, kind: str, make: Callable[[], T], *more: str) -> T:
        config = json.dumps(self.hls_config, sort_keys=True, default=str)
        parts = self._once("parts", self._external_files)
        key: list[str | Path] = [*self._files(), *parts, config, *more]
        return self._once(kind, lambda: _cached(kind, key, make))


def _existing(files: list[Path]) -> list[Path]:
    if missing := [file for file in files if not file.is_file()]:
        raise PulsegateError(f"no model file {missing[0]}")
    return files


def _cached(kind: str, key: Sequence[str | Path], make: Callable[[], T]) -> T:
    def store(folder: Path) -> None:
        (folder / "kept.pickle").write_bytes(pickle.dumps(make()))

    # The cache holds compiled code too, so a pickle asks for no more trust in it.
    folder = cached(kind, [*key, *sorted(Path(__file__).parent.rglob("*.py"))], store)
    kept: T = pickle.loads((folder / "kept.pickle").read_bytes())
    return kept


def _layer_graph(original: Original, hls_config: Mapping[str, Any]) -> LayerGraph:
    from hls4ml.model import ModelGraph
    from hls4ml.utils.config import create_config

    from .backend import NAME
    from .backend.flows import LAYERS_FLOW
    from .plugin import register

    register()
    config, keys = create_config(backend=NAME), copy.deepcopy(dict(hls_config))
    keys.pop("Interleave", None)
    model = {"Precision": "auto", "ReuseFactor": 1} | keys.get("Model", {})
    config["HLSConfig"] = keys | {"Model": model, "Flows": [LAYERS_FLOW]}
    with contextlib.redirect_stdout(io.StringIO()):  # hls4ml narrates
        graph: LayerGraph = ModelGraph.from_layer_list(config, *original.read()).layer_graph
    return as_stream(graph, original.channels) if isinstance(original, Streamed) else graph
