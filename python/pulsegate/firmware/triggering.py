"""Triggered cores: a window of samples for each event, and the derandomiser behind it."""

from dataclasses import replace

from pulsegate.errors import PulsegateError

from .core import DEFAULT_DEPTH, Core, Field, Kernel, Register, Stream, Word, counter, setting
from .host.dead_time import DeadTime
from .plumbing import CREDIT_CLOCKS, fork

_HEADER = "plumbing/derandomiser.hpp"
_TIME = Word(48)
_STAMPS_IN_FLIGHT = 32  # they wait for their events to pass all the layers of a network
_LOAD = 0.8  # at which a buffer of 16 drops about one Poisson arrival in 5,000


def capture_windows(
    core: Core,
    samples: Stream,
    length: int,
    *,
    threshold: int,
    pretrigger: int = 0,
    trigger: Stream | None = None,
    falling: bool = False,
    buffered_events: int = 16,
    name: str = "events",
) -> tuple[Stream, Stream]:
    """Cut a window of samples out around each trigger, and pass the events through `derandomise`.

    A trigger inside a window starts none, and is counted in NAME_piled_up.

    Parameters
    ----------
    core : Core
        It must state its `event_rate_hz`.
    samples : Stream
        A sample a beat, with no reader.
    length : int
        The samples in a window.
    threshold : int
        The trigger fires when its signal passes this. It is the setting NAME_threshold.
    pretrigger : int, default 0
        The samples of a window that come before the one that fired.
    trigger : Stream, optional
        The signal to trigger on, with a beat for each sample: a fast filter's output, or one bit
        with a `threshold` of 0. By default, the samples themselves.
    falling : bool, default False
        Whether the trigger fires on a fall below the threshold, for negative pulses.
    buffered_events : int, default 16
        The events that the derandomiser holds.
    name : str, default "events"
        Put before the names of its streams, kernels and registers.

    Returns
    -------
    windows, stamps : Stream
        For each event, its samples and one beat: the field `time`, which is the number of the
        sample that fired, counted from reset.

    Examples
    --------
    >>> windows, stamps = pulsegate.capture_windows(core, heights, 64, threshold=40, pretrigger=8)
    >>> [scores] = pulsegate.add_network(core, model, [windows])
    >>> pulsegate.packet_fifo(core, pulsegate.join(core, stamps, scores))
    """
    if not 0 <= pretrigger < length:
        raise PulsegateError(f"pretrigger must be 0 or more and below {length}, not {pretrigger}")
    _check_stated(core, buffered_events)
    if trigger is None:
        samples, trigger = fork(core, samples, 2)
    period_s = core.target.clocks_per_sample / (core.target.clock_mhz * 1e6)
    time = Field("time", "the sample that fired, from reset; scaled, in seconds", scale=period_s)
    ticks = Stream(f"{name}_ticks", Word(1))
    windows = Stream(f"{name}_captured", samples.word, item_beats=length, scale=samples.scale)
    stamps = Stream(f"{name}_times", _TIME, fields=[time])
    config = core.config(
        f"{name}_capture_config",
        sample_t=samples.word,
        trigger_t=trigger.word,
        time_t=_TIME,
        LENGTH=length,
        PRETRIGGER=pretrigger,
        FALLING=falling,
    )
    edge = "falls below" if falling else "rises above"
    registers = [
        setting(
            f"{name}_threshold", threshold, f"fires when the signal {edge} this", word=trigger.word
        ),
        counter(f"{name}_piled_up", "triggers inside a window, modulo 2^32", word=Word(32)),
    ]
    kernel = f"{name}_capture", f"pg::window_capture<{config}>", "plumbing/window_capture.hpp"
    memory_bits = pretrigger * samples.word.bits
    streams = [samples, trigger], [ticks, windows, stamps]
    core.add(Kernel(*kernel, *streams, registers, memory_bits=memory_bits))
    return _add_derandomiser(core, ticks, windows, stamps, buffered_events, name, True)


def derandomise(
    core: Core,
    windows: Stream,
    stamps: Stream,
    samples: Stream,
    *,
    buffered_events: int = 16,
    name: str = "events",
) -> tuple[Stream, Stream]:
    """Buffer the events of your own trigger, so that slower kernels never stall the ADC.

    An event that finds the buffer full is dropped whole. NAME_accepted and NAME_dropped count the
    events, and the driver's `dead_time` gives the dead time. With the setting NAME_lossless the
    input is stalled instead, as the emulator in effect does.

    Parameters
    ----------
    core : Core
        It must state its `event_rate_hz`.
    windows : Stream
        Its `item_beats` are the samples of an event, which all but the first count as dead time.
    stamps : Stream
        One beat for each event, such as its time, written no later than its first sample.
    samples : Stream
        A copy of the ADC's stream, from `fork`. Its beats are only counted, as the real time.
    buffered_events : int, default 16
        The events that it holds.
    name : str, default "events"
        Put before the names of its streams, kernels and registers.

    Returns
    -------
    windows, stamps : Stream
        Those of the events that were kept.
    """
    if not (windows.item_beats or windows.packet_beats):
        raise PulsegateError(f"give {windows.name} its item_beats: the samples of one event")
    if (stamps.item_beats or stamps.packet_beats) > 1:
        raise PulsegateError(f"{stamps.name} must have one beat for each event: make it wider")
    _check_stated(core, buffered_events)
    return _add_derandomiser(core, samples, windows, stamps, buffered_events, name, False)


