"""The network of a model. A file is read once, so that later runs need no TensorFlow."""

import json
import os
import pickle
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from pulsegate.cache import cached
from pulsegate.errors import PulsegateError
from pulsegate.files.inputs import MODEL_SUFFIXES
from pulsegate.firmware.target import Target

from .conversion import convert
from .inputs import input_arrays
from .layer_graph import LayerGraph
from .wiring import Network

if TYPE_CHECKING:
    import keras

    from .model_files import Original

_WEIGHT_ENDINGS = ("_weights.h5", ".weights.h5")

T = TypeVar("T")


def load_network(
    model: "str | Path | keras.Model",
    *,
    data: Any = None,
    hls_config: Mapping[str, Any] | None = None,
    part: str = Target().part,
) -> Network:
    """Convert a model to integer kernels, to attach to a core.

    Parameters
    ----------
    model : str, path or keras.Model
        A model, or its .keras, .h5, .json or .onnx file. A file is read once, and cached.
    data : numpy.ndarray, or a list or dict of them, optional
        Sample inputs, of shape (items, ...). They set the formats of the inputs and results that
        no quantizer sets. Without them, such an input is ``ap_fixed<16,6>``.
    hls_config : dict, optional
        As hls4ml takes it, for `Precision`, `ReuseFactor` and `Strategy`.
    part : str, optional
        The FPGA. Float weights get fewer than 18 bits if they would overfill its block RAM.

    Returns
    -------
    Network
    """
    if isinstance(model, str | os.PathLike):
        return ModelFile(Path(model), hls_config=hls_config or {}, part=part).network(data)
    from .model_files import from_keras

    graph = from_keras(model).layer_graph(hls_config or {})
    return _fitted(convert(graph, None, part), lambda: graph, data, part)


@dataclass(frozen=True)
class ModelFile:
    path: Path
    weights: Path | None = None  # of a .json file; by default, the one named after it
    hls_config: Mapping[str, Any] = field(default_factory=dict)
    part: str = Target().part

    def original(self) -> "Original":
        """Slow: this loads TensorFlow."""
        from .model_files import from_file

        return from_file(*self._files())

    def layer_graph(self) -> LayerGraph:
        return self._kept("layers", lambda: self.original().layer_graph(self.hls_config))

    def network(self, data: Any = None) -> Network:
        plain = self._kept(
            "network", lambda: convert(self.layer_graph(), None, self.part), self.part
        )
        return _fitted(plain, self.layer_graph, data, self.part)

    def _files(self) -> list[Path]:
        if self.path.suffix.lower() not in MODEL_SUFFIXES:
            raise PulsegateError(f"{self.path}: a model file ends in {', '.join(MODEL_SUFFIXES)}")
        files = [self.path]
        if self.path.suffix.lower() == ".json":
            usual = [self.path.with_name(self.path.stem + end) for end in _WEIGHT_ENDINGS]
            files.append(self.weights or next(filter(Path.is_file, usual), usual[0]))
        elif self.weights:
            raise PulsegateError(f"{self.path} holds its own weights: give it no {self.weights}")
        if missing := [file for file in files if not file.is_file()]:
            raise PulsegateError(f"no model file {missing[0]}")
        return files

    def _kept(self, kind: str, make: Callable[[], T], *more: str) -> T:
        def store(folder: Path) -> None:
            (folder / "kept.pickle").write_bytes(pickle.dumps(make()))

        # The cache holds compiled code too, so a pickle asks for no more trust in it.
        converter = sorted(Path(__file__).parent.rglob("*.py"))
        config = json.dumps(self.hls_config, sort_keys=True, default=str)
        folder = cached(kind, [*self._files(), config, *more, *converter], store)
        kept: T = pickle.loads((folder / "kept.pickle").read_bytes())
        return kept


def _fitted(plain: Network, graph: Callable[[], LayerGraph], data: Any, part: str) -> Network:
    if data is None or not plain.wants_data:
        return plain
    return convert(graph(), input_arrays(plain, data), part)
