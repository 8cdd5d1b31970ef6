"""Models in .h5, .json and .onnx files."""

import pulsegate.network.keras_setup

# isort: split
import json

import h5py
import keras
import numpy as np
import pytest
import qkeras
from keras import layers
from onnx import TensorProto, helper, numpy_helper, save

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


def keras_2(*stack):
    """An architecture as Keras 2 wrote it."""
    first = ("InputLayer", {"name": "x", "batch_input_shape": [None, 6], "dtype": "float32"})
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
            {"name": layer.name, "activation": "linear", "use_bias": True}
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
            for weight in layer.weights:
                path = f"{layer.name}/{layer.name}/{weight.name}:0"
                whole[f"model_weights/{path}"] = bare[path] = weight.numpy()


@pytest.mark.parametrize("name", ["old.h5", "old.json", "new.h5", "new.json"])
def test_keras_files_of_both_versions_equal_keras(model, tmp_path, name):
    save_as_keras_2(model, tmp_path)
    model.save(tmp_path / "new.h5")
    model.save_weights(tmp_path / "new.weights.h5")
    (tmp_path / "new.json").write_text(model.to_json())
    _, *columns = pulsegate.run(tmp_path / name, VALUES)["columns"].values()
    np.testing.assert_array_equal(np.transpose(columns), model(VALUES))
    verdict = pulsegate.compare(tmp_path / name, VALUES, out=tmp_path / "report")["verdict"]
    assert ("as hls4ml reads it" in verdict) == name.startswith("old")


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


def test_code_in_a_file_and_options_that_would_be_dropped_are_refused_together(tmp_path):
    with h5py.File(tmp_path / "old.h5", "w") as file:
        file.attrs["model_config"] = keras_2(
            ("Lambda", {"name": "code", "function": "not even code"}),
            ("ReLU", {"name": "leak", "negative_slope": 0.1}),
            ("Conv1D", {"name": "wide", "dilation_rate": [2]}),
        )
    with pytest.raises(
        PulsegateError, match=r"(?s)code: Lambda.*leak: negative_slope.*wide: dilation"
    ):
        load_network(tmp_path / "old.h5")

    keras.Sequential([keras.Input((2,)), layers.Lambda(lambda x: x, name="code")]).save(
        tmp_path / "new.h5"
    )
    with pytest.raises(PulsegateError, match=r"^layer code: Lambda is not supported$"):
        load_network(tmp_path / "new.h5")


def test_options_that_the_reader_of_keras_2_drops_are_restored(tmp_path):
    def saved(*stack):
        with h5py.File(tmp_path / "old.h5", "w") as file:
            file.attrs["model_config"] = keras_2(*stack)
            for name in ("moving_mean", "moving_variance"):
                file[f"model_weights/rows/rows/{name}:0"] = np.ones(2, np.float32)
        return tmp_path / "old.h5"

    columns = pulsegate.run(saved(("ReLU", {"name": "one", "max_value": 1.0})), VALUES)["columns"]
    np.testing.assert_allclose(columns["results_0"], VALUES[:, 0].clip(0, 1), atol=1e-6)

    normalise = {"name": "rows", "axis": [1], "scale": False, "center": False, "epsilon": 1e-3}
    rows = (
        ("Reshape", {"name": "square", "target_shape": [2, 3]}),
        ("BatchNormalization", normalise),
    )
    with pytest.raises(PulsegateError, match="rows: batch normalisation along an axis other"):
        load_network(saved(*rows))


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


def save_qonnx(file, last="Relu"):
    """A quantized convolution and dense layer, channels first, as Brevitas exports them."""
    random, nodes, constants = np.random.default_rng(0), [], []

    def constant(values):
        constants.append(numpy_helper.from_array(np.float32(values), f"c{len(constants)}"))
        return constants[-1].name

    def node(kind, *inputs, **attributes):
        nodes.append(helper.make_node(kind, inputs, [f"t{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def quant(x, scale, bits, signed=1, mode="ROUND"):
        arguments = map(constant, (scale, 0, bits))
        options = {"signed": signed, "narrow": 0, "rounding_mode": mode}
        return node("Quant", x, *arguments, domain="qonnx.custom_op.general", **options)

    def weights(scale, *shape):
        return quant(constant(random.normal(0, 0.4, shape)), scale, 5)

    by_channel = np.reshape([1 / 8, 1 / 16, 1 / 32], (3, 1, 1, 1))
    geometry = {"kernel_shape": [2, 2], "strides": [1, 1], "pads": [0] * 4, "dilations": [1, 1]}
    x = node("Conv", quant("x", 1 / 32, 8), weights(by_channel, 3, 2, 2, 2), group=1, **geometry)
    x = node("Flatten", quant(node("Relu", x), 1 / 8, 5, signed=0, mode="FLOOR"))
    x = node(last, node("Add", node("MatMul", x, weights(1 / 8, 18, 4)), weights(1 / 16, 4)))
    ports = [("x", [1, 2, 3, 4]), (x, [1, 4])]
    source, result = (helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in ports)
    graph = helper.make_graph(nodes, "model", [source], [result], constants)
    opsets = [helper.make_opsetid("", 13), helper.make_opsetid("qonnx.custom_op.general", 1)]
    save(helper.make_model(graph, opset_imports=opsets, ir_version=8), file)
    return file


def test_a_qonnx_model_equals_its_own_executor(tmp_path):
    values = np.random.default_rng(1).normal(0, 1, (12, 2, 3, 4))
    report = pulsegate.compare(save_qonnx(tmp_path / "model.onnx"), values, out=tmp_path / "report")
    assert report["verdict"] == "The firmware equals QONNX bit for bit, in all 48 output values."
    with pytest.raises(PulsegateError, match="Sin is not supported"):
        load_network(save_qonnx(tmp_path / "sine.onnx", last="Sin"))
