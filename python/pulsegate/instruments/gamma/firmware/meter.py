"""The meter and its tallies: from the tracker's probes to a frame's measured spectrum."""

from dataclasses import asdict

from pulsegate.firmware.core import Core, Kernel, Stream, Word

from ..config import SPECTRUM_BINS
from ..settings import Tuning
from .front_end import COUNT, COUNTER, MeterFeed, add_collector, counter

TALLIED, _TICK = Word(63), Word(30)  # `tallied` and `tick` in beats.hpp


def add_meter(core: Core, tuning: Tuning, feed: MeterFeed) -> tuple[Stream, Stream, Stream]:
    """Returns each frame's measured spectrum, its response, and the counters that judge it."""
    metering = tuning.metering
    # Pulses wait here while their tally is read out.
    pulses = Stream("measured_pulses", _TICK, depth=SPECTRUM_BINS // metering.window + 16)
    blanks = Stream("empty_windows", _TICK)
    counted = [
        counter("meter_known_rate", "", Word(32)),
        *(counter(f"meter_{name}", "", COUNT) for name in _METER_COUNTS),
        *(counter(f"meter_{name}", "", COUNTER) for name in _METER_SUMS),
    ]
    constants = core.config("meter_config", **asdict(metering))
    kernel = "meter", f"pg::meter<{constants}>", "gamma/meter.hpp"
    outputs = [pulses, blanks, *(stream for _, stream in counted)]
    core.add(Kernel(*kernel, [feed.probes, feed.settings], outputs, multipliers=7))

    def tally(name: str, ticks: Stream, bins: int, squares: bool) -> Stream:
        out = Stream(name, TALLIED if squares else Word(32), item_beats=bins)
        kernel = f"{name}_tally", f"pg::tally<{bins}, {int(squares)}>", "gamma/tally.hpp"
        core.add(Kernel(*kernel, [ticks], [out], (), int(squares), bins * out.word.bits))
        return out

    return (
        tally("measured", pulses, SPECTRUM_BINS, squares=True),
        tally("response", blanks, metering.response_bins, squares=False),
        add_collector(core, counted, "meter").stream,
    )


_METER_COUNTS = ("samples", "followed", "live", "blind", "triggers", "hits")
_METER_SUMS = ("hit_products", "quick", "slow", "overflow")
