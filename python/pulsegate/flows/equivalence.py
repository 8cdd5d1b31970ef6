"""One call that holds a core's RTL against its emulator, on the fast harness."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from pulsegate.firmware.core import Core
from pulsegate.firmware.depths import size_fifos
from pulsegate.firmware.emulator import Emulation, Emulator
from pulsegate.firmware.headers import is_own, with_includes
from pulsegate.firmware.ram_watch import check_rams
from pulsegate.firmware.triggering import lossless_events
from pulsegate.lowering import check_kernels

from .expectation import MismatchError, expect
from .harness import Beats, DeadlockError, Harness
from .rtl import Rtl
from .stimulus import Last, Stimulus, item_beats, varied_stimulus

SETTLING_CLOCKS = 2000  # after the last expected beat, for stray beats and late counters
_OWN_KERNEL_BEATS = 8192  # that each of a user's kernels is checked on
_MOST_INPUT_BEATS = 1 << 20


@dataclass(frozen=True)
class RtlRun:
    outputs: dict[str, Beats]
    accepted: dict[str, np.ndarray]  # the clock of each input beat
    stalls: dict[str, int]
    counters: dict[str, int]
    clocks: int


def assert_matches_emulator(
    core: Core,
    inputs: Mapping[str, ArrayLike],
    *,
    last: Last = None,
    settings: Mapping[str, int] | None = None,
    idle: float = 0.0,
    backpressure: float = 0.0,
    seed: int = 0,
    unchecked: Collection[str] = (),
    trace: bool = True,
    rtl: Rtl = None,
    optimise: bool = True,
    prepare: Callable[[Harness], None] | None = None,
) -> RtlRun:
    """Simulate a core's Verilog, and raise unless it equals its C++ bit for bit.

    Parameters
    ----------
    core : Core
        Its FIFOs are sized first, if they have not been.
    inputs : dict of array_like
        The integer codes for each input port, by name.
    last : int or array of bool, optional
        TLAST: on every so many beats, or for each beat.
    settings : dict of int, optional
        Those that differ from the core's own. A derandomiser is lossless unless they say not.
    idle, backpressure : float, default 0
        The shares of clocks on which the inputs and the outputs pause.
    seed : int, default 0
        For the pauses, and for what the RTL holds before its reset.
    unchecked : list of str, optional
        The streams and counters that depend on timing.
    trace : bool, default True
        Whether the FIFOs inside are compared too, which names the first kernel that differs.
    rtl : path, optional
        A folder from `build_ip`, to simulate in place of newly made Verilog.
    optimise : bool, default True
        False builds the simulator sooner, and runs it more slowly.
    prepare : callable, optional
        Is given the `Harness` first, and must leave the core as after a reset.

    Returns
    -------
    RtlRun
        `outputs` has each port's `data`, `last` and `clocks`; `counters` has the registers.
    """
    stimulus = Stimulus(inputs, last, {**lossless_events(core), **(settings or {})})
    if backpressure:
        stimulus = stimulus.lossless(core)
    _make_ready(core)
    if _has_own_ram(core):
        check_rams(core, partial(_emulate, stimulus))
    expected = expect(core, stimulus, fifos=trace, unchecked=unchecked)
    with Harness(core, seed=seed, rtl=rtl, trace=trace, optimise=optimise) as harness:
        if prepare:
            prepare(harness)
        harness.driver.load(**stimulus.settings)
        for port in core.inputs:
            harness.throttle(port.name, idle)
            harness.send(port.name, stimulus.beats(port.name), last)
        for port in core.outputs:
            harness.throttle(port.name, backpressure)
        deadlock = None
        try:
            harness.flush()
            for port in core.outputs:
                harness.wait_for(port.name, len(expected.streams.get(port.name, ())))
            harness.run(SETTLING_CLOCKS)
        except DeadlockError as error:
            deadlock = error  # the streams say better where it stopped
        outputs = {port.name: harness.receive(port.name) for port in core.outputs}
        try:
            expected.check_streams(
                harness.traces.read() | {name: beats.data for name, beats in outputs.items()},
                {name: beats.last for name, beats in outputs.items()},
            )
        except MismatchError:
            if rtl is None:  # the likeliest cause, and one that has a line
                check_rams(core, partial(_emulate, stimulus))
            raise
        if deadlock:
            raise deadlock
        counters = harness.driver.counters()
        expected.check_counters(counters)
        return RtlRun(
            outputs,
            {port.name: harness.accepted(port.name) for port in core.inputs},
            {port.name: harness.stalls(port.name) for port in core.inputs + core.outputs},
            counters,
            harness.clock,
        )


def check_own_kernels(core: Core) -> int:
    """Hold a user's kernels, in their places, against their RTL on random input under stalls.

    Returns the fewest beats that one of them was given, or 0 if the core has none.
    """
    fed = [s.name for k in core.kernels if is_own(k.header) for s in k.inputs[:1]]
    if not fed:
        return 0
    _make_ready(core)
    longest = max(item_beats(core, port) for port in core.inputs)
    items, most_items = max(2, -(-_OWN_KERNEL_BEATS // longest)), _MOST_INPUT_BEATS // longest
    while True:
        stimulus = varied_stimulus(core, items)
        if _has_own_ram(core):  # first, since it can name the line
            check_rams(core, partial(_emulate, stimulus))
        streams = {**stimulus.inputs, **_emulate(stimulus, Emulator(core)).streams}
        beats = min(np.size(streams[name]) for name in fed)
        if beats >= _OWN_KERNEL_BEATS or items >= most_items:
            break
        items = min(4 * items, most_items)
    assert_matches_emulator(core, stimulus.inputs, last=stimulus.last, idle=0.2, backpressure=0.2)
    return beats


def _make_ready(core: Core) -> None:
    if core.has_own_kernels:  # C++ that cannot be lowered gets that error, and none from running it
        check_kernels(core)
    if not core.fifos_sized:
        size_fifos(core)


def _has_own_ram(core: Core) -> bool:
    files = filter(is_own, with_includes(core.headers)) if core.has_own_kernels else ()
    return any(re.search(rb"ram\s*<", file.read_bytes()) for file in files)


def _emulate(stimulus: Stimulus, emulator: Emulator) -> Emulation:
    return emulator.run(stimulus.inputs, last=stimulus.last, settings=stimulus.settings, taps=True)
