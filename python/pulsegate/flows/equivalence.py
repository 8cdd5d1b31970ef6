"""One call that holds a core's RTL against its emulator, on the fast harness."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pulsegate.firmware.core import Core

from .expectation import expect
from .harness import Beats, DeadlockError, Harness
from .rtl import Rtl
from .stimulus import Last, Stimulus

SETTLING_CLOCKS = 2000  # after the last expected beat, for stray beats and late counters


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
    """Raise unless every port and counter, and with `trace` every FIFO, is the same bit for bit.

    `idle` and `backpressure` are the shares of clocks on which inputs and outputs pause.
    `prepare` has the harness first, and must leave the core as after a reset.
    """
    stimulus = Stimulus(inputs, last, settings or {})
    if backpressure:
        stimulus = stimulus.lossless(core)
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
        expected.check_streams(
            harness.traces.read() | {name: beats.data for name, beats in outputs.items()},
            {name: beats.last for name, beats in outputs.items()},
        )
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
