"""The highest event rate of a triggered core, from its RTL under Poisson arrivals.

Nothing here knows what makes a trigger fire. So the core is cut in front of its derandomisers,
which never stall their inputs, and those are given windows at the times that a trigger would.
"""

import json
import logging
import math
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from pulsegate.cache import cached
from pulsegate.errors import PulsegateError
from pulsegate.firmware.core import Core
from pulsegate.firmware.emulator import Emulator
from pulsegate.firmware.triggering import derandomisers, event_part, lossless_events

from .harness import Harness
from .rtl import stage_rtl
from .stimulus import patience_clocks, random_beats

MOST_DROPPED = 0.01  # of the windows, at the highest rate
_MOST_EVENTS, _CLOCKS_A_RUN = 10_000, 3_000_000
_FILLINGS = 30  # a run has at least so many times the events that the core can hold
_PROBES = 16  # events, to find how many beats of each stream one makes
_RESOLUTION = 1.02
_LIGHTEST_LOAD = 1 / 256
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class EventRate:
    stated_hz: float
    highest_hz: float
    dropped_share: float  # of the windows, at the highest rate
    dead_share: float  # of all arrivals, with those that fell into a window
    simulated_events: int  # in the run at that rate
    latency_clocks: int | None  # of a lone event, from its last sample to its last result


def measure_event_rate(core: Core) -> EventRate:
    part = event_part(core, with_derandomisers=True)

    def measure(folder: Path) -> None:
        _log.info("Simulating %s under Poisson arrivals", core.top)
        with Harness(part) as harness:
            (folder / "rate.json").write_text(json.dumps(asdict(_Bench(harness).search())))

    with tempfile.TemporaryDirectory(prefix="pulsegate-") as scratch:
        stage_rtl(part, None, Path(scratch))
        key = [Path(__file__), *sorted(Path(scratch).iterdir())]
        folder = cached("event-rate", [*key, repr((core.event_rate_hz, core.target))], measure)
    return EventRate(**json.loads((folder / "rate.json").read_text()))


def check_event_rate(core: Core, rate: EventRate) -> None:
    if rate.stated_hz > rate.highest_hz:
        remedy = (
            "Shorten the window"
            if rate.highest_hz >= _window_limit_hz(core)
            else "Give its network fewer `clocks`, buffer more events"
        )
        raise PulsegateError(
            f"{core.top} takes at most {rate.highest_hz:.3g} events a second, with "
            f"{rate.dead_share:.0%} dead time, and its event_rate_hz is {rate.stated_hz:g}. "
            f"{remedy}, or lower the rate"
        )


def _sample_rate_hz(core: Core) -> float:
    return core.target.clock_mhz * 1e6 / max(1, core.target.clocks_per_sample)


def _window_limit_hz(core: Core) -> float:
    """The rate at which the windows alone are dead for half of the time."""
    return _sample_rate_hz(core) / max(k.inputs[1].item_beats for k in derandomisers(core))


