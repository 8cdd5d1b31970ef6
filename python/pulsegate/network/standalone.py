"""A core that is a network alone, with no instrument around it."""

import math

from pulsegate.firmware.core import Core, Field, Stream
from pulsegate.firmware.framing import input_port, output_port
from pulsegate.firmware.parts import part_resources
from pulsegate.firmware.target import Target

from .graph import Tensor
from .lanes import affordable_clocks, fastest_clocks
from .wiring import Network


def network_core(network: Network, top: str, target: Target, *, emulation: bool = False) -> Core:
    """It keeps up with the target's sample rate or, given none, is as fast as the part allows."""
    core = Core(top, target, "A neural network", emulation=emulation, best_effort=True)
    core.item_samples = network.inputs[0].size
    inputs = [Stream(t.name, t.word, item_beats=t.size) for t in network.inputs]
    for index, (tensor, stream) in enumerate(zip(network.inputs, inputs, strict=True)):
        port = input_port(core, stream, _numbered("samples", index))
        core.notes.append(_input_note(port.name, tensor))
    clocks = None
    if not target.sample_rate_hz:
        clocks = affordable_clocks(network, part_resources(target.part).get("dsp", math.inf))
    outputs = network.attach(core, inputs, clocks)
    for index, (tensor, stream) in enumerate(zip(network.outputs, outputs, strict=True)):
        meaning = f"the model's output, {tensor.format}, of shape {tensor.shape}"
        stream.fields = [Field("values", meaning, tensor.size, scale=2.0**-tensor.fraction)]
        output_port(core, stream, _numbered("results", index))
    return core


def bare_core(network: Network) -> Core:
    """The network's kernels alone, to emulate, with a plain port for each input and output."""
    core = Core("network", emulation=True, item_samples=network.inputs[0].size)
    ports = [Stream(tensor.name, tensor.word) for tensor in network.inputs]
    network.attach(core, ports, fastest_clocks(network))
    return core


def _numbered(name: str, index: int) -> str:
    return f"{name}{index + 1}" if index else name


def _input_note(port: str, tensor: Tensor) -> str:
    rule = "to the odd one of two codes" if tensor.rounds_to_odd else "to the nearest, ties to even"
    return (
        f"`{port}` takes {tensor.format}, of shape {tensor.shape}. Multiply a value by "
        f"2^{tensor.fraction} and, unless that is whole, round it {rule}."
    )
