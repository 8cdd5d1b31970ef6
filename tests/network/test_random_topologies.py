"""Each framework = C++ on random models. TOPOLOGIES=100 runs that many in place of a few."""

import os

import numpy as np
import onnx
import pytest

from pulsegate.firmware.depths import size_fifos
from pulsegate.firmware.target import Target
from pulsegate.flows.equivalence import assert_matches_emulator
from pulsegate.instruments.custom.inputs import first_codes
from pulsegate.network.diagnosis import MOST_RELATIVE_ERROR, agreement, check_layers, emulate_layers
from pulsegate.network.lanes import fastest_clocks
from pulsegate.network.loading import ModelFile, open_model
from pulsegate.network.standalone import network_core
from support.models import firmware_outputs, relative_error, save_keras_2_models
from support.onnx_topologies import random_onnx_model
from support.topologies import random_model

SEEDS = [
    pytest.param(seed, marks=pytest.mark.slow if seed >= 2 else ())
    for seed in range(int(os.environ.get("TOPOLOGIES", 8)))
]


@pytest.mark.parametrize("seed", SEEDS)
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


@pytest.fixture(scope="module")
def keras_2_models(tmp_path_factory, request):
    """Those of the chosen tests, from one process, since Keras 2 takes long to import."""
    tests = [test for test in request.session.items if "keras_2_models" in test.fixturenames]
    seeds = [test.callspec.params["seed"] for test in tests]
    save_keras_2_models(folder := tmp_path_factory.mktemp("keras 2"), seeds)
    return folder


@pytest.mark.parametrize("seed", SEEDS)
def test_keras_2_and_cpp_agree(keras_2_models, seed):
    saved = np.load(keras_2_models / f"{seed}.npz")
    got = firmware_outputs(ModelFile(keras_2_models / str(saved["name"])), saved["inputs"])
    assert relative_error(got, [saved["outputs"]]) < MOST_RELATIVE_ERROR


@pytest.mark.parametrize("seed", SEEDS)
def test_onnx_and_cpp_agree(tmp_path, seed):
    onnx.save(random_onnx_model(seed), tmp_path / "model.onnx")
    model = ModelFile(tmp_path / "model.onnx")
    inputs = np.random.default_rng(seed).normal(0, 1, (32, *model.network().inputs[0].shape))
    got = firmware_outputs(model, inputs := inputs.astype(np.float32))
    assert relative_error(got, model.original().outputs([inputs])) < MOST_RELATIVE_ERROR


@pytest.mark.parametrize("seed", SEEDS)
def test_pytorch_and_cpp_agree(seed):
    from support.pytorch_topologies import random_pytorch_model

    model, inputs = random_pytorch_model(seed)
    got = firmware_outputs(open_model(model, data=inputs), inputs)
    assert model.training
    wanted = model.eval()(next(model.parameters()).new_tensor(inputs)).detach().numpy()
    assert relative_error(got, [wanted]) < MOST_RELATIVE_ERROR
