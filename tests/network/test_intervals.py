"""Networks at intervals that a value a clock cannot reach: written out, or folded on wide beats."""

import os

import hls4ml
import keras
import numpy as np
import pytest
from qkeras import QActivation, QConv1D, QDense, quantized_bits, quantized_relu

import pulsegate
from pulsegate import PulsegateError, Target, load_network
from pulsegate.firmware.host.files import driver_class
from pulsegate.flows.equivalence import assert_matches_emulator
from pulsegate.network.inputs import input_codes, random_values
from pulsegate.network.lanes import fastest_clocks
from pulsegate.network.standalone import check_folding, network_core, port_beats
from pulsegate.network.unrolled.adders import signed_digits
from support.c_simulation import run_test_bench
from support.topologies import random_model

WEIGHTS = {"kernel_quantizer": quantized_bits(6, 0, alpha=1), "bias_quantizer": quantized_bits(6)}
LARGE = {"part": "xcvu11p-flga2577-2-e"}


def model_of(shape, *layers):
    keras.utils.set_random_seed(1)
    model = keras.Sequential([keras.Input(shape), QActivation(quantized_bits(8, 1)), *layers])
    random = np.random.default_rng(1)
    model.set_weights([random.normal(0, 0.3, w.shape) for w in model.get_weights()])
    return model


def perceptron():
    return model_of(
        (12,), QDense(8, activation=quantized_relu(5, 1), **WEIGHTS), QDense(4, **WEIGHTS)
    )


def in_rtl(model, network, core, items, **stalls):
    """Keras's outputs must be the RTL's. Returns the clocks between items."""
    codes = input_codes(network, random_values(network.inputs, items))
    run = assert_matches_emulator(core, port_beats(core, codes), optimise=False, **stalls)
    beats = run.outputs["results"]
    got = driver_class(core).decode("results", beats.data, physical=True)["values"]
    assert np.array_equal(got.ravel(), np.ravel(model(network.input_values(codes)[0])))
    return np.diff(beats.clocks.reshape(items, -1)[2:, -1]).mean()


@pytest.mark.parametrize(("reuse", "multipliers"), [(1, 0), (4, (96 + 32) // 4)])
def test_io_parallel_takes_an_item_every_reuse_factor_clocks(reuse, multipliers):
    model = perceptron()
    network = load_network(
        model, hls_config={"IOType": "io_parallel", "Model": {"ReuseFactor": reuse}}
    )
    core = network_core(network, "parallel", Target())
    assert [port.word.bits for port in core.inputs] == [12 * 8]
    assert sum(kernel.multipliers for kernel in core.kernels) == multipliers
    assert in_rtl(model, network, core, 60) == reuse
    in_rtl(model, network, core, 60, idle=0.3, backpressure=0.5)


def test_convolutions_keep_up_with_a_sample_a_clock():
    relu = {"activation": quantized_relu(6, 1), **WEIGHTS}
    model = model_of(
        (24, 1),
        QConv1D(3, 3, padding="same", dilation_rate=2, **relu),
        QConv1D(2, 2, **relu),
        keras.layers.MaxPooling1D(2),
        QConv1D(1, 3, strides=2, **WEIGHTS),
    )
    network = load_network(model)
    core = network_core(network, "convolving", Target(sample_rate_hz=1e8))
    assert in_rtl(model, network, core, 9) == pytest.approx(24, abs=0.5)
    in_rtl(model, network, core, 9, idle=0.6, backpressure=0.3)


@pytest.mark.parametrize("seed", range(int(os.environ.get("TOPOLOGIES", 1))))
def test_random_models_give_the_same_at_any_interval(seed):
    network = load_network(random_model(seed), hls_config={"IOType": "io_parallel"})
    clocks, core = max(fastest_clocks(network) // (3, 8, 20)[seed % 3], 1), None
    while core is None:
        rate = 0.999e8 * network.item_samples / clocks
        try:
            core = network_core(network, "random", Target(sample_rate_hz=rate, **LARGE))
        except PulsegateError as error:
            assert "bits, of at most" in str(error)
            clocks *= 2
    codes = input_codes(network, random_values(network.inputs, 5))
    check_folding(network, core, codes)
    assert_matches_emulator(
        core, port_beats(core, codes), idle=0.3, backpressure=0.5, optimise=False
    )


def test_hls4ml_writes_a_parallel_project_that_passes_with_amds_types(tmp_path):
    model = perceptron()
    config = hls4ml.utils.config_from_keras_model(model, backend="Pulsegate")
    graph = hls4ml.converters.convert_from_keras_model(
        model,
        hls_config=config,
        backend="Pulsegate",
        io_type="io_parallel",
        output_dir=str(tmp_path),
    )
    graph.write()
    assert "pg::node" in (tmp_path / "firmware" / "parameters.h").read_text()
    run_test_bench(tmp_path)


def test_what_cannot_be_parallel_is_refused_with_its_cause():
    model = model_of((600,), QDense(2, name="long", **WEIGHTS))
    with pytest.raises(PulsegateError, match="4,800 bits"):
        network_core(load_network(model, hls_config={"IOType": "io_parallel"}), "lengthy", Target())
    with pytest.raises(PulsegateError, match="IOType is io_stream or io_parallel"):
        load_network(model, hls_config={"IOType": "io_serial"})
    reused = {"IOType": "io_parallel", "Model": {"ReuseFactor": 8}}
    network = pulsegate.load_network(perceptron(), hls_config=reused)
    with pytest.raises(PulsegateError, match="its ReuseFactor gives it 8"):
        network_core(network, "hurried", Target(sample_rate_hz=6e8))


def test_signed_digits():
    assert signed_digits(np.array([0, 1, -7, 21, 43, 255])).tolist() == [0, 1, 2, 3, 4, 2]
