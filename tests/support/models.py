"""Holding a model's firmware against its framework, and the packages that are installed apart."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from pulsegate.network.diagnosis import check_layers, emulate_layers
from pulsegate.network.inputs import input_codes

# `make test` puts them here. Each has a `qkeras` of its own, which must not replace ours.
HGQ2, KERAS_2 = (Path(sys.prefix, name) for name in ("hgq2", "keras2"))


def firmware_outputs(model, *inputs):
    """From the C++, each layer of which must be as close to the model's as its formats allow."""
    network = model.network(list(inputs))
    codes = input_codes(network, inputs)
    streams = emulate_layers(network, codes)
    _, errors = check_layers(network, model.layer_graph(), streams, codes)
    for layer, error in errors.items():
        tensor = network.layer_outputs[layer]
        peak = np.abs(tensor.values(streams[tensor.name])).max()
        assert error <= max(2.0**-tensor.fraction, 1e-4 * max(peak, 1)), layer
    return [tensor.values(streams[tensor.name]) for tensor in network.outputs]


def relative_error(got, wanted):
    """The worst output's RMS error over its RMS."""
    return max(
        np.linalg.norm(ours.ravel() - theirs.ravel()) / (np.linalg.norm(theirs) or 1)
        for ours, theirs in zip(got, wanted, strict=True)
    )


def save_keras_2_models(folder, seeds):
    """For each seed a model's file, and SEED.npz with its `name`, `inputs` and `outputs`."""
    paths = os.pathsep.join(map(str, [KERAS_2, Path(__file__).parents[1]]))
    environment = os.environ | {"PYTHONPATH": paths, "TF_USE_LEGACY_KERAS": "1"}
    command = [sys.executable, "-m", "support.keras_2_topologies", folder, *map(str, seeds)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
