"""A network's firmware against its model: output by output, and layer by layer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pulsegate.firmware.emulator import Emulator

from .checking import MismatchError
from .inputs import input_codes
from .layer_graph import LayerGraph
from .loading import Model, ModelFile
from .standalone import bare_core
from .wiring import Network

Arrays = Mapping[str, np.ndarray]

MOST_RELATIVE_ERROR = 0.01  # of the outputs' RMS


@dataclass(frozen=True)
class Agreement:
    """The firmware's outputs against the model's own."""

    reference: str
    values: int
    differing: int
    rms_error: float
    max_error: float
    relative_error: float  # the worst output's RMS error over its RMS
    causes: list[str]

    @property
    def is_close(self) -> bool:
        return self.relative_error <= MOST_RELATIVE_ERROR

    def __str__(self) -> str:
        if not self.differing:
            return (
                f"The firmware equals {self.reference} bit for bit, in all {self.values:,} "
                "output values."
            )
        return (
            f"The firmware differs from {self.reference} in {self.differing:,} of {self.values:,} "
            f"output values. The RMS error is {self.rms_error:.2g}, or "
            f"{100 * self.relative_error:.2g}% of the outputs' RMS, and the greatest is "
            f"{self.max_error:.2g}. Cause: {'; '.join(self.causes)}."
        )


def emulate_layers(network: Network, codes: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
    """The codes on every stream of the network's C++, by the stream's name."""
    inputs = {tensor.name: array for tensor, array in zip(network.inputs, codes, strict=True)}
    return Emulator(bare_core(network)).run(inputs, taps=True).streams


def check_against_qkeras(model_file: Path, codes: Sequence[np.ndarray]) -> int:
    """`check_network` for a model that needs no data and no config."""
    model = ModelFile(model_file)
    return check_network(model, model.network(), codes)


def check_network(model: Model, network: Network, codes: Sequence[np.ndarray]) -> int:
    """Raise unless each layer that should be exact is. Returns the layer values compared.

    A network that is exact throughout must agree with the model in its own framework, too.
    """
    streams = emulate_layers(network, codes)
    compared, _ = check_layers(network, model.layer_graph(), streams, codes)
    found = agreement(model, network, streams, network.input_values(codes))
    if not (network.approximations or found.is_close):
        raise MismatchError(str(found))
    return compared


def check_layers(
    network: Network, graph: LayerGraph, streams: Arrays, codes: Sequence[np.ndarray]
) -> tuple[int, dict[str, float]]:
    """Give each layer of the model, in float64, the firmware's own input to it.

    Raises at the first that should be exact and is not. Returns the values that were compared so,
    and the greatest error that each other layer adds.
    """
    got = {name: t.values(streams[t.name]) for name, t in network.layer_outputs.items()}
    wanted = graph.evaluate(network.input_values(codes), got)
    compared, errors = 0, {}
    for layer, values in got.items():
        if values.shape != wanted[layer].shape:
            raise MismatchError(
                f"layer {layer} gave {values.size} values, not {wanted[layer].size}"
            )
        if layer in network.inexact_layers:
            errors[layer] = float(np.abs(values - wanted[layer]).max())
        elif (wrong := np.flatnonzero(values != wanted[layer])).size:
            item, place = divmod(int(wrong[0]), values[0].size)
            raise MismatchError(
                f"the firmware differs from the model at item {item}, layer {layer}, value "
                f"{place}: {values.flat[wrong[0]]:g}, not {wanted[layer].flat[wrong[0]]:g}"
            )
        else:
            compared += values.size
    return compared, errors


def agreement(
    model: Model, network: Network, streams: Arrays, inputs: Sequence[np.ndarray]
) -> Agreement:
    """`streams` are the firmware's for the real values `inputs`, which the model gets unrounded."""
    tied, original = model.check(network, inputs), model.original()
    reference, wanted = original.framework, original.outputs(inputs)
    pairs = list(zip(network.outputs, wanted, strict=True))
    errors = [t.values(streams[t.name]).ravel() - outputs.ravel() for t, outputs in pairs]
    every = np.concatenate(errors)
    relative = [_rms(e) / (_rms(outputs) or 1) for e, outputs in zip(errors, wanted, strict=True)]
    ties = {f"{reference}'s float32 noise takes values across a quantizer's ties": tied}
    causes = _causes(network, inputs, ties if tied else {}) or [
        f"the firmware's sums are exact, and {reference} rounds its own to float32"
    ]
    differing = int(np.count_nonzero(every))
    return Agreement(
        reference,
        every.size,
        differing,
        _rms(every),
        float(np.abs(every).max()),
        float(np.max(relative)),
        causes if differing else [],
    )


def layer_errors(network: Network, streams: Arrays, floating: Arrays) -> list[dict[str, Any]]:
    """For each layer that computes: its format, the share of its codes at that format's ends, and
    its error against the float layer of the same name (None where there is none)."""
    rows: dict[str, dict[str, Any]] = {}
    for layer, tensor in network.layer_outputs.items():
        codes = streams[tensor.name]
        error = np.abs(tensor.values(codes) - floating[layer]) if layer in floating else None
        row = {
            "layer": layer,
            "format": tensor.format,
            "rms_error": None if error is None else _rms(error),
            "max_error": None if error is None else float(error.max()),
            "saturated": float(tensor.saturated(codes).mean()),
        }
        rows.setdefault(tensor.name, row)  # a reshape shares its input's stream
    return list(rows.values())


def _causes(
    network: Network, inputs: Sequence[np.ndarray], more: dict[str, list[str]]
) -> list[str]:
    taken = network.input_values(input_codes(network, inputs))
    rounded = [
        f"input {name} is rounded to {tensor.format}"
        for name, tensor, given, got in zip(
            network.input_layers, network.inputs, inputs, taken, strict=True
        )
        if name in network.unquantized_inputs and (np.float32(given) != got).any()
    ]
    return rounded + [
        f"{cause} ({', '.join(layers[:3])}{f' and {len(layers) - 3} more' * (len(layers) > 3)})"
        for cause, layers in (more | network.approximations).items()
    ]


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(values, dtype=np.float64))))
