"""A user's model as one stage of the user's own core."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .errors import PulsegateError
from .firmware.core import UNSTATED, Core, Field, Kernel, Stream, Word, counter
from .network import Network, Tensor, load_network

if TYPE_CHECKING:
    import keras


def add_network(
    core: Core,
    model: "str | Path | keras.Model | Network",
    inputs: Sequence[Stream],
    *,
    name: str = "net",
    clocks: float | None = None,
    channels: Stream | None = None,
    banks: int = 1,
    **options: Any,
) -> list[Stream]:
    """Add a model's layers to a core, as kernels.

    A beat is one integer code, channels innermost, and one code is one step of the model's input
    quantizer. A stream that can exceed the quantizer's range is limited to it, and the counter
    NAME_clipped counts those codes (NAME_clipped2 for a second input, and so on).

    Parameters
    ----------
    core : Core
        If it states no `item_samples`, it takes the size of the model's first input.
    model : keras.Model, path or Network
        The model, its file, or what `load_network` made of it.
    inputs : list of Stream
        One for each of the model's inputs. One that has no word yet takes that of the input.
    name : str, default "net"
        Put before the names of its streams and kernels. Each network of a core needs its own.
    clocks : float, optional
        The most clocks for an item. By default, those that the core's sample rate leaves; with no
        sample rate, the fewest for half of the DSP slices that are still free.
    channels : Stream, optional
        With ``BramFactor`` in `hls_config`: a beat for each item, with the number of its bank.
    banks : int, default 1
        How many sets of weights the core then holds.
    **options
        For `load_network`, such as `data`: sample inputs, which set the formats that no quantizer
        does. The datasheet states each input's format.

    Returns
    -------
    list of Stream
        One for each output. Its field `values` has the scale of one code.

    Examples
    --------
    >>> [restored] = pulsegate.add_network(core, autoencoder, [pulses])
    >>> pulsegate.output_port(core, restored)
    """
    if isinstance(inputs, Stream):
        raise PulsegateError(f"inputs is a list of streams: write [{inputs.name}]")
    options.setdefault("part", core.target.part)
    network = model if isinstance(model, Network) else load_network(model, **options)
    if len(inputs) != len(network.inputs):
        raise PulsegateError(f"the model has {len(network.inputs)} inputs, not {len(inputs)}")
    if any(stream.name == f"{name}_{network.stages[0].output.name}" for stream in core.streams):
        raise PulsegateError(f"{core.top} has a network named {name}: give this one another name")
    if core.item_samples == 1:
        core.item_samples = network.inputs[0].size
    fitted = [
        _fitted(core, stream, tensor, name, str(index + 1) if index else "")
        for index, (stream, tensor) in enumerate(zip(inputs, network.inputs, strict=True))
    ]
    outputs = network.attach(
        core, fitted, clocks, prefix=f"{name}_", channels=channels, banks=banks
    )
    for stream, tensor in zip(outputs, network.outputs, strict=True):
        meaning = f"the model's output, {tensor.format}, of shape {tensor.shape}"
        scale, signed = 2.0**-tensor.fraction, tensor.word.signed
        stream.fields = [Field("values", meaning, tensor.size, signed=signed, scale=scale)]
    return outputs


def _fitted(core: Core, stream: Stream, tensor: Tensor, name: str, number: str) -> Stream:
    """The layers' sums are only as wide as codes within the tensor's range need."""
    if stream.word == UNSTATED:
        stream.word = tensor.word
    stream.item_beats = tensor.size
    core.notes.append(
        f"The network `{name}` reads `{stream.name}` as {tensor.format}: one code is "
        f"2^{-tensor.fraction}."
    )
    if (stream.word.low, stream.word.high) == (tensor.low, tensor.high):
        return stream
    codes = Stream(f"{name}_limited{number}", tensor.word)
    config = core.config(
        f"{codes.name}_config", in_t=stream.word, out_t=codes.word, LOW=tensor.low, HIGH=tensor.high
    )
    meaning = f"codes of `{stream.name}` beyond the model's {tensor.format}, modulo 2^32"
    clipped = counter(f"{name}_clipped{number}", meaning, word=Word(32))
    cpp_type, header = f"pg::limit<{config}>", "plumbing/limit.hpp"
    core.add(Kernel(f"{name}_limit{number}", cpp_type, header, [stream], [codes], [clipped]))
    return codes
