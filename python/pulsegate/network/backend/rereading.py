"""A model that hls4ml's own calls have read is read again, by the reader that our commands use."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pulsegate.errors import PulsegateError

from ..checking import Original
from .readers import from_file, from_memory

_SECTIONS = {
    "LayerName": lambda node: {node.name},
    "LayerType": lambda node: {node.class_name, node.get_attr("class_name")},
}


def read_again(graph: Any) -> Original | None:
    """Replace the graph's nodes. None if it was made from nodes, with no model behind them."""
    config = graph.config.config
    if (original := _original(config)) is None:
        return None
    if original.endless:
        raise PulsegateError("hls4ml's calls need a fixed length: give this model to load_network")
    reading, theirs = original.read(), list(graph.get_layers())
    graph.graph.clear()
    graph.output_vars.clear()
    graph.inputs, graph.outputs = reading.inputs, reading.outputs
    graph._make_graph(reading.nodes)

    # A config that hls4ml wrote has an entry for each of its nodes, of which we fold some away.
    keys = config["HLSConfig"] = dict(config["HLSConfig"])
    for section in _SECTIONS.keys() & keys.keys():
        gone = {name for node in theirs for name in _SECTIONS[section](node)}
        gone -= {name for node in graph.get_layers() for name in _SECTIONS[section](node)}
        keys[section] = {
            name: entry
            for name, entry in keys[section].items()
            if name not in gone or _asks_for_something(entry, keys["Model"])
        }
    return original


def _original(config: Mapping[str, Any]) -> Original | None:
    if "KerasModel" in config:
        return from_memory(config["KerasModel"])
    if "KerasH5" in config:
        return from_file(*(Path(config[key]) for key in ("KerasJson", "KerasH5") if key in config))
    if isinstance(model := config.get("OnnxModel"), str):
        return from_file(Path(model))
    if model is not None:
        from .readers.onnx_models import OnnxModel

        return OnnxModel(getattr(model, "model", model))  # QONNX's wrapper, or ONNX's own
    if "PytorchModel" in config:
        from .readers.pytorch_models import PytorchModel

        shapes, keys = config["InputShape"], config["HLSConfig"]["Model"]
        shapes = [shapes] if isinstance(shapes, tuple) else shapes
        conversion = keys.get("ChannelsLastConversion", "off")
        restored = conversion == "off" or (conversion == "full" and keys.get("TransposeOutputs"))
        return PytorchModel(
            config["PytorchModel"],
            [tuple(shape[shape[0] is None :]) for shape in shapes],
            takes_channels_last=conversion == "internal",
            gives_channels_last=not restored,
        )
    return None


def _asks_for_something(entry: Mapping[str, Any], model: Mapping[str, Any]) -> bool:
    precision = entry.get("Precision", {})
    precisions = precision.values() if isinstance(precision, Mapping) else [precision]
    idle = {"Precision": precision, "Trace": False, "ReuseFactor": model.get("ReuseFactor")}
    return set(precisions) - {"auto"} != set() or any(idle.get(k) != v for k, v in entry.items())
