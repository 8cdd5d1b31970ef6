"""The meter and its tallies: from the tracker's probes to a frame's measured spectrum."""

from dataclasses import asdict, replace

from pulsegate.firmware.core import DEFAULT_DEPTH, Core, Kernel, Stream, Word

from ..config import SPECTRUM_BINS
from ..settings import Tuning
from .front_end import COUNT, COUNTER, MeterFeed, add_collector, counter, indices
from .list_mode import EVENT_WORD, add_events_port

TALLIED, _TICK = Word(63), Word(30)  # `tallied` and `tick` in beats.hpp


def add_meter(core: Core, tuning: Tuning, feed: MeterFeed) -> tuple[Stream, Stream, Stream]:
    """Returns each frame's measured spectrum, its response, and the counters that judge it."""
    metering, lanes = tuning.metering, feed.beats.lanes
    # Ticks wait while a tally is read out, so the tallies must be quicker than the densest pulses.
    tallies = lanes // metering.window + 1
    pulses = _ticks("measured_pulses", tallies, SPECTRUM_BINS * lanes // metering.window)
    period = metering.response_period
    blanks = _ticks("empty_windows", -(-lanes // period), metering.response_bins * lanes // period)
    counted = [
        counter("meter_known_rate", "", Word(32)),
        *(counter(f"meter_{name}", "", COUNT) for name in _METER_COUNTS),
        *(counter(f"meter_{name}", "", COUNTER) for name in _METER_SUMS),
    ]
    constants = core.config("meter_config", lanes=lanes, tick=metering.tick, **asdict(metering))
    # The port takes an event a clock. Leaving it out is what lets `run` take wide beats.
    lists = [Stream("listed", EVENT_WORD)] if tallies == 1 and not feed.beats.for_cpu else []
    cpp_type = f"pg::meter<{constants}, {indices(pulses)}, {indices(blanks)}, {indices(lists)} >"
    outputs = [*pulses, *blanks, *lists, *(stream for _, stream in counted)]
    multipliers = 4 + 3 * (tallies + (lanes > 1)) + len(lists)
    kernel = "meter", cpp_type, "gamma/meter.hpp"
    core.add(Kernel(*kernel, [feed.probes, feed.settings], outputs, multipliers=multipliers))
    for events in lists:
        add_events_port(core, events)
    return (
        add_tallies(core, "measured", pulses, SPECTRUM_BINS, squares=True),
        add_tallies(core, "response", blanks, metering.response_bins, squares=False),
        add_collector(core, counted, "meter").stream,
    )


def _ticks(name: str, tallies: int, waiting: int) -> list[Stream]:
    """A stream to each tally. They share so many ticks in a read-out."""
    depth = waiting // tallies + DEFAULT_DEPTH
    return [Stream(f"{name}_{number}", _TICK, depth) for number in range(tallies)]


def add_tallies(core: Core, name: str, ticks: list[Stream], bins: int, squares: bool) -> Stream:
    total = Stream(name, TALLIED if squares else Word(32), item_beats=bins)
    shared = len(ticks) > 1
    parts = [replace(total, name=f"{name}_{n}") for n in range(len(ticks))] if shared else [total]
    for share, part in zip(ticks, parts, strict=True):
        kernel = f"{part.name}_tally", f"pg::tally<{bins}, {int(squares)}>", "gamma/tally.hpp"
        core.add(Kernel(*kernel, [share], [part], (), int(squares), bins * part.word.bits))
    if shared:
        cpp_type = f"pg::tally_adder<{total.word.cpp}, {indices(parts)} >"
        core.add(Kernel(f"{name}_adder", cpp_type, "gamma/tally.hpp", parts, [total]))
    return total


_METER_COUNTS = ("samples", "followed", "live", "blind", "triggers", "hits")
_METER_SUMS = ("hit_products", "quick", "slow", "overflow")
