"""Count a core's clocks in RTL simulation, and hold them against its target."""

import json
import logging
import tempfile
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from pulsegate.cache import cached
from pulsegate.errors import PulsegateError
from pulsegate.firmware.beats import as_beats
from pulsegate.firmware.core import Core
from pulsegate.firmware.emulator import Emulator
from pulsegate.firmware.triggering import event_kernels, lossless_events

from .equivalence import RtlRun, assert_matches_emulator
from .harness import Harness
from .rtl import Rtl, stage_rtl
from .stimulus import Last, Stimulus, has_unbuffered_bursts, item_beats, last_flags

CLOCKS_METHOD = "RTL simulation on Verilator"
PACE_FIGURES = ("clocks_per_sample", "latency_clocks", "startup_clocks", "adc_stalls")

_ALLOWANCE = 1.005  # a result's latency varies with the data, and a few items do not average it
_MOST_STARTUP_BEATS = 4096
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Pace:
    clocks_per_sample: float
    latency_clocks: int | None  # None if the stimulus brought no result out
    items: int
    startup_clocks: int  # from the end of a reset until the first beat is taken
    adc_stalls: int | None  # clocks that an ADC at the design's rate waited; None with no such rate
    bursty: bool = False  # other data could stall it, though the stimulus did not

    def figures(self) -> dict[str, float | None]:
        """Its part of `report.json`."""
        figures = {name: getattr(self, name) for name in PACE_FIGURES}
        return figures | (
            {"adc_stalls": None, "stalls_depend_on_data": True} if self.bursty else {}
        )


def check_reachable(core: Core) -> None:
    """Refuse a sample rate that would need more than a beat a clock on some input."""
    if not core.inputs:
        raise PulsegateError(f"{core.top} has no input: a stream that no kernel writes is one")
    fastest = core.target.clock_mhz * 1e6 * core.item_samples / _item_clocks(core)
    if (core.target.sample_rate_hz or 0) > fastest:
        raise PulsegateError(
            f"{core.top} takes at most a beat a clock, so at {core.target.clock_mhz:g} MHz "
            f"target.sample_rate_hz can be at most {fastest:g}, not "
            f"{core.target.sample_rate_hz:g}: lower it or raise target.clock_mhz"
        )


def check_pace(core: Core, pace: Pace) -> None:
    """Refuse a core that is slower than its target, or that would make an ADC wait."""
    allowed = _allowed_clocks(core)
    if allowed is None:
        return
    if pace.bursty:
        advice = "put `derandomise` behind the trigger, or use `capture_windows`"
        if pace.adc_stalls:
            raise PulsegateError(
                f"{core.top} would lose samples uncounted: a burst of events stalled the ADC for "
                f"{pace.adc_stalls:,} clocks. State the core's event_rate_hz and {advice}"
            )
        _log.warning(
            f"{core.top} has work that depends on its data, so bursts may stall the ADC: {advice}"
        )
    if pace.clocks_per_sample > allowed * _ALLOWANCE:
        reached = core.target.clock_mhz * 1e6 / pace.clocks_per_sample
        raise PulsegateError(
            f"{core.top} takes {pace.clocks_per_sample:.3f} clocks a sample, and its target allows "
            f"{allowed:.3f}: set target.sample_rate_hz below {reached:.4g}, or speed the core up"
        )
    if pace.adc_stalls:
        raise PulsegateError(
            f"{core.top} would lose samples: an ADC that starts on the first TREADY and gives one "
            f"every {allowed:.4g} clocks was stalled for {pace.adc_stalls:,} clocks. Lower "
            "target.sample_rate_hz or, if a kernel waits after a reset, set the core's "
            "startup_clocks"
        )


def measure_pace(core: Core, stimulus: Stimulus, rtl: Rtl = None) -> Pace:
    """Feed two or more records or frames from an ADC, checking the results on the way."""
    stimulus = stimulus.lossless(core)
    stimulus = replace(stimulus, settings={**stimulus.settings, **lossless_events(core, False)})

    def measure(folder: Path) -> None:
        (folder / "pace.json").write_text(json.dumps(asdict(_measure(core, stimulus, rtl))))

    inputs = [as_beats(port, stimulus.beats(port.name)) for port in core.inputs]
    with tempfile.TemporaryDirectory(prefix="pulsegate-") as scratch:
        stage_rtl(core, rtl, Path(scratch))
        key: list[str | bytes | Path] = [
            *(Path(__file__), *sorted(Path(scratch).iterdir())),
            *(beats.tobytes() for beats in inputs),
            last_flags(stimulus.last, len(inputs[0])).tobytes(),
            repr((sorted(stimulus.settings.items()), core.item_samples, _allowed_clocks(core))),
        ]
        return Pace(**json.loads((cached("pace", key, measure) / "pace.json").read_text()))


def _item_clocks(core: Core) -> int:
    """The fewest clocks in which a record or frame can go in."""
    return max(item_beats(core, port) for port in core.inputs)


