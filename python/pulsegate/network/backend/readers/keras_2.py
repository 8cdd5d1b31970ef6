"""A model that Keras 2 saved, built again from the layers of Keras 3 and QKeras."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ...faults import Faults
from ...keras_models import keras, qkeras
from ..keras_layers import MODEL_CLASSES, layer_entries, unwrapped
from ..quantizers import QUANTIZERS
from .keras_2_weights import Weights

_FOR_TRAINING = re.compile(
    r".*_(initializer|regularizer|constraint)|renorm.*|(kernel|bias|depthwise|beta|gamma)_range"
    r"|synchronized|fused|virtual_batch_size|adjustment|seed|noise_shape|trainable|dtype"
    r"|batch_input_shape|use_stochastic_rounding|use_variables|var_name"
)


def hard_sigmoid_of_keras_2(x: Any) -> Any:
    return keras.ops.clip(0.2 * x + 0.5, 0, 1)


def upgraded(architecture: Mapping[str, Any], weights: Weights) -> keras.Model:
    faults = Faults()
    model = _model(architecture, weights, faults)
    faults.refuse()
    return model


def _model(entry: Mapping[str, Any], weights: Weights, faults: Faults, like: Any = None) -> Any:
    """`like` is the tensor that a nested model reads, which may have no input layer of its own."""
    entries, config = layer_entries(entry), entry["config"]
    steps = [_step(e, inner, faults) for e, inner in zip(entries, weights.of(entries), strict=True)]
    name = _name(config) if isinstance(config, Mapping) else None
    if entry["class_name"] == "Sequential":
        first = entries[0]["config"]
        first = first if "batch_input_shape" in first else unwrapped(entries[0])["config"]
        shape = first.get("batch_input_shape") or like.shape
        suffix = "_input" * (entries[0]["class_name"] != "InputLayer")
        x = source = keras.Input(shape[1:], name=_name(first) + suffix)
        for step in steps[not suffix :]:
            x = step(x)
        return keras.Model(source, x, name=name)

    results: dict[str, list[Any]] = defaultdict(list)  # of each call of a layer
    waiting = [
        (e["name"], step, node)
        for e, step in zip(entries, steps, strict=True)
        for node in e["inbound_nodes"] or [[]]
    ]
    references = [*_references([config["output_layers"], [node for *_, node in waiting]])]

    def tensor(layer: str, call: int, output: int, *_: Any) -> Any:
        """A nested model's calls are numbered from 1, or from 0 if it had no input layer."""
        call -= min(other for name, other, *_ in references if name == layer)
        return results[layer][call][output] if call < len(results[layer]) else None

    while waiting:
        reads = [[tensor(*read) for read in _references(node)] for *_, node in waiting]
        at = next((n for n, xs in enumerate(reads) if all(x is not None for x in xs)), None)
        if at is None:
            raise ValueError(f"layer {waiting[0][0]} reads a tensor that nothing makes")
        layer, step, node = waiting.pop(at)
        if any(read[3].get("training") for read in _references(node) if len(read) > 3):
            faults.add(layer, "a call with training=True is not supported")
        results[layer].append(keras.tree.flatten(step(*reads[at])))
    inputs = [results[layer][0][0] for layer, *_ in _references(config["input_layers"])]
    outputs = [tensor(*read) for read in _references(config["output_layers"])]
    return keras.Model(_single(inputs), _single(outputs), name=name)


def _references(nest: Any) -> Iterator[list[Any]]:
    """Each [layer, call, output] in lists and dicts, in the order in which Keras flattens them."""
    if isinstance(nest, list) and nest and isinstance(nest[0], str):
        yield nest
    elif isinstance(nest, list | dict):
        for part in nest if isinstance(nest, list) else map(nest.get, sorted(nest)):
            yield from _references(part)


def _step(entry: Mapping[str, Any], weights: Weights, faults: Faults) -> Callable[..., Any]:
    """A function of tensors. It makes the layer and loads its weights at the first call."""
    made: list[Any] = []

    def call(*inputs: Any) -> Any:
        config, is_new = unwrapped(entry)["config"], not made
        if entry["class_name"] == "InputLayer":
            return keras.Input(config["batch_input_shape"][1:], name=_name(config))
        if is_new and entry["class_name"] in MODEL_CLASSES:
            made.append(_model(entry, weights, faults, inputs[0]))
            is_new = False
        elif is_new:
            made.extend(_layers(unwrapped(entry)))
        y = _single(list(inputs))
        for layer in made:
            y = layer(y)
        if is_new:
            with faults.of(made[0].name):
                weights.load(made)
        return y

    return call


def _layers(entry: Mapping[str, Any], name: str | None = None) -> list[Any]:
    """The layer and, if its activation is a layer or a quantizer that it cannot hold, that too."""
    kind, given = entry["class_name"].rpartition(">")[2], entry["config"]
    config = {key: value for key, value in given.items() if not _FOR_TRAINING.fullmatch(key)}
    config["name"] = name or _name(given)
    for key, value in config.items():
        if key.endswith("_quantizer") or (key == "activation" and kind.startswith("Q")):
            config[key] = _quantizer(value)
    if kind == "LeakyReLU":
        config["negative_slope"] = config.pop("alpha")
    if isinstance(config.get("axis"), list) and len(config["axis"]) == 1:
        [config["axis"]] = config["axis"]
    if re.search("Depthwise|Separable|Transpose|Batchnorm", kind) and config.get("groups") == 1:
        del config["groups"]
    if "Depthwise" in kind:
        config.pop("filters", None)

    after = []
    if isinstance(activation := config.get("activation"), Mapping):
        name = f"{config['name']}_activation"
        if activation["class_name"] in QUANTIZERS:
            after = [qkeras.QActivation(_quantizer(activation), name=name)]
        else:
            after = _layers(activation, name)
        config["activation"] = "linear"
    elif activation == "hard_sigmoid" and not kind.startswith("Q"):  # QKeras has its own
        config["activation"] = hard_sigmoid_of_keras_2
    library = qkeras if kind.startswith("Q") else keras.layers
    return [getattr(library, kind)(**config), *after]


def _quantizer(stored: Any) -> Any:
    """From any of the forms that TensorFlow's releases have written."""
    if not isinstance(stored, Mapping):
        return stored
    if stored["class_name"] == "function":
        return stored["config"]
    if stored["class_name"] not in QUANTIZERS:
        return stored
    config = {
        key: _plain(v) for key, v in stored["config"].items() if not _FOR_TRAINING.fullmatch(key)
    }
    return getattr(qkeras, stored["class_name"])(**config)


def _plain(value: Any) -> Any:
    """The number that a stored tensor, array or tuple holds."""
    if isinstance(value, Mapping) and value.get("class_name") in ("__tensor__", "__numpy__"):
        return value["config"]["value"]
    return value


def _name(config: Mapping[str, Any]) -> str:
    return str(config["name"]).replace("/", "_")


def _single(tensors: list[Any]) -> Any:
    return tensors[0] if len(tensors) == 1 else tensors
