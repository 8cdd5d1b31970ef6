"""Keras = C++ = RTL on random models. TOPOLOGIES=100 runs that many in place of a few."""

import os

import numpy as np
import pytest

from pulsegate.firmware.depths import size_fifos
from pulsegate.firmware.target import Target
from pulsegate.flows.equivalence import assert_matches_emulator
from pulsegate.instruments.custom.inputs import first_codes
from pulsegate.network.diagnosis import agreement, check_layers, emulate_layers
from pulsegate.network.lanes import fastest_clocks
from pulsegate.network.loading import ModelFile
from pulsegate.network.standalone import network_core
from support.topologies import random_model


@pytest.mark.parametrize("seed", range(int(os.environ.get("TOPOLOGIES", 6))))
def test_keras_cpp_and_rtl_agree_under_stalls(tmp_path, seed):
    random_model(seed).save(tmp_path / "model.keras")
    model = ModelFile(tmp_path / "model.keras")
    network = model.network()
    [codes] = first_codes(network, [], items=5)
    streams = emulate_layers(network, [codes])
    compared, errors = check_layers(network, model.layer_graph(), streams, [codes])
    assert compared > 0
    for layer, error in errors.items():
        tensor = network.layer_outputs[layer]
        peak = np.abs(tensor.values(streams[tensor.name])).max()
        assert error <= max(2.0**-tensor.fraction, 1e-4 * max(peak, 1)), layer
    found = agreement(model, network, streams, network.input_values([codes]))
    assert found.relative_error < 2e-3, str(found)

    # Slower targets fold the layers onto fewer lanes.
    clocks = fastest_clocks(network) * (1.001, 2, 50)[seed % 3]
    core = network_core(network, "random", Target(sample_rate_hz=1e8 * codes[0].size / clocks))
    size_fifos(core)
    beats = codes.ravel() % (1 << core.inputs[0].word.bits)
    run = assert_matches_emulator(
        core, {"samples": beats}, idle=0.3, backpressure=0.5, seed=seed, optimise=False
    )
    assert len(run.outputs["results"].data) == 5 * network.outputs[0].size
