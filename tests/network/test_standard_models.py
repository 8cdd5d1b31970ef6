"""Models of the field. benchmarks/own_models.py takes them through `hls` and `sim` too."""

import pulsegate.network.keras_setup

# isort: split
import keras
import pytest
from keras import layers

import pulsegate
from pulsegate.firmware.target import Target
from pulsegate.flows.pace import measure_pace
from pulsegate.flows.stimulus import random_stimulus
from pulsegate.network import load_network
from pulsegate.network.lanes import fastest_clocks
from pulsegate.network.standalone import network_core
from standard_models import ARCHITECTURES, sample_inputs, standard_model
from support.topologies import with_random_weights


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[] if "jet" in n else pytest.mark.slow) for n in ARCHITECTURES]
)
def test_it_is_taken_unmodified_and_is_close_to_keras(tmp_path, name):
    model = standard_model(name)
    model.save(tmp_path / "model.keras")
    report = pulsegate.compare(
        tmp_path / "model.keras", sample_inputs(model, 8), out=tmp_path / "out"
    )
    assert report["passed"], report["verdict"]
    assert report["max_error"] < (0.02 if "autoencoder" in name else 1e-3)
    assert report["clipped_inputs"] == 0


def test_an_adc_never_waits_for_busy_padded_and_pointwise_convolutions():
    stack = [layers.DepthwiseConv2D(3, padding="same"), layers.Conv2D(40, 1, use_bias=False)]
    network = load_network(with_random_weights(keras.Sequential([keras.Input((4, 5, 40)), *stack])))
    clocks = 1.15 * fastest_clocks(network)
    core = network_core(network, "paced", Target(sample_rate_hz=1e8 * 800 / clocks))
    assert measure_pace(core, random_stimulus(core, 8)).adc_stalls == 0
