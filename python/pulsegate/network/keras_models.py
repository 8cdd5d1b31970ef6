"""Loading Keras models safely, and running them as their users do."""

import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pulsegate.errors import PulsegateError

from .faults import load_error

from . import keras_setup  # noqa: F401  # isort: skip
import keras
import qkeras

_BATCH_VALUES = 1 << 18


class _DenseBatchnormReader:
    """QKeras neither registers QDenseBatchnorm, nor takes back all the keys that it saves."""

    @staticmethod
    def from_config(config: dict[str, Any]) -> keras.Layer:
        for_training = ("synchronized", "renorm", "renorm_clipping", "renorm_momentum")
        return qkeras.QDenseBatchnorm(**{k: v for k, v in config.items() if k not in for_training})


def _load_depthwise_batchnorm(layer: keras.Layer, store: Any) -> None:
    """QKeras saves this layer's step count twice, and its own method refuses the second."""
    keys = [key for key in store.keys() if key != "iteration"]  # noqa: SIM118
    qkeras.QDepthwiseConv2D.load_own_variables(layer, {key: store[key] for key in keys})


def _call_causally(layer: keras.Layer, inputs: Any) -> Any:
    """QKeras builds and saves a causal QConv1D, but fails when it is called."""
    if layer.padding != "causal":
        return _call_qconv1d(layer, inputs)
    valid = object.__new__(type(layer))
    vars(valid).update(vars(layer), padding="valid")
    return _call_qconv1d(valid, keras.ops.pad(inputs, layer._compute_causal_padding()))


CUSTOM_OBJECTS = {"QDenseBatchnorm": _DenseBatchnormReader}
qkeras.QDepthwiseConv2DBatchnorm.load_own_variables = _load_depthwise_batchnorm
_call_qconv1d, qkeras.QConv1D.call = qkeras.QConv1D.call, _call_causally


def load_model(path: Path) -> keras.Model:
    """A .keras file, in Keras's safe mode: no code stored in it is run."""
    if not zipfile.is_zipfile(path):
        raise PulsegateError(f"{path} does not load: it is not a .keras file, or is cut short")
    try:
        return keras.saving.load_model(path, CUSTOM_OBJECTS, compile=False, safe_mode=True)
    except Exception as error:  # Keras raises many kinds, all of them about the file
        raise load_error(path, error) from error


def import_hgq() -> None:
    """HGQ2 0.2 uses three private names that Keras 3.16 has moved."""
    from keras.src import backend

    for name, home in (
        ("standardize_dtype", keras.backend),
        ("epsilon", keras.backend),
        ("convert_to_tensor", keras.ops),
    ):
        vars(backend).setdefault(name, getattr(home, name))
    try:
        import hgq  # noqa: F401
    except ImportError as error:
        advice = "see 'HGQ2' in docs/own-model.md"
        raise PulsegateError(f"the model needs HGQ2, which does not import: {advice}") from error


def batches(inputs: Sequence[np.ndarray]) -> Iterator[list[np.ndarray]]:
    step = max(1, _BATCH_VALUES // max(array[0].size for array in inputs))
    for start in range(0, len(inputs[0]), step):
        yield [np.asarray(array[start : start + step], np.float32) for array in inputs]


def keras_outputs(model: keras.Model, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
    """What the model itself gives, in its own float32."""
    graph = getattr(model, "_functional", model)
    with keras.device("cpu"):  # a GPU may multiply with fewer bits
        results = [
            keras.tree.flatten(graph(keras.tree.pack_sequence_as(graph.input, b), training=False))
            for b in batches(inputs)
        ]
    return [
        np.concatenate([keras.ops.convert_to_numpy(part) for part in parts], dtype=np.float64)
        for parts in zip(*results, strict=True)
    ]


def exact_outputs(
    model: keras.Model, inputs: Sequence[np.ndarray], layers: Sequence[str]
) -> list[np.ndarray]:
    """What these layers give in float64, which holds sums that float32 would round."""
    config, before = model.get_config(), keras.config.floatx()
    for layer in config["layers"]:
        layer["config"]["dtype"] = "float64"
    keras.config.set_floatx("float64")
    try:
        with keras.device("cpu"):
            wide = keras.Model.from_config(config)
            wide.set_weights(model.get_weights())
            taps = keras.Model(wide.input, [wide.get_layer(name).output for name in layers])
            return [keras.ops.convert_to_numpy(values) for values in taps(list(inputs))]
    finally:
        keras.config.set_floatx(before)
