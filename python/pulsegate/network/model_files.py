"""Reading a model, from memory or from any of hls4ml's kinds of file, into a layer graph."""

import contextlib
import copy
import io
import json
import warnings
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from pulsegate.errors import PulsegateError

from .keras_models import (
    CUSTOM_OBJECTS,
    import_hgq,
    keras,
    keras_can_run,
    keras_outputs,
    load_error,
    load_model,
)

# isort: split
import hls4ml
from hls4ml.model import ModelGraph
from hls4ml.utils.config import create_config

from .backend import NAME
from .backend.faults import Faults
from .backend.flows import LAYERS_FLOW
from .backend.keras_layers import class_faults, keras_2_faults, model_faults
from .layer_graph import LayerGraph
from .plugin import register

Outputs = Callable[[Sequence[np.ndarray]], list[np.ndarray]]


@dataclass(frozen=True)
class Original:
    """A model as its own framework has it."""

    framework: str
    convert: Callable[[dict[str, Any]], Any]  # an hls4ml config to a ModelGraph
    outputs: Outputs | None  # None if that framework cannot run it here

    def layer_graph(self, hls_config: Mapping[str, Any]) -> LayerGraph:
        register()
        config = create_config(backend=NAME)
        keys = copy.deepcopy(dict(hls_config))
        model = {"Precision": "auto", "ReuseFactor": 1} | keys.get("Model", {})
        config["HLSConfig"] = keys | {"Model": model, "Flows": [LAYERS_FLOW]}
        with contextlib.redirect_stdout(io.StringIO()):  # hls4ml narrates
            graph: LayerGraph = self.convert(config).layer_graph
        return graph


def from_keras(model: keras.Model) -> Original:
    if not isinstance(model, keras.Model):
        raise TypeError(f"model must be a Keras model or a path, not {type(model).__name__}")
    outputs = partial(keras_outputs, model) if keras_can_run(model) else None
    return Original("Keras", partial(_convert_keras, model), outputs)


def from_file(file: Path, weights: Path | None = None) -> Original:
    """`weights` are those of a .json file."""
    with _reading(file):
        if file.suffix.lower() == ".onnx":
            return _from_onnx(file)
        if file.suffix.lower() == ".keras":
            return _from_archive(file)
        return _from_h5(file, weights)


@contextlib.contextmanager
def _reading(file: Path) -> Iterator[None]:
    try:
        yield
    except PulsegateError:
        raise
    except Exception as error:  # the readers raise many kinds, all of them about the file
        raise load_error(file, error) from error


def _from_archive(file: Path) -> Original:
    with zipfile.ZipFile(file) as archive:
        text = archive.read("config.json")
    if b'"module": "hgq' in text:
        import_hgq()
    try:
        return from_keras(load_model(file))
    except PulsegateError:
        if "layers" in (architecture := json.loads(text))["config"]:
            class_faults(architecture).refuse()
        raise


def _from_h5(file: Path, weights: Path | None) -> Original:
    if weights:
        architecture = json.loads(file.read_bytes())
    else:
        with h5py.File(file) as stored:
            if "model_config" not in stored.attrs:
                raise PulsegateError(f"{file} holds only weights: give the model's .json file")
            architecture = json.loads(stored.attrs["model_config"])
    if '"batch_shape"' not in json.dumps(architecture):
        keras_2_faults(architecture).refuse()
        return Original("Keras 2", partial(_convert_keras_2, file, weights), None)
    class_faults(architecture).refuse()  # hls4ml's reader takes only what Keras 2 wrote
    if weights:
        model = keras.saving.deserialize_keras_object(architecture, CUSTOM_OBJECTS, safe_mode=True)
        model.load_weights(weights)
    else:
        model = keras.saving.load_model(file, CUSTOM_OBJECTS, compile=False, safe_mode=True)
    return from_keras(model)


def _convert_keras(model: keras.Model, config: dict[str, Any]) -> Any:
    model_faults(model, Faults()).refuse()
    nodes, inputs, outputs, _ = hls4ml.converters.parse_keras_v3_model(model, False, True)

    def unreserved(names: list[str]) -> list[str]:
        return ["input/" if name == "input" else name for name in names]  # no Keras name has a /

    for node in nodes:
        if node["class_name"] == "InputLayer":  # hls4ml renames some, and users' arrays go by name
            tensor = node["output_keras_tensor_names"][0]
            node["label"] = next(t for t in model.inputs if t.name == tensor)._keras_history[0].name
        node.setdefault("label", node["name"])
        [node["name"]], node["inputs"] = unreserved([node["name"]]), unreserved(node["inputs"])
    return ModelGraph.from_layer_list(config, nodes, unreserved(inputs), unreserved(outputs))


def _convert_keras_2(file: Path, weights: Path | None, config: dict[str, Any]) -> Any:
    files = {"KerasJson": str(file), "KerasH5": str(weights)} if weights else {"KerasH5": str(file)}
    with _reading(file):
        return hls4ml.converters.keras_v2_to_hls(config | files)


def _from_onnx(file: Path) -> Original:
    try:
        from qonnx.core.modelwrapper import ModelWrapper
        from qonnx.core.onnx_exec import execute_onnx
        from qonnx.transformation.channels_last import ConvertToChannelsLastAndClean
        from qonnx.transformation.fold_constants import FoldConstants
        from qonnx.transformation.gemm_to_matmul import GemmToMatMul
        from qonnx.util.cleanup import cleanup_model
    except ImportError as error:
        raise PulsegateError(f"{file} needs the extra: pip install 'pulsegate[onnx]'") from error

    original = cleanup_model(ModelWrapper(file.read_bytes()))
    # hls4ml cannot move a scale for each channel past a convolution, so weights are folded first.
    model = original.transform(FoldConstants(exclude_op_types=[]))
    with warnings.catch_warnings(action="ignore"):  # of opsets; `compare` shows any harm
        model = model.transform(ConvertToChannelsLastAndClean()).transform(GemmToMatMul())
    model = cleanup_model(model)
    faults = Faults()
    known = {*hls4ml.converters.get_supported_onnx_layers(), "Dropout", "Identity"}
    for node in model.graph.node:
        if node.op_type not in known:
            faults.add(node.name, f"{node.op_type} is not supported")
    faults.refuse()

    def convert(config: dict[str, Any]) -> Any:
        with _reading(file):
            return hls4ml.converters.onnx_to_hls(config | {"OnnxModel": model})

    def outputs(inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        names, ends = [port.name for port in original.graph.input], original.graph.output
        singly = zip(*(np.asarray(array, np.float32)[:, None] for array in inputs), strict=True)
        items = [execute_onnx(original, dict(zip(names, item, strict=True))) for item in singly]
        return [np.concatenate([item[port.name] for item in items]) for port in ends]

    return Original("QONNX", convert, outputs)
