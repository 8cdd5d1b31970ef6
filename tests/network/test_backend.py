"""hls4ml's own calls, with backend="Pulsegate"."""

import pulsegate.network.keras_setup  # noqa: F401

# isort: split
import hls4ml
import keras
import numpy as np
import pytest
import qkeras
from hls4ml.converters import convert_from_keras_model
from hls4ml.model import ModelGraph
from hls4ml.utils.config import config_from_keras_model, create_config
from keras import layers
from quantizers import get_fixed_quantizer_np

from pulsegate import PulsegateError
from pulsegate.firmware.target import Target
from pulsegate.flows.equivalence import assert_matches_emulator
from pulsegate.network.standalone import network_core
from support.c_simulation import run_test_bench
from support.topologies import with_random_weights

VALUES = np.random.default_rng(0).normal(0, 1, (50, 8)).astype(np.float32)


@pytest.fixture(scope="module")
def floating():
    stack = [layers.Dense(6, name="hidden"), layers.ReLU(name="relu"), layers.Dense(3, name="last")]
    return with_random_weights(keras.Sequential([keras.Input((8,), name="x"), *stack]))


@pytest.fixture(scope="module")
def quantized():
    weights = {"kernel_quantizer": "quantized_bits(6)", "bias_quantizer": "quantized_po2(4)"}
    stack = [
        qkeras.QActivation("quantized_bits(8,2)", name="first"),
        qkeras.QDense(
            6, name="hidden", activation="quantized_bits(6,2,keep_negative=False)", **weights
        ),
        qkeras.QDense(3, name="last", kernel_quantizer="binary(alpha=1)", use_bias=False),
    ]
    return with_random_weights(keras.Sequential([keras.Input((8,)), *stack]))


def converted(model, folder, config=None, **options):
    return convert_from_keras_model(
        model, str(folder), backend="Pulsegate", hls_config=config, **options
    )


def test_the_usual_calls_work(quantized, tmp_path):
    config = config_from_keras_model(quantized, granularity="name", backend="Pulsegate")
    config["LayerName"]["hidden_quantized_bits"]["Trace"] = True
    graph = converted(quantized, tmp_path, config)
    graph.write()
    graph.compile()
    np.testing.assert_array_equal(graph.predict(VALUES), quantized(VALUES))
    assert graph.predict(VALUES[0]).shape == (3,)
    outputs, traced = graph.trace(VALUES)
    np.testing.assert_array_equal(outputs, quantized(VALUES))
    assert list(traced) == ["hidden_quantized_bits"]
    hidden = keras.Model(quantized.inputs[0], quantized.get_layer("hidden").output)
    np.testing.assert_array_equal(traced["hidden_quantized_bits"], hidden(VALUES))

    assert str(graph.get_input_variables()[0].type.precision).startswith("fixed<8,3")
    assert "results: 12 beats are right" in run_test_bench(tmp_path)


@pytest.mark.slow
def test_build_gives_what_hls_does(quantized, tmp_path):
    graph = converted(quantized, tmp_path)
    assert graph.build(csim=False, flow="open")["resources"]["lut"] > 0
    assert (tmp_path / "ip" / "report.json").is_file()


@pytest.mark.parametrize("granularity", ["model", "name"])
def test_the_default_precision_rounds_weights_and_results(floating, tmp_path, granularity):
    config = config_from_keras_model(floating, granularity, "Pulsegate", "ap_fixed<8,2>")
    fixed = lambda x: np.rint(x * 64.0).clip(-128, 127) / 64  # noqa: E731
    first, first_bias, second, second_bias = map(fixed, floating.get_weights())
    hidden = fixed((fixed(VALUES) @ first + first_bias).clip(0))
    wanted = fixed(hidden @ second + second_bias)
    assert wanted.max() == 127 / 64
    np.testing.assert_array_equal(converted(floating, tmp_path, config).predict(VALUES), wanted)


@pytest.mark.parametrize("granularity", ["model", "type"])
def test_a_config_that_hls4ml_wrote_leaves_a_quantized_model_exact(
    quantized, tmp_path, granularity
):
    config = config_from_keras_model(quantized, granularity, "Pulsegate")
    np.testing.assert_array_equal(
        converted(quantized, tmp_path, config).predict(VALUES), quantized(VALUES)
    )


def test_a_layer_has_its_own_precisions_and_the_rest_come_from_data(floating, tmp_path):
    np.save(tmp_path / "x.npy", VALUES * 100)
    last = {"Precision": {"weight": "ap_fixed<4,2>", "result": "ap_fixed<12,11,AP_RND,AP_SAT>"}}
    config = {"Model": {"Precision": "auto"}, "LayerName": {"last": last}}
    graph = converted(floating, tmp_path, config, input_data_tb=str(tmp_path / "x.npy"))
    got, traced = graph.trace(VALUES * 100)
    first, first_bias, second, second_bias = floating.get_weights()
    np.testing.assert_allclose(traced["hidden"], VALUES * 100 @ first + first_bias, atol=0.01)
    sums = traced["relu"] @ (np.rint(second * 4) / 4) + second_bias
    np.testing.assert_array_equal(got, np.floor(sums * 2 + 0.5) / 2)


