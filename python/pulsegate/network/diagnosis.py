"""The network's firmware against QKeras and against a float model, layer by layer."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pulsegate.errors import PulsegateError
from pulsegate.firmware.core import Core, Stream
from pulsegate.firmware.emulator import Emulator

from .lanes import fastest_clocks
from .loading import load_network
from .wiring import Network

Arrays = Mapping[str, np.ndarray]


class QKerasMismatchError(PulsegateError):
    """The firmware and QKeras disagree."""


def bare_core(network: Network) -> Core:
    """The network's kernels alone, to emulate, with a plain port for each input and output."""
    core = Core("network", emulation=True, item_samples=network.inputs[0].size)
    ports = [Stream(tensor.name, tensor.word) for tensor in network.inputs]
    network.attach(core, ports, fastest_clocks(network))
    return core


def emulate_layers(network: Network, codes: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
    """The codes on every stream of the network's C++, by the stream's name."""
    inputs = {tensor.name: array for tensor, array in zip(network.inputs, codes, strict=True)}
    return Emulator(bare_core(network)).run(inputs, taps=True).streams


def check_against_qkeras(model_file: Path, codes: Sequence[np.ndarray]) -> int:
    """Raise at the first layer whose C++ differs from QKeras. Returns the values compared."""
    from .keras_models import evaluate_layers, load_model

    network = load_network(model_file)
    expected = evaluate_layers(load_model(model_file), network.input_values(codes))
    return check_layers(network, emulate_layers(network, codes), expected)


def check_layers(network: Network, streams: Arrays, expected: Arrays) -> int:
    """As `check_against_qkeras`, given the C++'s streams and QKeras's values by layer."""
    compared = 0
    for layer, tensor in network.layer_outputs.items():
        if layer in expected:
            wanted = expected[layer].ravel() * 2.0**tensor.fraction
            got = streams[tensor.name]
            if got.size != wanted.size:
                raise QKerasMismatchError(
                    f"layer {layer} gave {got.size} values, not {wanted.size}"
                )
            if (wrong := np.flatnonzero(got != wanted)).size:
                item, place = divmod(int(wrong[0]), tensor.size)
                raise QKerasMismatchError(
                    f"the firmware differs from QKeras at item {item}, layer {layer}, value "
                    f"{place}: code {got[wrong[0]]}, not {wanted[wrong[0]]:g}"
                )
            compared += got.size
    return compared


def layer_errors(network: Network, streams: Arrays, floating: Arrays) -> list[dict[str, Any]]:
    """For each layer that computes: its format, the share of its codes at that format's ends, and
    its error against the float layer of the same name (None where there is none)."""
    rows: dict[str, dict[str, Any]] = {}
    for layer, tensor in network.layer_outputs.items():
        codes = streams[tensor.name]
        error = np.abs(tensor.values(codes) - floating[layer]) if layer in floating else None
        ends = [end for end in (tensor.low, tensor.high) if end]  # a ReLU is meant to stop at zero
        row = {
            "layer": layer,
            "format": tensor.format,
            "rms_error": None if error is None else float(np.sqrt(np.mean(error**2))),
            "max_error": None if error is None else float(error.max()),
            "saturated": float(np.isin(codes, ends).mean()),
        }
        rows.setdefault(tensor.name, row)  # a reshape shares its input's stream
    return list(rows.values())
