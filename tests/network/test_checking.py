"""Faults are planted in the readers, and the check must name their layers."""

import hls4ml
import numpy as np
import onnx
import pytest
from torch import nn

import pulsegate
from pulsegate import load_network
from pulsegate.network.backend import handlers, translation
from pulsegate.network.backend.readers import onnx_operators, onnx_quantizers
from pulsegate.network.checking import MismatchError
from pulsegate.network.keras_models import keras, qkeras
from pulsegate.network.layers.curves import Clip
from pulsegate.network.layers.quantizing import QuantizeEach
from support.onnx_topologies import Graph
from support.topologies import with_random_weights


def keras_model(*stack):
    stack = [keras.layers.Dense(2), *stack, keras.layers.Dense(3), qkeras.QActivation("ternary")]
    return with_random_weights(keras.Sequential([keras.Input((8, 2)), *stack]))


def test_wrong_padding_is_caught_in_every_command_and_call(tmp_path, monkeypatch):
    def swapped(*arguments, right=handlers.window_attributes):
        node = right(*arguments)
        return node | {"pad_left": node["pad_right"], "pad_right": node["pad_left"]}

    monkeypatch.setattr(handlers, "window_attributes", swapped)
    model = keras_model(keras.layers.Conv1D(2, 3, padding="causal", activation="relu", name="fir"))
    model.save(file := tmp_path / "model.keras")
    out = tmp_path / "out"
    calls = [
        lambda: load_network(model),
        lambda: load_network(file),
        lambda: hls4ml.converters.convert_from_keras_model(model, str(out), backend="Pulsegate"),
        lambda: pulsegate.run(file, np.ones((1, 8, 2))),
        *(lambda c=c: c(file, out=out) for c in (pulsegate.hls, pulsegate.sim, pulsegate.compare)),
    ]
    for call in calls:
        with pytest.raises(MismatchError, match=r"^layer fir differs from Keras"):
            call()


def test_one_weight_that_is_off_by_a_thousandth_is_caught_inside_a_nested_model(monkeypatch):
    def off(node, right=translation._OPERATIONS["Dense"]):
        operation = right(node)
        operation.weights.values[0, 0] += 1e-3 * (node.name == "inner_deep")
        return operation

    monkeypatch.setitem(translation._OPERATIONS, "Dense", off)
    stack = [keras.layers.Dense(4, name="deep"), keras.layers.Dense(2)]
    with pytest.raises(MismatchError, match=r"^layer inner_deep differs"):
        load_network(keras_model(keras.Sequential([keras.Input((8, 2)), *stack], name="inner")))


def test_ties_that_go_the_wrong_way_are_caught(tmp_path, monkeypatch):
    def upwards(rounding):
        return QuantizeEach(
            *np.array([[rounding.fraction], [rounding.low], [rounding.high]]), "RND"
        )

    monkeypatch.setattr(onnx_quantizers, "Quantize", upwards)
    g = Graph((4,))
    y = g.Relu(g.Quant("x", 0.25, 0.0, 6.0, signed=1, narrow=0))
    onnx.save(g.model(y), tmp_path / "model.onnx")
    with pytest.raises(MismatchError, match=r"^layer Quant_0 differs from QONNX"):
        load_network(tmp_path / "model.onnx")


def test_a_wrong_default_is_caught_by_pytorch(monkeypatch):
    without_alpha = lambda call: onnx_operators._curve(call, "elu", 0)  # noqa: E731
    monkeypatch.setitem(onnx_operators.READERS, "Elu", without_alpha)
    model = nn.Sequential(nn.Linear(3, 4), nn.ELU(), nn.Linear(4, 2))
    with pytest.raises(MismatchError, match=r"^layer _1 differs from PyTorch"):
        load_network(model, data=np.ones((1, 3)))


def test_a_fault_that_only_the_user_s_data_reach_is_caught_and_stays_caught(tmp_path, monkeypatch):
    monkeypatch.setitem(translation._OPERATIONS, "Activation", lambda _: Clip(0, 1e4))
    keras_model(keras.layers.Activation("relu", name="far")).save(file := tmp_path / "model.keras")
    for _ in range(2):
        with pytest.raises(MismatchError, match=r"^layer far differs"):
            pulsegate.run(file, np.random.default_rng(0).normal(0, 1e6, (3, 8, 2)))