@pytest.mark.parametrize(
    ("model_keys", "hidden_keys", "multipliers"),
    [
        ({"Strategy": "Latency"}, {}, [6, 3]),
        ({"Strategy": "Latency"}, {"ReuseFactor": 24}, [2, 3]),
        ({"Strategy": "Resource"}, {"ReuseFactor": 24}, [2, 1]),
        ({"Strategy": "Latency", "ReuseFactor": 16}, {}, [3, 2]),
    ],
)
def test_reuse_factors_set_the_multipliers(
    floating, tmp_path, model_keys, hidden_keys, multipliers
):
    graph = converted(
        floating, tmp_path, {"Model": model_keys, "LayerName": {"hidden": hidden_keys}}
    )
    core = network_core(graph.project.network, "top", Target())
    assert [k.multipliers for k in core.kernels if k.multipliers] == multipliers


def test_every_key_that_is_not_honoured_is_refused_by_name(quantized, tmp_path):
    config = config_from_keras_model(quantized, granularity="name", backend="Pulsegate")
    config["Model"]["PipelineStyle"] = "dataflow"
    config["LayerName"]["hidden"] |= {"ParallelizationFactor": 0, "ReuseFactor": 0}
    config["LayerName"]["hidden"]["Precision"] |= {"accum": "fixed<8,2>", "weight": "fixed<3,1>"}
    config["LayerName"]["first"]["Precision"] = "ap_fixed<8,2,AP_RND_INF>"
    config["LayerName"]["hiden"] = {}
    with pytest.raises(PulsegateError) as refusal:
        converted(quantized, tmp_path, config | {"SkipOptimizers": []})
    keys = [line.split()[1].rstrip(":") for line in str(refusal.value).splitlines()[2:]]
    assert "SkipOptimizers" in str(refusal.value)
    assert sorted(key.removeprefix("LayerName.") for key in keys) == [
        *("Model.PipelineStyle", "first.Precision.default", "hidden.ParallelizationFactor"),
        *("hidden.Precision.accum", "hidden.Precision.weight", "hidden.ReuseFactor", "hiden"),
    ]
    with pytest.raises(PulsegateError, match="does not take board"):
        converted(quantized, tmp_path, board="pynq-z2")
    with pytest.raises(PulsegateError, match="build does not take bitfile"):
        converted(quantized, tmp_path).build(bitfile=True)


def test_other_backends_keep_the_precisions_of_qkeras_layers(quantized):
    by_name = hls4ml.utils.config_from_keras_model(quantized, "name", "Vitis")["LayerName"]
    assert by_name["first"]["Precision"]["result"] == "fixed<8,3,RND_CONV,SAT,0>"
    assert by_name["hidden"]["Precision"]["weight"] == "fixed<6,1,TRN,WRAP,0>"


def test_the_quantizers_of_hgq2_equal_its_own_arithmetic_in_cpp_and_rtl():
    """The nodes are those that hls4ml's HGQ2 handlers make. `quantizers` is what HGQ2 runs."""
    random = np.random.default_rng(0)
    modes = [("RND", "WRAP"), ("RND_CONV", "SAT"), ("TRN", "SAT_SYM"), ("RND_MIN_INF", "WRAP")]
    nodes, wanted = [{"class_name": "InputLayer", "name": "x", "input_shape": [12]}], []
    values = np.append(
        random.uniform(-7, 7, (99, 12)), random.integers(-200, 200, (99, 12)) / 32, 0
    )
    for index, (rounding, overflow) in enumerate(modes):
        signed, integer, fraction = (
            random.integers(*r, (1, 12)) for r in ((0, 2), (-1, 4), (-1, 5))
        )
        bits = (signed + integer + fraction).clip(0)
        nodes += [
            {"class_name": "FixedPointQuantizer", "name": f"q{index}", "inputs": ["x"]}
            | {"mask_kbi": (signed, bits, (signed + integer) * (bits > 0)), "fusible": None}
            | {"RND": rounding, "SAT": overflow, "overrides": {}}
        ]
        rounded = get_fixed_quantizer_np(rounding, overflow)(values, signed, integer, fraction)
        wanted += [np.where(bits > 0, rounded, 0)]
    config = create_config(backend="Pulsegate")
    config["HLSConfig"] = {"Model": {"Precision": "auto", "ReuseFactor": 1}}
    graph = ModelGraph.from_layer_list(config, nodes, ["x"], [node["name"] for node in nodes[1:]])
    np.testing.assert_array_equal(graph.predict(values), wanted)

    network = graph.project.network
    beats = network.inputs[0].codes(values[::10]).ravel() % 2**16
    core = network_core(network, "hgq", Target())
    assert_matches_emulator(core, {"samples": beats}, idle=0.2, backpressure=0.2, optimise=False)
