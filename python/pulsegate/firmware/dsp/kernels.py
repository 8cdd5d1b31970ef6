"""Add a filter of `hls/dsp/` to a core. Each takes a sample a clock, and returns its output."""

from collections.abc import Sequence

from pulsegate.errors import PulsegateError

from ..core import Core, Kernel, Register, Stream, Word
from .reference import CURRENT_BITS, HEIGHT_BITS, LEAK_FRACTION, leak_code, reciprocals

CODE = Word(17, signed=True)
CURRENT = Word(CURRENT_BITS, signed=True)
BUSY = Word(1)
LEAK = Word(LEAK_FRACTION)
THRESHOLD = Word(24)
LEAK_MEANING = "1 - exp(-1 / the decay time in samples), times 2^28"


def add_pole_zero(
    core: Core, codes: Stream, decay_samples: float | None, baseline: int = 0, name: str = "current"
) -> Stream:
    """Cancel the tails of a preamplifier's steps.

    Parameters
    ----------
    core : Core
        Gains the settings ``NAME_leak`` and ``NAME_baseline``.
    codes : Stream
        Of `CODE`, with steps that go upwards.
    decay_samples : float or None
        The tails' time constant; None for a reset preamplifier.
    baseline : int
        The code that the tails decay to.
    name : str
        Of the stream that is returned.

    Returns
    -------
    Stream
        The charge that arrives in each sample, in codes times 2^16.
    """
    _require(codes, CODE)
    registers = [
        Register(f"{name}_leak", LEAK, LEAK_MEANING, True, leak_code(decay_samples)),
        Register(f"{name}_baseline", CODE, "the code that tails decay to", True, baseline),
    ]
    return _add(core, name, "pole_zero", "", [codes], CURRENT, registers, multipliers=2)


def add_trapezoid(
    core: Core, current: Stream, rise: int, flat: int = 0, name: str = "trapezoid"
) -> Stream:
    """Shape each pulse of current into a trapezoid.

    Parameters
    ----------
    core : Core
    current : Stream
        Of any signed word, such as the output of `add_pole_zero`.
    rise, flat : int
        The samples for which the trapezoid climbs, and then stays.
    name : str
        Of the stream that is returned.

    Returns
    -------
    Stream
        A trapezoid's height is `rise` times its pulse's charge.
    """
    word = Word(current.word.bits + (rise + flat).bit_length() + rise.bit_length(), signed=True)
    parameters, memory = f"{current.word.cpp}, {rise}, {flat}", (2 * rise + flat) * word.bits
    return _add(core, name, "trapezoid", parameters, [current], word, memory_bits=memory)


def add_delay(core: Core, signal: Stream, samples: int, name: str = "delayed") -> Stream:
    """Delay a signal, so that a busy run can begin before its pulse does.

    Parameters
    ----------
    core : Core
    signal : Stream
        Of any word.
    samples : int
        The first so many beats out are zero.
    name : str
        Of the stream that is returned.

    Returns
    -------
    Stream
        Of the same word as `signal`.
    """
    parameters, memory = f"{signal.word.cpp}, {samples}", samples * signal.word.bits
    return _add(core, name, "delay", parameters, [signal], signal.word, memory_bits=memory)


def add_discriminator(
    core: Core, signal: Stream, threshold: int, hold: int = 0, name: str = "busy"
) -> Stream:
    """Mark the samples that belong to a pulse.

    Parameters
    ----------
    core : Core
        Gains the setting ``NAME_threshold``.
    signal : Stream
        Of any signed word, such as a short trapezoid.
    threshold : int
        Above the signal's lower quartile, in its own units, and under 2^24. A run ends at half.
    hold : int
        The samples by which each run is lengthened.
    name : str
        Of the stream that is returned.

    Returns
    -------
    Stream
        1 for each busy sample.
    """
    follow_shift = (threshold >> 6).bit_length()
    constants = core.config(f"{name}_config", hold=hold, follow_shift=follow_shift, first=0)
    setting = Register(f"{name}_threshold", THRESHOLD, "starts a busy run", True, threshold)
    parameters = f"{signal.word.cpp}, {constants}"
    return _add(core, name, "discriminator", parameters, [signal], BUSY, [setting])


def add_baseline_restorer(
    core: Core, signal: Stream, busy: Stream, samples: int, name: str = "restored"
) -> Stream:
    """Subtract the running mean of the samples that are not busy.

    Parameters
    ----------
    core : Core
    signal : Stream
        Of any signed word, within half of its range.
    busy : Stream
        1 for each sample to leave out.
    samples : int
        About how many are averaged: a power of 2 from 64 to 2^22.
    name : str
        Of the stream that is returned.

    Returns
    -------
    Stream
        Of the same word as `signal`.
    """
    if samples.bit_count() != 1:
        raise PulsegateError(f"a baseline restorer averages a power of 2 samples, not {samples}")
    _require(busy, BUSY)
    parameters = f"{signal.word.cpp}, {samples.bit_length() - 1}"
    inputs = [signal, busy]
    return _add(core, name, "baseline_restorer", parameters, inputs, signal.word, multipliers=2)


def add_gap_filter(
    core: Core, current: Stream, busy: Stream, longest: int, overlap: int = 0, name: str = "heights"
) -> Stream:
    """Measure each pulse against as much of the gaps beside it as there is.

    Parameters
    ----------
    core : Core
    current : Stream
        Of `CURRENT`, with its baseline restored.
    busy : Stream
        1 for each sample of a pulse.
    longest : int
        The most samples to average on each side.
    overlap : int
        A gap begins this many samples before a busy run ends.
    name : str
        Of the stream that is returned.

    Returns
    -------
    Stream
        A beat for each busy run: its height in codes times 2^10.
    """
    _require(current, CURRENT)
    _require(busy, BUSY)
    constants = core.config(
        f"{name}_config", longest=longest, overlap=overlap, reciprocal=reciprocals(longest)
    )
    inputs, word, memory = [current, busy], Word(HEIGHT_BITS, signed=True), 55 * longest
    return _add(
        core, name, "gap_filter", constants, inputs, word, multipliers=8, memory_bits=memory
    )


def _add(
    core: Core,
    name: str,
    kind: str,
    parameters: str,
    inputs: list[Stream],
    word: Word,
    registers: Sequence[Register] = (),
    *,
    multipliers: int = 0,
    memory_bits: int = 0,
) -> Stream:
    out = Stream(name, word)
    kernel = f"{name}_filter", f"pg::{kind}<{parameters} >", f"dsp/{kind}.hpp"
    core.add(Kernel(*kernel, inputs, [out], registers, multipliers, memory_bits))
    return out


def _require(stream: Stream, word: Word) -> None:
    if stream.word != word:
        raise PulsegateError(f"{stream.name} must carry {word.cpp}, not {stream.word.cpp}")