class _Bench:
    def __init__(self, harness: Harness) -> None:
        self.harness, self.core = harness, harness.core
        self.buffers = derandomisers(self.core)
        self.window = max(kernel.inputs[1].item_beats for kernel in self.buffers)
        self.service, self.held = self._saturate()
        # A core that keeps up with a faster ADC keeps up with its own, whose run may be very long.
        fast_enough = 1.25 * self.service / self.window
        self.sample_clocks = max(1, min(self.core.target.clocks_per_sample, fast_enough))

    def search(self) -> EventRate:
        """Bisect, on the same arrivals drawn closer together or further apart."""
        stated, limit = self.core.event_rate_hz or 0, _window_limit_hz(self.core)
        low, high = 0.0, min(limit, self._rate_at_load(1))  # beyond it, any FIFO fills in the end
        rate, found = high, (0.0, 0)
        while high > low * _RESOLUTION or low < stated < high:
            dropped, events = self._poisson(rate)
            if dropped <= MOST_DROPPED:
                low, found = rate, (dropped, events)
            elif (high := rate) < self._rate_at_load(_LIGHTEST_LOAD):
                raise PulsegateError(f"{self.core.top} drops events at any rate: buffer more")
            rate = math.sqrt(low * high) if low else 0.7 * high
            rate = stated if high <= low * _RESOLUTION else rate
        captured = 1 / (1 + low / _sample_rate_hz(self.core) * (self.window - 1))
        dead = 1 - captured * (1 - found[0])
        return EventRate(stated, low, found[0], round(dead, 4), found[1], self._latency())

    def _rate_at_load(self, load: float) -> float:
        """Of arrivals whose windows would keep the slowest kernel busy for this share of time."""
        live_samples = self.service / load / self.sample_clocks - (self.window - 1)
        return _sample_rate_hz(self.core) / max(live_samples, 1)

    def _saturate(self) -> tuple[float, int]:
        """The clocks that an event takes, and about how many events the core holds."""
        count = 4 * self._most_held()
        self._feed([np.zeros(count)] * len(self.buffers), 0, lossless=True)
        taken = np.max([self.harness.accepted(k.inputs[2].name) for k in self.buffers], axis=0)
        service = float(np.diff(taken[count // 2 :]).mean())
        return service, max(1, round(count - (taken[-1] - taken[0]) / service))

    def _most_held(self) -> int:
        """The events that would fill every FIFO, but the packet FIFOs, whose host is ready."""
        ports = [port for kernel in self.buffers for port in kernel.inputs[1:3]]
        events = {port.name: random_beats(port, _PROBES * port.item_beats) for port in ports}
        streams = Emulator(self.core).start(taps=True).feed(events).streams
        fifos = [
            s
            for k in self.core.kernels
            if k.header != "plumbing/packet_fifo.hpp"
            for s in k.outputs
        ]
        return sum(1 + _PROBES * s.depth // max(len(streams[s.name]), _PROBES) for s in fifos)

    def _poisson(self, rate_hz: float) -> tuple[float, int]:
        """The greatest share of its windows that a derandomiser drops, and their number."""
        chance = rate_hz / _sample_rate_hz(self.core)  # of an arrival in a sample
        interval = (self.window + 1 / chance) * self.sample_clocks
        count = max(_FILLINGS * self.held, min(_MOST_EVENTS, int(_CLOCKS_A_RUN / interval)))
        starts = []
        for seed, kernel in enumerate(self.buffers):
            # Arrivals have no memory, so the wait for the next begins anew when a window ends.
            waits = np.random.default_rng(seed).exponential(size=count)
            live = np.floor(waits / -math.log1p(-min(chance, 0.999)))
            starts.append(np.cumsum(live + kernel.inputs[1].item_beats))
        stalls = self._feed(starts, self.sample_clocks)
        if stalls:
            raise PulsegateError(f"{self.core.top}: a derandomiser stalled for {stalls:,} clocks")
        return max(
            self.harness.driver.get(k.registers[2].name) for k in self.buffers
        ) / count, count

    def _latency(self) -> int | None:
        self._feed([np.zeros(1)] * len(self.buffers), 0)
        entered = max(self.harness.accepted(k.inputs[1].name)[-1] for k in self.buffers)
        self.harness.run(math.ceil((self.service + 64) * len(self.core.kernels)))
        left = [clock for port in self.core.outputs for clock in self.harness.accepted(port.name)]
        return int(max(left) - entered) if left else None

    def _feed(self, starts: list[np.ndarray], sample_clocks: float, lossless: bool = False) -> int:
        """From reset, windows that begin at these samples. Returns the clocks that they waited."""
        harness = self.harness
        harness.reset()
        harness.run(self.core.startup_clocks)
        harness.driver.load(**lossless_events(self.core, lossless))
        ports = [port for kernel in self.buffers for port in kernel.inputs[1:3]]
        before = sum(harness.stalls(port.name) for port in ports)
        for kernel, first in zip(self.buffers, starts, strict=True):
            for port in kernel.inputs[1:3]:
                due = ((first[:, None] + np.arange(port.item_beats)) * sample_clocks).ravel()
                harness.send(port.name, random_beats(port, len(due)), due=due)
        silence = max(np.diff(first, prepend=0).max() for first in starts) * sample_clocks
        harness.patience = patience_clocks(self.core) + int(silence)
        harness.flush()
        harness.run(64)  # for the counters
        return sum(harness.stalls(port.name) for port in ports) - before
