"""A core that is a network and its AXI-Stream ports, with no instrument around it."""

import math


from pulsegate.firmware.core import Core, Field, Kernel, Register, Stream, Word
from pulsegate.firmware.parts import part_resources
from pulsegate.firmware.target import Target

from .graph import Tensor
from .lanes import affordable_clocks
from .wiring import Network


def network_core(network: Network, top: str, target: Target, *, emulation: bool = False) -> Core:
    """It keeps up with the target's sample rate or, given none, is as fast as the part allows."""
    core = Core(top, target, "A QKeras model", emulation=emulation, best_effort=True)
    core.item_samples = network.inputs[0].size
    inputs = [_input_port(core, t, _numbered("samples", i)) for i, t in enumerate(network.inputs)]
    clocks = None
    if not target.sample_rate_hz:
        clocks = affordable_clocks(network, part_resources(target.part).get("dsp", math.inf))
    outputs = network.attach(core, inputs, clocks)
    for index, (tensor, stream) in enumerate(zip(network.outputs, outputs, strict=True)):
        _output_port(core, tensor, stream, _numbered("results", index))
    return core


def _numbered(name: str, index: int) -> str:
    return f"{name}{index + 1}" if index else name


def _port_word(tensor: Tensor) -> Word:
    """The widths that AXI DMA takes."""
    return Word(next(n for n in (16, 32, 64) if n >= tensor.word.bits), tensor.word.signed)


def _input_port(core: Core, tensor: Tensor, name: str) -> Stream:
    word = _port_word(tensor)
    port = Stream(name, Word(word.bits), framed=True, item_beats=tensor.size)
    codes = Stream(tensor.name, tensor.word)
    config = core.config(
        f"{name}_config",
        port_t=word,
        out_t=codes.word,
        BEATS=tensor.size,
        LOW=tensor.low,
        HIGH=tensor.high,
    )
    meanings = {
        "clipped": f"codes on `{name}` beyond {tensor.format}, modulo 2^32",
        "misframed": f"TLASTs on `{name}` that did not end an item, modulo 2^32",
    }
    counters = [Register(f"{name}_{key}", Word(32), text, False) for key, text in meanings.items()]
    core.add(
        Kernel(
            f"{name}_port",
            f"pg::input_port<{config}>",
            "plumbing/ports.hpp",
            [port],
            [codes],
            counters,
        )
    )
    return codes


def _output_port(core: Core, tensor: Tensor, codes: Stream, name: str) -> None:
    word = _port_word(tensor)
    meaning = f"the model's output, {tensor.format}, of shape {tensor.shape}"
    values = Field("values", meaning, tensor.size, signed=word.signed, scale=2.0**-tensor.fraction)
    port = Stream(name, Word(word.bits), framed=True, fields=[values], item_beats=tensor.size)
    config = core.config(f"{name}_config", in_t=codes.word, port_t=word, BEATS=tensor.size)
    core.add(
        Kernel(f"{name}_port", f"pg::output_port<{config}>", "plumbing/ports.hpp", [codes], [port])
    )
