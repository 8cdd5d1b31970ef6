"""A Keras model in memory, through hls4ml's parser and our handlers."""

import io
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any

import numpy as np

from pulsegate.errors import PulsegateError

from ...checking import Original, Reading
from ...faults import Faults, cause_of
from ...keras_models import batches, keras, keras_outputs
from ...layer_graph import Source
from ..keras_layers import calls, model_faults
from .keras_drafts import HANDLERS
from .keras_time import RECURRENT_HANDLERS, is_endless, with_fixed_length


class KerasModel(Original):
    framework = "Keras"

    def __init__(self, model: keras.Model) -> None:
        self.endless = is_endless(model)
        self._model = model = with_fixed_length(model) if self.endless else model
        with _own_handlers():
            model_faults(model, Faults()).refuse()
        # Keras names tensors anew at each loading, so ours go by their place in the graph.
        self._sources = {
            tensor: Source(f"tensor {number}", layer)
            for number, (tensor, layer) in enumerate(_tensor_layers(model))
        }
        self.output_tensors = [self._sources[tensor.name].tensor for tensor in model.outputs]

    def read(self) -> Reading:
        from hls4ml.converters import parse_keras_v3_model

        with _own_handlers():
            nodes, inputs, outputs, _ = parse_keras_v3_model(self._model, False, True)

        def unreserved(names: list[str]) -> list[str]:
            return [
                "input/" if name == "input" else name for name in names
            ]  # no Keras name has a /

        for node in nodes:
            node["source"] = source = self._sources.get(node["output_keras_tensor_names"][0])
            if source and node["class_name"] == "InputLayer":  # hls4ml renames some
                node["label"] = source.layer
            node.setdefault("label", node["name"])
            [node["name"]], node["inputs"] = unreserved([node["name"]]), unreserved(node["inputs"])
        return Reading(nodes, unreserved(inputs), unreserved(outputs))

    def tensors(
        self, inputs: Sequence[np.ndarray], wanted: Collection[str]
    ) -> Mapping[str, np.ndarray]:
        parts: dict[str, list[np.ndarray]] = {name: [] for name in wanted}
        with keras.device("cpu"):  # a GPU may multiply with fewer bits
            for batch in batches(inputs):
                for tensor, values in _run(self._model, batch).items():
                    parts.get(self._sources[tensor].tensor, []).append(
                        keras.ops.convert_to_numpy(values)
                    )
        return {name: np.concatenate(arrays) for name, arrays in parts.items()}

    def outputs(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        return keras_outputs(self._model, inputs)


def _tensor_layers(model: keras.Model) -> Iterator[tuple[str, str]]:
    """Each tensor's name and its layer's. Those in a nested model are named as its handler does."""
    for call in calls(model):
        layer = call.operation
        if isinstance(layer, keras.Model):
            for tensor, inner in _tensor_layers(layer):
                yield f"{call.outputs[0].name}/{tensor}", f"{layer.name}_{inner}"
        yield from ((tensor.name, layer.name) for tensor in call.outputs)


def _run(model: keras.Model, inputs: Sequence[Any]) -> dict[str, Any]:
    values = {
        t.name: keras.ops.convert_to_tensor(x) for t, x in zip(model.inputs, inputs, strict=True)
    }
    for call in calls(model):
        layer, reads = call.operation, call.arguments.keras_tensors
        if isinstance(layer, keras.Model):
            inner = _run(layer, [values[tensor.name] for tensor in reads])
            values |= {f"{call.outputs[0].name}/{name}": x for name, x in inner.items()}
            results = [inner[tensor.name] for tensor in layer.outputs]
        elif reads:
            arguments, options = call.arguments.fill_in({id(t): values[t.name] for t in reads})
            try:
                results = keras.tree.flatten(layer(*arguments, **options))
            except Exception as error:  # Keras and its back ends raise many kinds
                cause = f"Keras cannot run it, so it cannot be checked: {cause_of(error)}"
                raise PulsegateError(f"layer {layer.name}: {cause}") from error
        else:
            continue
        values |= zip((tensor.name for tensor in call.outputs), results, strict=True)
    return values


@contextmanager
def _own_handlers() -> Iterator[None]:
    """These make nodes that only our backend takes, so hls4ml's others must not find them."""
    from hls4ml.converters.keras_v3 import layer_handlers

    before = dict(layer_handlers)
    layer_handlers.update(HANDLERS | RECURRENT_HANDLERS)
    try:
        with redirect_stdout(io.StringIO()):  # hls4ml narrates
            yield
    finally:
        layer_handlers.clear()
        layer_handlers.update(before)
