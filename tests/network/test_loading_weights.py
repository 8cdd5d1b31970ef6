"""`BramFactor`: weights in RAM, a bank for each channel, and loading them into a running core."""

import numpy as np
import pytest

import pulsegate
from pulsegate import PulsegateError, Stream, Word
from pulsegate.firmware.depths import size_fifos
from pulsegate.flows.harness import Harness
from pulsegate.network.keras_models import keras, qkeras
from pulsegate.network.standalone import network_core

IN_RAM = {"Model": {"BramFactor": 0}}
INPUTS = np.random.default_rng(0).integers(-32, 32, (12, 6, 2))


def bits(width, integer=0):
    return qkeras.quantized_bits(width, integer, alpha=1)


def model(seed, outputs=7):
    x = inputs = keras.Input((6, 2))
    for layer in (
        qkeras.QActivation(bits(6), name="codes"),
        qkeras.QConv1D(5, 3, kernel_quantizer=bits(16), bias_quantizer=bits(5), name="conv"),
        qkeras.QActivation(qkeras.quantized_relu(5, 1), name="relu"),
        keras.layers.Reshape((4, 1, 5), name="image"),
        qkeras.QDepthwiseConv2D(
            (2, 1), depthwise_quantizer=bits(3), bias_quantizer=bits(4), name="depthwise"
        ),
        keras.layers.Flatten(name="flat"),
        qkeras.QDense(outputs, kernel_quantizer=bits(4), use_bias=False, name="dense"),
    ):
        x = layer(x)
    made, rng = keras.Model(inputs, x), np.random.default_rng(seed)
    scale = 1 / (1 + seed % 2 * 3)  # so that formats taken from the values would differ
    made.set_weights([np.rint(rng.uniform(-64, 64, w.shape) * scale) / 64 for w in made.weights])
    return made


@pytest.fixture(scope="module")
def trained():
    """Two trainings of one model: the network, and the codes that Keras gives for INPUTS."""
    networks = [(pulsegate.load_network(m := model(seed), hls_config=IN_RAM), m) for seed in (0, 1)]
    return [(n, np.array(m(INPUTS / 32)) * 2 ** n.outputs[0].fraction) for n, m in networks]


def banked_core(network, clocks):
    core, channels = pulsegate.Core("banked", item_samples=12), Stream("channels", Word(8))
    core.best_effort = True
    samples = Stream("samples", network.inputs[0].word)
    [results] = network.attach(core, [samples], clocks, channels=channels, banks=3)
    pulsegate.output_port(core, results)
    size_fifos(core)
    return core


def test_a_retrained_model_keeps_its_design_id_and_another_model_does_not(trained):
    wider = pulsegate.load_network(model(0, 8), hls_config=IN_RAM)
    first, second, other = (
        network_core(network, "top", pulsegate.Target())
        for network in (trained[0][0], trained[1][0], wider)
    )
    assert first.design_id == second.design_id != other.design_id
    assert first.host_files["weights.npy"] != second.host_files["weights.npy"]


@pytest.mark.parametrize("clocks", [55, 130])  # several words a step, and parts of one
def test_each_channel_has_its_own_weights_in_the_rtl(trained, clocks):
    (first, old), (second, new) = trained
    core, channels = banked_core(first, clocks), np.arange(12) % 4
    with Harness(core) as rtl:

        def results():
            rtl.send("channels", channels)
            rtl.send("samples", INPUTS.ravel() % 64)
            rtl.wait_for("results", old.size)
            return rtl.driver.decode("results", rtl.receive("results").data)["values"]

        assert np.array_equal(results(), old)
        rtl.driver.load_weights(second.load(), channel=1)
        assert np.array_equal(results(), np.where(channels[:, None] == 1, new, old))
        assert rtl.driver.get("channels_unknown") == 6
        for faulty, channel in ((second.load()[1:], 0), (second.load() ^ 1, 0), (second.load(), 3)):
            with pytest.raises(ValueError, match="refused"):
                rtl.driver.load_weights(faulty, channel)
        assert np.array_equal(results(), np.where(channels[:, None] == 1, new, old))
        rtl.driver.load_weights(second.load())
        assert np.array_equal(results(), new)


@pytest.mark.slow
def test_the_rtl_keeps_the_pace_of_a_core_with_roms(trained):
    network, wanted = trained[0]
    codes, intervals = np.tile(INPUTS.ravel() % 2**16, 20), []
    for own in (network, pulsegate.load_network(model(0))):
        size_fifos(core := network_core(own, "top", pulsegate.Target()))
        results = pulsegate.assert_matches_emulator(core, {"samples": codes}).outputs["results"]
        assert np.array_equal(results.data[: wanted.size].astype(np.int16), wanted.ravel())
        intervals.append(np.diff(results.clocks[6::7])[-50:].mean())
    assert intervals[0] <= intervals[1]


def test_the_command_writes_a_load_for_a_float_model_with_a_precision(tmp_path):
    summaries = []
    for seed in (1, 2):
        keras.utils.set_random_seed(seed)
        layers = [keras.layers.Dense(3, "relu", name="a"), keras.layers.Dense(2, name="b")]
        keras.Sequential([keras.Input((4,), name="x"), *layers]).save(tmp_path / f"{seed}.keras")
        keys = "{Model: {BramFactor: 6, Precision: 'ap_fixed<16,6>'}}"
        design = tmp_path / f"{seed}.yaml"
        design.write_text(f"instrument: model\nmodel: {seed}.keras\nhls_config: {keys}")
        summaries.append(pulsegate.weights(design, out=tmp_path / "weights.npy"))
    assert np.load(tmp_path / "weights.npy").shape == (4 * (4 + 3 + 1),)  # only `a` has over 6
    assert summaries[0] != summaries[1]  # since `b` is in ROM
    with pytest.raises(PulsegateError, match="part of its core"):
        pulsegate.weights("tes-paper", out=tmp_path / "weights.npy")


@pytest.mark.parametrize(
    "quantizer", ["quantized_bits(6)", "quantized_po2(4)", "ternary(alpha=1)", "binary(alpha=1)"]
)
def test_other_quantizers_lose_nothing_in_ram(quantizer):
    keras.utils.set_random_seed(0)
    dense = qkeras.QDense(5, kernel_quantizer=quantizer, bias_quantizer=bits(4))
    made = keras.Sequential([keras.Input((12,)), qkeras.QActivation(bits(6)), dense])
    network = pulsegate.load_network(made, hls_config=IN_RAM)
    assert network.loads_weights and not network.approximations
