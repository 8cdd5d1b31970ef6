"""A user's model as one stage of the user's own core."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .errors import PulsegateError
from .firmware.beats import as_beats
from .firmware.core import UNSTATED, Core, Field, Kernel, Stream, Word, counter
from .firmware.emulator import Emulator
from .firmware.triggering import event_clocks
from .flows.stimulus import as_codes
from .network import Network, Tensor, load_network
from .network.checking import MismatchError
from .network.diagnosis import Agreement, agreement
from .network.inputs import random_values
from .network.loading import open_model

if TYPE_CHECKING:
    import keras

_GAIN_BITS = 24  # as many as float32 has, and one DSP slice takes
_MOST_PRODUCT_BITS = 61
_WIDEST_UNSEEN_BITS = 23  # a float input's format holds so many, with its headroom
_NORMALISED = 64  # a float input whose format ends here is not in ADC codes
_STAND_IN_ITEMS = 64


@dataclass(frozen=True)
class _Attached:
    model: Any
    data: Any
    network: Network
    inputs: Sequence[Stream]
    outputs: Sequence[Stream]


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

    A beat is one integer code, channels innermost, and the model is given code x `stream.scale`.
    A stream that states no scale gets one: a step of the input's format or, for a float input, 1.
    Values beyond the input's range are limited to it, and the counter NAME_clipped counts them
    (NAME_clipped2 for a second input, and so on).

    Parameters
    ----------
    core : Core
        If it states no `item_samples`, it takes the size of the model's first input, unless a
        derandomiser feeds that.
    model : keras.Model, path or Network
        The model, its file, or what `load_network` made of it.
    inputs : list of Stream
        One for each of the model's inputs. One that has no word yet takes the narrowest for the
        input's range.
    name : str, default "net"
        Put before the names of its streams and kernels. Each network of a core needs its own.
    clocks : float, optional
        The most clocks for an item. By default, those that the core's event rate or sample rate
        leaves; with neither, the fewest for half of the DSP slices that are still free.
    channels : Stream, optional
        With ``BramFactor`` in `hls_config`: a beat for each item, with the number of its bank.
    banks : int, default 1
        How many sets of weights the core then holds.
    **options
        For `load_network`, such as `data`: sample inputs, which set the formats that no quantizer
        does. Without them, a float input takes its stream's whole range.

    Returns
    -------
    list of Stream
        One for each output, with its `scale` and the field `values`.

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
    if name in core.networks:
        raise PulsegateError(f"{core.top} has a network named {name}: give this one another name")
    floating = [layer in network.float_inputs for layer in network.input_layers]
    if any(floating) and options.get("data") is None and not isinstance(model, Network):
        options["data"] = _stand_ins(network, inputs, floating)
        network = load_network(model, **options)
    for stream, tensor, is_float in zip(inputs, network.inputs, floating, strict=True):
        _adopt(stream, tensor, is_float)
    for_an_event = event_clocks(core, inputs[0])
    if core.item_samples == 1 and not for_an_event:
        core.item_samples = network.inputs[0].size
    rescaled = [
        _rescaled(core, stream, tensor, name, str(index + 1) if index else "")
        for index, (stream, tensor) in enumerate(zip(inputs, network.inputs, strict=True))
    ]
    outputs = network.attach(
        core, rescaled, clocks or for_an_event, prefix=f"{name}_", channels=channels, banks=banks
    )
    for stream, tensor in zip(outputs, network.outputs, strict=True):
        meaning = f"the model's output, {tensor.format}, of shape {tensor.shape}"
        stream.scale = 2.0**-tensor.fraction
        stream.fields = [Field("values", meaning, tensor.size, scale=stream.scale)]
    core.networks[name] = _Attached(model, options.get("data"), network, inputs, outputs)
    return outputs


def assert_matches_model(
    core: Core,
    inputs: Mapping[str, ArrayLike],
    *,
    name: str = "net",
    model: Any = None,
    last: int | ArrayLike | None = None,
    settings: Mapping[str, int] | None = None,
) -> Agreement:
    """Emulate a core, and raise unless its network gives what the model does in its own framework.

    The model is given the values that reach the network: each code times its stream's scale. Each
    output's RMS error may be up to 1% of its RMS, as in `compare`.

    Parameters
    ----------
    core : Core
        The whole core, with whatever stands in front of the network.
    inputs : dict of array_like
        The integer codes for each input port, by name.
    name : str, default "net"
        The network's name in `add_network`.
    model : keras.Model or path, optional
        By default, the one that `add_network` was given.
    last : int or array of bool, optional
        TLAST: on every so many beats, or for each beat.
    settings : dict of int, optional
        Those that differ from the core's own.

    Returns
    -------
    Agreement
        It prints as a verdict, and has `values`, `differing`, `rms_error` and `max_error`.

    Examples
    --------
    >>> print(pulsegate.assert_matches_model(core, {"samples": codes}))
    """
    if name not in core.networks:
        raise PulsegateError(f"{core.top} has no network {name} from `add_network`")
    attached: _Attached = core.networks[name]
    network, model = attached.network, attached.model if model is None else model
    if isinstance(model, Network):
        raise PulsegateError(f"{name} was added as a converted network: give its `model` too")
    taps = [stream.name for stream in (*attached.inputs, *attached.outputs)]
    run = Emulator(core).run(inputs, last=last, settings=settings, taps=taps)
    codes = {port.name: as_codes(port, as_beats(port, inputs[port.name])) for port in core.inputs}
    codes |= run.streams
    given = list(zip(attached.inputs, network.inputs, strict=True))
    if not (items := min(len(codes[stream.name]) // tensor.size for stream, tensor in given)):
        raise PulsegateError(f"these codes bring no whole item to the network {name}")
    values = [
        codes[s.name][: items * t.size].reshape(items, *t.shape) * (s.scale or 1) for s, t in given
    ]
    results = zip(attached.outputs, network.outputs, strict=True)
    got = {t.name: codes[s.name][: items * t.size] for s, t in results}
    if any(len(got[tensor.name]) < items * tensor.size for tensor in network.outputs):
        raise MismatchError(f"the network {name} gave no results for some of its {items} items")
    turns = {"Interleave": network.channels} if network.channels else None
    found = agreement(open_model(model, data=attached.data, hls_config=turns), network, got, values)
    if not found.is_close:
        clipped = sum(
            n for key, n in run.counters.items() if re.fullmatch(rf"{name}_clipped\d*", key)
        )
        advice = f" {clipped:,} input values were beyond its range: give `data` that cover them."
        raise MismatchError(f"{found}{advice * bool(clipped)}")
    return found


def _stand_ins(
    network: Network, inputs: Sequence[Stream], floating: list[bool]
) -> list[np.ndarray]:
    """Sample inputs for a model that was given none: whatever each stream can carry."""
    tensors = list(network.inputs)
    for index, (stream, is_float) in enumerate(zip(inputs, floating, strict=True)):
        if is_float and stream.word.bits > _WIDEST_UNSEEN_BITS:
            raise PulsegateError(
                f"{stream.name} has {stream.word.bits} bits, and the model's input has no "
                "quantizer: give `data`, sample inputs that set its range"
            )
        if is_float and stream.word != UNSTATED:
            low, high = stream.word.low, stream.word.high
            tensors[index] = replace(tensors[index], low=low, high=high, fraction=0)
    arrays = random_values(tensors, _STAND_IN_ITEMS)
    for array, tensor, stream, plain in zip(arrays, tensors, inputs, network.inputs, strict=True):
        array[:2] = tensor.values(np.repeat([tensor.low, tensor.high], tensor.size))
        array *= 1 if tensor is plain else stream.scale or 1
    return arrays


def _adopt(stream: Stream, tensor: Tensor, is_float: bool) -> None:
    """Give the stream the scale and the word that it does not state."""
    step = 2.0**-tensor.fraction
    if stream.scale is None:
        normalised = max(-tensor.low, tensor.high) * step <= _NORMALISED
        if is_float and normalised and stream.word != UNSTATED:
            raise PulsegateError(
                f"the model's input is {tensor.format}, with values too small for ADC codes: say "
                f"what one code of {stream.name} is worth, as in Stream(..., scale=1/4096)"
            )
        stream.scale = 1.0 if is_float and not normalised else step
    if not 0 < abs(stream.scale) < math.inf:
        raise PulsegateError(f"{stream.name} cannot have a scale of {stream.scale:g}")
    if stream.word == UNSTATED:
        low, high = sorted(int(end * step / stream.scale) for end in (tensor.low, tensor.high))
        stream.word = Word.holding(low, high)


def _rescaled(core: Core, stream: Stream, tensor: Tensor, name: str, number: str) -> Stream:
    """The stream in the tensor's format. The layers' sums are only as wide as its range needs."""
    if stream.item_beats % tensor.size and event_clocks(core, stream):
        raise PulsegateError(
            f"{stream.name} has {stream.item_beats} beats an event; the model takes {tensor.size}"
        )
    stream.item_beats, ratio = tensor.size, _ratio(stream, tensor)
    core.notes.append(
        f"The network `{name}` takes one code of `{stream.name}` for {stream.scale:.6g}, and holds "
        f"its input as {tensor.format}."
    )
    if ratio == 1 and (stream.word.low, stream.word.high) == (tensor.low, tensor.high):
        return stream
    gain, divisor = ratio.as_integer_ratio()
    shift, gain_word = divisor.bit_length() - 1, Word.holding(min(gain, 0), gain)
    if max(stream.word.bits + gain_word.bits, shift) > _MOST_PRODUCT_BITS:
        raise PulsegateError(
            f"{stream.word.bits}-bit codes of {stream.scale:g} each are too far from the model's "
            f"{tensor.format}: narrow {stream.name}, or check its scale"
        )
    codes = Stream(f"{name}_rescaled{number}", tensor.word, scale=2.0**-tensor.fraction)
    config = core.config(
        f"{codes.name}_config",
        **{"in_t": stream.word, "gain_t": gain_word, "out_t": codes.word},
        **{"GAIN": gain, "SHIFT": shift, "LOW": tensor.low, "HIGH": tensor.high},
        TO_ODD=tensor.rounds_to_odd,
    )
    meaning = f"codes of `{stream.name}` beyond the model's {tensor.format}, modulo 2^32"
    clipped = counter(f"{name}_clipped{number}", meaning, word=Word(32))
    kernel = f"{name}_rescale{number}", f"pg::rescale<{config}>", "plumbing/rescale.hpp"
    core.add(Kernel(*kernel, [stream], [codes], [clipped], multipliers=int(gain.bit_count() > 1)))
    return codes


def _ratio(stream: Stream, tensor: Tensor) -> float:
    """The tensor's codes to one of the stream's, as the firmware rounds it."""
    mantissa, exponent = math.frexp((stream.scale or 1) * 2.0**tensor.fraction)
    return math.ldexp(round(mantissa * 2**_GAIN_BITS), exponent - _GAIN_BITS)