def _check_stated(core: Core, buffered_events: int) -> None:
    if not core.event_rate_hz:
        raise PulsegateError(f"state the rate of events: Core({core.top!r}, event_rate_hz=...)")
    if buffered_events < 1:
        raise PulsegateError(f"buffered_events must be at least 1, not {buffered_events}")


def _add_derandomiser(
    core: Core,
    ticks: Stream,
    windows: Stream,
    stamps: Stream,
    buffered_events: int,
    name: str,
    ticks_say_dead: bool,
) -> tuple[Stream, Stream]:
    beats = windows.item_beats = windows.item_beats or windows.packet_beats
    stamps.item_beats, depth = 1, buffered_events * beats + CREDIT_CLOCKS
    kept = replace(windows, name=f"{name}_kept", depth=depth)
    kept_stamps = replace(stamps, name=f"{name}_kept_stamps", depth=depth // beats + 2)
    credits = Stream(f"{name}_credits", Word(1), item_beats=beats)
    config = core.config(
        f"{name}_derandomiser_config",
        tick_t=ticks.word,
        beat_t=windows.word,
        stamp_t=stamps.word,
        BEATS=beats,
        DEPTH=depth,
        TICKS_SAY_DEAD=ticks_say_dead,
    )
    counts = [
        ("accepted", 32, "events that the derandomiser took, modulo 2^32"),
        ("dropped", 32, "events that it had no room for, modulo 2^32"),
        ("samples", 32, "the real time in samples: the low half"),
        ("samples_high", 16, "its high half"),
        ("dead", 32, "the dead time in samples: the low half"),
        ("dead_high", 16, "its high half"),
    ]
    registers = [
        Register(f"{name}_lossless", Word(1), "1 stalls the input while the buffer is full", True),
        *(counter(f"{name}_{key}", text, word=Word(bits)) for key, bits, text in counts),
    ]
    streams = [ticks, windows, stamps, credits], [kept, kept_stamps]
    core.add(
        Kernel(f"{name}_derandomiser", f"pg::derandomiser<{config}>", _HEADER, *streams, registers)
    )
    outputs = (
        replace(windows, name=f"{name}_windows", depth=DEFAULT_DEPTH),
        replace(stamps, name=f"{name}_stamps", depth=_STAMPS_IN_FLIGHT),
    )
    kernel = f"{name}_readout", f"pg::event_readout<{config}>", _HEADER
    core.add(Kernel(*kernel, [kept, kept_stamps], [*outputs, credits]))
    if DeadTime not in core.driver_parts:
        core.driver_parts.append(DeadTime)
    return outputs


def derandomisers(core: Core) -> list[Kernel]:
    """Each takes ticks, windows, stamps and credits; then `lossless`, `accepted` and `dropped`."""
    return [kernel for kernel in core.kernels if kernel.type_names[0] == "pg::derandomiser"]


def event_kernels(core: Core) -> list[Kernel]:
    """The derandomisers and all that they feed."""
    return core.downstream(derandomisers(core))


def event_part(core: Core, with_derandomisers: bool) -> Core:
    """The core without what feeds its derandomisers, so that their streams are ports."""
    buffers, behind = derandomisers(core), event_kernels(core)
    front = [k for k in core.kernels if k not in behind and {*buffers} & {*core.downstream([k])}]
    left_out = front if with_derandomisers else front + buffers
    return core.only([k.name for k in core.kernels if k not in left_out], core.top)


def lossless_events(core: Core, lossless: bool = True) -> dict[str, int]:
    """The settings with which the derandomisers wait, or drop."""
    return {kernel.registers[0].name: int(lossless) for kernel in derandomisers(core)}


def event_clocks(core: Core, stream: Stream) -> float | None:
    """The clocks that a stream's reader may spend on an event, if a derandomiser feeds it."""
    for derandomiser in derandomisers(core):
        if core.event_rate_hz and any(stream in k.outputs for k in core.downstream([derandomiser])):
            window = derandomiser.inputs[1].item_beats * core.target.clocks_per_sample
            return max(window, _LOAD * (window + core.target.clock_mhz * 1e6 / core.event_rate_hz))
    return None
