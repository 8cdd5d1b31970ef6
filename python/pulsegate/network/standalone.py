"""A core that is a network alone, with no instrument around it."""

import math
from collections.abc import Sequence

import numpy as np

from pulsegate.errors import PulsegateError
from pulsegate.firmware.beats import packed
from pulsegate.firmware.core import Core, Field, Stream
from pulsegate.firmware.emulator import Emulator
from pulsegate.firmware.framing import input_port, output_port
from pulsegate.firmware.packets import decode
from pulsegate.firmware.parts import part_resources
from pulsegate.firmware.target import Target

from .graph import Tensor
from .wiring import Network


def network_core(network: Network, top: str, target: Target, *, emulation: bool = False) -> Core:
    """It keeps up with the target's sample rate or, given none, is as fast as the part allows."""
    core = Core(top, target, "A neural network", emulation=emulation, best_effort=True)
    core.item_samples, wide = network.item_samples, network.parallel and not emulation
    inputs = []
    for index, tensor in enumerate(network.inputs):
        name, width = _numbered("samples", index), network.port_width(tensor) if wide else 1
        inputs.append(Stream(tensor.name, tensor.beat(width), item_beats=tensor.size // width))
        if width > 1:
            _make_wide_port(inputs[-1], name, tensor, width)
            inputs[-1].depth = 1
        else:
            input_port(core, inputs[-1], name)
        core.notes.append(_input_note(name, tensor))
    if network.channels:
        turns = f", with {network.channels} channels in turn" * (network.channels > 1)
        core.notes.append(f"The stream is endless{turns}. Only a reset clears the network's state.")
    slices = part_resources(target.part).get("dsp", math.inf)
    outputs = network.attach(core, inputs, slices=slices, wide=wide)
    for index, (tensor, stream) in enumerate(zip(network.outputs, outputs, strict=True)):
        meaning = f"the model's output, {tensor.format}, of shape {tensor.shape}"
        stream.fields = [Field("values", meaning, tensor.size, scale=2.0**-tensor.fraction)]
        if wide and (network.port_width(tensor) > 1 or not network.channels):
            _make_wide_port(stream, _numbered("results", index), tensor, network.port_width(tensor))
        else:
            output_port(core, stream, _numbered("results", index))
    return core


def bare_core(network: Network) -> Core:
    """The network's kernels alone, to emulate, with a plain port for each input and output."""
    core = Core("network", emulation=True, item_samples=network.item_samples)
    network.attach(core, [Stream(tensor.name, tensor.word) for tensor in network.inputs])
    return core


def port_beats(core: Core, codes: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
    """The codes of each input, as the ports of `network_core` take them."""
    ports = [core.stream(_numbered("samples", index)) for index in range(len(codes))]
    return {
        port.name: packed(port, array) if port.lanes > 1 else array.ravel() % (1 << port.word.bits)
        for port, array in zip(ports, codes, strict=True)
    }


def check_folding(network: Network, core: Core, codes: Sequence[np.ndarray]) -> None:
    """Raise unless the C++ of `network_core` gives what the network folded for a CPU does."""
    plain = network_core(network, core.top, core.target, emulation=True)
    wanted, got = (Emulator(c).run(port_beats(c, codes)).streams for c in (plain, core))
    for port in core.outputs:
        ours = decode(plain.stream(port.name), wanted[port.name])["values"]
        if not np.array_equal(decode(port, got[port.name])["values"], ours):
            raise PulsegateError(f"`{port.name}` differs between the core and `run`'s emulator")


def _make_wide_port(stream: Stream, name: str, tensor: Tensor, width: int) -> None:
    """Every pattern of bits is a code and every beat is whole, so it needs no kernel."""
    stream.name, stream.lanes, stream.payload = name, width, tensor.word
    stream.meaning = f"{width} codes side by side, the first in the low bits" * (width > 1)


def _numbered(name: str, index: int) -> str:
    return f"{name}{index + 1}" if index else name


def _input_note(port: str, tensor: Tensor) -> str:
    rule = "to the odd one of two codes" if tensor.rounds_to_odd else "to the nearest, ties to even"
    return (
        f"`{port}` takes {tensor.format}, of shape {tensor.shape}. Multiply a value by "
        f"2^{tensor.fraction} and, unless that is whole, round it {rule}."
    )