def _allowed_clocks(core: Core) -> float | None:
    if core.best_effort and not core.target.sample_rate_hz:
        return None
    return core.target.clocks_per_sample


def _measure(core: Core, stimulus: Stimulus, rtl: Rtl) -> Pace:
    items = stimulus.items(core)
    if items < 2:
        raise PulsegateError("the stimulus must hold two records or frames, to give a rate")
    run, startup, stalls = _run_from_adc(core, stimulus, rtl, 0)
    clocks_per_sample, latency = _rate_and_latency(core, stimulus, run)
    allowed = _allowed_clocks(core)
    if allowed is None:
        return Pace(clocks_per_sample, latency, items, startup, None)
    # A core that keeps up with a faster ADC keeps up with its own, whose run may be very long.
    tried = clocks_per_sample if clocks_per_sample > allowed * _ALLOWANCE else 0.0
    while stalls and tried < allowed:
        tried = min(allowed, 2 * max(tried, clocks_per_sample))
        stalls = _run_from_adc(core, stimulus, rtl, tried)[2]
    return Pace(clocks_per_sample, latency, items, startup, stalls, has_unbuffered_bursts(core))


def _run_from_adc(
    core: Core, stimulus: Stimulus, rtl: Rtl, clocks_per_sample: float
) -> tuple[RtlRun, int, int]:
    """The run, the start-up's clocks and the stalls. No input is faster than a beat a clock."""
    startup = 0

    def start_and_reset(harness: Harness) -> None:
        """Samples come from the first clock on; a reset among them must leave nothing behind."""
        nonlocal startup
        harness.reset()
        released = harness.clock
        for port in core.inputs:
            beats = item_beats(core, port)
            harness.as_adc(port.name, max(1, clocks_per_sample * core.item_samples / beats))
            some = min(beats + beats // 2 + 64, _MOST_STARTUP_BEATS)
            harness.send(port.name, stimulus.beats(port.name)[:some], _first(stimulus, some))
        harness.flush()
        startup = int(max(harness.accepted(port.name)[0] for port in core.inputs)) - released
        harness.reset()

    run = assert_matches_emulator(
        core,
        stimulus.inputs,
        last=stimulus.last,
        settings=stimulus.settings,
        unchecked=_changed_by_drops(core),
        trace=False,
        rtl=rtl,
        prepare=start_and_reset,
    )
    return run, startup, sum(run.stalls[port.name] for port in core.inputs)


def _changed_by_drops(core: Core) -> set[str]:
    """The streams and counters behind a derandomiser, whose pace is its event rate."""
    behind = event_kernels(core)
    return {s.name for k in behind for s in k.outputs} | {
        r.name for k in behind for r in k.registers
    }


def _beats_due(core: Core, stimulus: Stimulus) -> dict[str, np.ndarray]:
    """On each output, once each item but the last has gone in; from the emulator."""
    unchecked = _changed_by_drops(core)
    counts: dict[str, list[int]] = {p.name: [] for p in core.outputs if p.name not in unchecked}
    session, settings = Emulator(core).start(), stimulus.settings
    for item in range(stimulus.items(core) - 1 if counts else 0):
        piece = stimulus.first(core, 1, skipped=item)
        streams = session.feed(piece.inputs, last=piece.last, settings=settings).streams
        for name, brought in counts.items():
            brought.append(len(streams[name]))
    return {name: np.cumsum(brought) for name, brought in counts.items()}


def _first(stimulus: Stimulus, beats: int) -> Last:
    """TLAST of the first beats."""
    return stimulus.last.ravel()[:beats] if isinstance(stimulus.last, np.ndarray) else stimulus.last


def _rate_and_latency(core: Core, stimulus: Stimulus, run: RtlRun) -> tuple[float, int | None]:
    items = stimulus.items(core)
    ends = [np.arange(1, items + 1) * item_beats(core, port) - 1 for port in core.inputs]
    entered = np.max([run.accepted[p.name][e] for p, e in zip(core.inputs, ends, strict=True)], 0)

    intervals, latencies = [np.diff(entered).mean()], []
    for name, earlier in _beats_due(core, stimulus).items():
        beats = run.outputs[name]
        due = np.append(earlier, len(beats.data))
        brought = np.diff(due, prepend=0)
        left = beats.clocks[due[brought > 0] - 1]
        latencies.append((left - entered[brought > 0]).tolist())
        if brought.min() == brought.max() > 0:  # FIFOs can hide a slow kernel from the input
            intervals.append(np.diff(left).mean())

    clocks_per_sample = float(max(intervals)) / core.item_samples
    # A core fed faster than it works builds a queue, which is no part of its latency.
    counted = slice(None) if max(intervals) <= _item_clocks(core) * _ALLOWANCE else slice(1)
    latency = max((clocks for port in latencies for clocks in port[counted]), default=None)
    return round(clocks_per_sample, 4), None if latency is None else max(latency, 0)
