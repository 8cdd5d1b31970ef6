"""The analyser and its tallies: from the tracker's probes to a frame's measured spectrum."""

from dataclasses import asdict, replace

from pulsegate.firmware.core import DEFAULT_DEPTH, Core, Kernel, Stream, Word

from ..config import SPECTRUM_BINS
from ..settings import Tuning
from .front_end import COUNT, COUNTER, AnalyserFeed, add_collector, counter, indices
from .list_mode import EVENT_WORD, add_events_port

TALLIED, _TICK = Word(63), Word(30)  # `tallied` and `tick` in beats.hpp


def add_analyser(core: Core, tuning: Tuning, feed: AnalyserFeed) -> tuple[Stream, Stream, Stream]:
    """Returns each frame's measured spectrum, its response, and the counters that judge it."""
    analysis, lanes = tuning.analysis, feed.beats.lanes
    # Ticks wait while a tally is read out, so the tallies must be quicker than the densest pulses.
    tallies = lanes // analysis.window + 1
    pulses = _ticks("measured_pulses", tallies, SPECTRUM_BINS * lanes // analysis.window)
    period = analysis.response_period
    blanks = _ticks("empty_windows", -(-lanes // period), analysis.response_bins * lanes // period)
    counted = [
        counter("analyser_known_rate", "", Word(32)),
        *(counter(f"analyser_{name}", "", COUNT) for name in _ANALYSER_COUNTS),
        *(counter(f"analyser_{name}", "", COUNTER) for name in _ANALYSER_SUMS),
    ]
    constants = core.config("analyser_config", lanes=lanes, tick=analysis.tick, **asdict(analysis))
    # The port takes an event a clock. Leaving it out is what lets `run` take wide beats.
    lists = [Stream("listed", EVENT_WORD)] if tallies == 1 and not feed.beats.for_cpu else []
    cpp_type = f"pg::analyser<{constants}, {indices(pulses)}, {indices(blanks)}, {indices(lists)} >"
    outputs = [*pulses, *blanks, *lists, *(stream for _, stream in counted)]
    multipliers = 4 + 3 * (tallies + (lanes > 1)) + len(lists)
    kernel = "analyser", cpp_type, "gamma/analyser.hpp"
    core.add(Kernel(*kernel, [feed.probes, feed.settings], outputs, multipliers=multipliers))
    for events in lists:
        add_events_port(core, events)
    return (
        add_tallies(core, "measured", pulses, SPECTRUM_BINS, squares=True),
        add_tallies(core, "response", blanks, analysis.response_bins, squares=False),
        add_collector(core, counted, "analyser").stream,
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
        kernel = (
            f"{part.name}_tally",
            f"pg::weighted_histogram<{bins}, {int(squares)}>",
            "gamma/weighted_histogram.hpp",
        )
        core.add(Kernel(*kernel, [share], [part], (), int(squares), bins * part.word.bits))
    if shared:
        cpp_type = f"pg::tally_adder<{total.word.cpp}, {indices(parts)} >"
        core.add(Kernel(f"{name}_adder", cpp_type, "gamma/weighted_histogram.hpp", parts, [total]))
    return total


_ANALYSER_COUNTS = ("samples", "followed", "live", "blind", "triggers", "hits")
_ANALYSER_SUMS = ("hit_products", "quick", "slow", "overflow")
