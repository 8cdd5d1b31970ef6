"""Keras models in .h5 and .json files, and those of Keras 2."""

import pulsegate.network.keras_setup

# isort: split
import json

import h5py
import keras
import numpy as np
import pytest
import qkeras
from keras import layers

import pulsegate
from pulsegate import PulsegateError
from pulsegate.network import load_network
from pulsegate.network.loading import ModelFile
from support.topologies import with_random_weights

VALUES = np.random.default_rng(0).normal(0, 1, (40, 6))


@pytest.fixture(scope="module")
def model():
    weights = dict.fromkeys(["kernel_quantizer", "bias_quantizer"], "quantized_bits(6,0,alpha=1)")
    stack = [
        qkeras.QActivation("quantized_bits(8,2)", name="first"),
        qkeras.QDense(5, name="hidden", **weights),
        qkeras.QActivation("quantized_relu(6,2)", name="relu"),
        qkeras.QDense(3, name="last", kernel_quantizer="binary(alpha='auto_po2')"),
        qkeras.QActivation("ternary(alpha=1)", name="signs"),
    ]
    return with_random_weights(keras.Sequential([keras.Input((6,)), *stack]))


def keras_2(*stack, shape=(6,)):
    """An architecture as Keras 2 wrote it."""
    first = ("InputLayer", {"name": "x", "batch_input_shape": [None, *shape], "dtype": "float32"})
    entries = [{"class_name": kind, "config": config} for kind, config in (first, *stack)]
    return json.dumps({"class_name": "Sequential", "config": {"name": "old", "layers": entries}})


def save_as_keras_2(model, folder):
    def quantizer(made):
        return made and {"class_name": type(made).__name__, "config": made.get_config()}

    stack = [
        ("QActivation", {"name": layer.name, "activation": quantizer(layer.activation)})
        if isinstance(layer, qkeras.QActivation)
        else (
            "QDense",
            {"name": layer.name, "units": layer.units, "activation": "linear"}
            | {"kernel_quantizer": quantizer(layer.kernel_quantizer_internal)}
            | {"bias_quantizer": quantizer(layer.bias_quantizer_internal)},
        )
        for layer in model.layers
    ]
    (folder / "old.json").write_text(architecture := keras_2(*stack))
    with (
        h5py.File(folder / "old.h5", "w") as whole,
        h5py.File(folder / "old_weights.h5", "w") as bare,
    ):
        whole.attrs["model_config"] = architecture
        for layer in model.layers:
            for parent in (whole.require_group("model_weights"), bare):
                store(parent, layer.name, {w.name: w.numpy() for w in layer.weights})


def store(parent, layer, weights):
    group = parent.create_group(layer)
    group.attrs["weight_names"] = [f"{layer}/{name}:0" for name in weights]
    for name, values in weights.items():
        group[f"{layer}/{name}:0"] = np.float32(values)


def saved(folder, architecture, **weights):
    with h5py.File(folder / "old.h5", "w") as file:
        file.attrs["model_config"] = architecture
        for layer, arrays in weights.items():
            store(file.require_group("model_weights"), layer, arrays)
    return folder / "old.h5"


@pytest.mark.parametrize("name", ["old.h5", "old.json", "new.h5", "new.json"])
def test_keras_files_of_both_versions_equal_keras(model, tmp_path, name):
    save_as_keras_2(model, tmp_path)
    model.save(tmp_path / "new.h5")
    model.save_weights(tmp_path / "new.weights.h5")
    (tmp_path / "new.json").write_text(model.to_json())
    _, *columns = pulsegate.run(tmp_path / name, VALUES)["columns"].values()
    np.testing.assert_array_equal(np.transpose(columns), model(VALUES))


@pytest.mark.parametrize("name", ["folded.keras", "folded.h5"])
def test_folded_layers_that_qkeras_cannot_load_again_keep_their_weights(tmp_path, name):
    stack = [
        qkeras.QDepthwiseConv2DBatchnorm(2, depthwise_quantizer="quantized_bits(6,1,alpha=1)"),
        layers.Flatten(),
        qkeras.QDenseBatchnorm(2, kernel_quantizer="quantized_bits(6,1,alpha=1)"),
    ]
    model = with_random_weights(keras.Sequential([keras.Input((2, 3, 1)), *stack]))
    model.save(tmp_path / name)
    graph, values = ModelFile(tmp_path / name).layer_graph(), VALUES.reshape(-1, 2, 3, 1)
    np.testing.assert_allclose(graph.evaluate([values])[graph.outputs[0]], model(values), atol=1e-5)


def test_code_in_a_file_is_refused_unopened(tmp_path):
    stack = [("Lambda", {"name": "code", "function": "not even code"})]
    stack += [("TFOpLambda", {"name": "plus", "function": "math.add"})]
    with pytest.raises(PulsegateError, match=r"(?s)code: Lambda.*plus: the operator math.add"):
        load_network(saved(tmp_path, keras_2(*stack)))

    keras.Sequential([keras.Input((2,)), layers.Lambda(lambda x: x, name="code")]).save(
        tmp_path / "new.h5"
    )
    with pytest.raises(PulsegateError, match=r"^layer code: Lambda is not supported$"):
        load_network(tmp_path / "new.h5")


def evaluated(file, values):
    model = ModelFile(file)
    assert model.network().stages
    return model.layer_graph().evaluate([values])[model.layer_graph().outputs[0]].ravel()


def test_keras_2_keeps_its_own_meanings(tmp_path):
    causal = {"name": "fir", "filters": 1, "kernel_size": [3], "strides": [2], "padding": "causal"}
    architecture = keras_2(("Conv1D", causal | {"use_bias": False}), shape=(6, 1))
    file = saved(tmp_path, architecture, fir={"kernel": [[[1]], [[10]], [[100]]]})
    assert evaluated(file, np.arange(1, 7)).tolist() == [100, 321, 543]

    ramp = keras_2(("Activation", {"name": "ramp", "activation": "hard_sigmoid"}), shape=(2,))
    assert evaluated(saved(tmp_path, ramp), [1, 2.5]).tolist() == [0.7, 1]


def test_a_pruning_wrapper_applies_its_mask(tmp_path):
    dense = {"class_name": "Dense", "config": {"name": "dense", "units": 1, "use_bias": False}}
    architecture = keras_2(("PruneLowMagnitude", {"name": "pruned", "layer": dense}), shape=(2,))
    weights = {"kernel": [[2], [3]], "mask": [[0], [1]], "threshold": 2.5, "pruning_step": 9}
    assert evaluated(saved(tmp_path, architecture, pruned=weights), [1, 1]).tolist() == [3]
    with pytest.raises(PulsegateError, match="layer dense: a file with 0 arrays for its kernel"):
        load_network(saved(tmp_path, architecture, other=weights))


def test_a_missing_or_wrong_part_of_a_model_is_named(model, tmp_path):
    save_as_keras_2(model, tmp_path)
    with pytest.raises(PulsegateError, match="holds only weights"):
        load_network(tmp_path / "old_weights.h5")
    (tmp_path / "old_weights.h5").unlink()
    with pytest.raises(PulsegateError, match=r"no model file .*old_weights\.h5"):
        load_network(tmp_path / "old.json")
    for name in ("cut.h5", "cut.onnx", "cut.keras"):
        (tmp_path / name).write_bytes((tmp_path / "old.h5").read_bytes()[:99])
        with pytest.raises(PulsegateError, match=f"{name} does not load"):
            load_network(tmp_path / name)
    with pytest.raises(PulsegateError, match=r"can run code.*torch\.onnx\.export"):
        pulsegate.run(tmp_path / "model.pt", VALUES)
