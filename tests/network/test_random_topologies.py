"""QKeras = C++ = RTL on random models. TOPOLOGIES=100 runs that many in place of a few."""

import os

import pytest

from pulsegate.designs import Target
from pulsegate.firmware.depths import size_fifos
from pulsegate.flows.equivalence import assert_matches_emulator
from pulsegate.instruments.custom.inputs import first_codes
from pulsegate.network import load_network
from pulsegate.network.diagnosis import check_against_qkeras
from pulsegate.network.lanes import fastest_clocks
from pulsegate.network.standalone import network_core
from support.topologies import random_model


@pytest.mark.parametrize("seed", range(int(os.environ.get("TOPOLOGIES", 6))))
def test_qkeras_cpp_and_rtl_agree_under_stalls(tmp_path, seed):
    random_model(seed).save(file := tmp_path / "model.keras")
    network = load_network(file)
    [codes] = first_codes(network, [], items=5)
    assert check_against_qkeras(file, [codes]) > 0

    # Slower targets fold the layers onto fewer lanes.
    clocks = fastest_clocks(network) * (1.001, 2, 50)[seed % 3]
    core = network_core(network, "random", Target(sample_rate_hz=1e8 * codes[0].size / clocks))
    size_fifos(core)
    beats = codes.ravel() % (1 << core.inputs[0].word.bits)
    run = assert_matches_emulator(
        core, {"samples": beats}, idle=0.3, backpressure=0.5, seed=seed, optimise=False
    )
    assert len(run.outputs["results"].data) == 5 * network.outputs[0].size
