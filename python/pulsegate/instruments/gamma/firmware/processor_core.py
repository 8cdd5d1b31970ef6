"""The spectrometer with filters as an IP core, and its front end alone."""

from dataclasses import asdict, replace

from pulsegate.designs import Design
from pulsegate.errors import PulsegateError
from pulsegate.firmware.core import Core, Field, Kernel, Register, Stream, Word
from pulsegate.firmware.dsp.kernels import LEAK, LEAK_MEANING, THRESHOLD
from pulsegate.firmware.dsp.reference import CURRENT_BITS, HEIGHT_BITS, reciprocals
from pulsegate.firmware.plumbing import add_sender, fork, gate_registers

from ..config import Config, filters_of
from ..reference.sums import RATIOS
from . import back_end
from . import constants as fixed
from .frames import FLAGS_MEANING
from .front_end import (
    COUNT,
    COUNTER,
    SEGMENT,
    Counter,
    Counters,
    add_collector,
    add_histogram,
    add_matrix_port,
    add_packer,
    counter,
    frame_clocks,
    samples_port,
)
from .list_mode import EVENT_WORD, add_events_port

NETWORK_SHARE = 0.3  # of a frame's time for each layer, which leaves time to send the spectrum
MOST_LANES = 8
_IN_FLIGHT = 64  # more beats than any kernel's pipeline holds
_SKEW = 16  # clocks by which one of a pulse's beats may be ready before its last
_FLAG, _GAIN, _LEAKAGE, _SUMS = Word(1), Word(28), Word(CURRENT_BITS), Word(60)
_WEIGHT = 2**-fixed.TALLY_FRACTION


def build_core(design: Design[Config], *, emulation: bool = False) -> Core:
    from pulsegate.network import load_network

    config, network = design.config, load_network(design.quantized_model)
    core = _empty_core(config, "gamma", "Gamma spectrometer with filters", emulation)
    counted, matrix, tallies = _add_front_end(core, config)
    sums, fates, saturated, credits = _add_histogram(core, config, tallies, len(counted) + 1)
    counters = _collected(core, [*counted, saturated])
    for_network, for_results = (replace(counters, stream=s) for s in fork(core, counters.stream, 2))
    scaled = [
        back_end.add_matrix_scaler(core, config.views[0], matrix, network.inputs[0]),
        back_end.add_ratio_scaler(core, for_network, RATIOS, network.inputs[1]),
    ]
    rows, whole = network.attach(
        core, scaled, clocks=max(int(NETWORK_SHARE * frame_clocks(config)), 1)
    )

    constants = core.config(
        "corrector_config",
        channels=config.channels,
        counters=len(counters.fields),
        rows=config.energy_bins,
        row_t=rows.word,
        row_fraction=network.outputs[0].fraction,
        frame_t=whole.word,
        frame_fraction=network.outputs[1].fraction,
    )
    kept = replace(counters, stream=_buffer("kept_counters", COUNTER, len(counters.fields)))
    factors = _buffer("factors", Word(14, signed=True), 2 + config.energy_bins)
    inputs, header = [fates, for_results.stream, whole, rows], "gamma/network_correction.hpp"
    core.add(
        Kernel("sieve", f"pg::frame_sieve<{constants}>", header, inputs, [kept.stream, factors])
    )
    spectrum = Stream("spectrum", Word(32, signed=True), item_beats=2 * config.channels)
    kernel = "corrector", f"pg::corrector<{constants}>", header
    core.add(Kernel(*kernel, [sums, factors], [spectrum], multipliers=3))

    meaning, scale = "each channel's counts, then their variance", 2**-fixed.SPECTRUM_FRACTION
    field = Field("spectrum", meaning, spectrum.item_beats, signed=True, scale=scale)
    add_sender(core, add_packer(core, "results", 32, kept, spectrum, [field]), "results", credits)
    return core


def front_end_core(config: Config, *, emulation: bool = False) -> Core:
    """Samples in; events, tallies and the matrix out. It needs no weights."""
    core = _empty_core(config, "gamma_front_end", "Pulse processor with filters", emulation)
    counted, matrix, tallies = _add_front_end(core, config)
    tallies.meaning = "for each segment and each frame's end, a `channel_tally` of pulse_beats.hpp"
    add_matrix_port(core, config.views[0], _collected(core, counted), matrix)
    return core


def startup_clocks(config: Config) -> int:
    """After a reset `samples` waits this long, while the histograms are cleared."""
    return max(config.channels, config.energy_bins * config.views[0].duration_bins) + 16


def _empty_core(config: Config, top: str, summary: str, emulation: bool) -> Core:
    if not emulation:
        _check_pace(config)
    core = Core(top, config.target, summary, emulation, item_samples=config.frame_samples)
    core.startup_clocks = startup_clocks(config)
    core.notes += config.calibration_note
    return core


def _check_pace(config: Config) -> None:
    if config.samples_per_beat > MOST_LANES:
        raise PulsegateError(
            f"target.sample_rate_hz: the core takes at most {MOST_LANES} samples a clock"
        )
    if fault := _lanes_fault(config, config.samples_per_beat):
        raise PulsegateError(fault)
    least = 8 * config.channels + 4 * startup_clocks(config)
    if (clocks := frame_clocks(config)) < least:
        raise PulsegateError(
            f"frame_samples: a frame lasts {clocks:,} clocks, and correcting and sending its "
            f"spectrum needs {least:,}; lengthen the frame or lower filters.channels"
        )


def _lanes_fault(config: Config, lanes: int) -> str | None:
    filters, beat = filters_of(config), f"with {lanes} samples a clock"
    if config.frame_samples % lanes:
        return f"frame_samples: {beat}, it must be a multiple of {lanes}"
    if filters.shortest_samples < lanes:
        return f"filters.shortest_samples: {beat}, it must be at least {lanes}"
    if filters.mean_samples < filters.overlap_samples + lanes:
        return f"filters.mean_samples: {beat}, it must be at least overlap_samples + {lanes}"
    return None


def _lanes(config: Config, emulation: bool) -> int:
    """Samples in a beat. They change no result, and a CPU is fastest with the most."""
    if emulation:
        return next(lanes for lanes in (16, 8, 4, 2, 1) if not _lanes_fault(config, lanes))
    return config.samples_per_beat


def _add_front_end(core: Core, config: Config) -> tuple[list[Counter], Stream, Stream]:
    """Returns the counters, the matrix and the tallies."""
    measured = [
        Stream("pulses", Word(60), _SKEW),
        Stream("traffic", Word(35), _SKEW),
        Stream("timings", Word(51), _SKEW),
        Stream("tails", Word(HEIGHT_BITS, signed=True)),
        Stream("weighings", Word(30), depth=4, item_beats=1),
    ]
    counters = _add_processor(core, config, measured)

    tallies, segments = Stream("tallies", Word(59)), Stream("piled_found", SEGMENT)
    events = Stream("listed", EVENT_WORD)
    weighed = [
        counter("counted", "pulses that are lone and in live time, those over range included"),
        counter("overflow", "the weights of the pulses and triples over range", COUNTER, _WEIGHT),
        counter("overflow_pairs", "and of the pairs there", COUNTER, _WEIGHT),
        counter("gain_in_use", "channels a code", _GAIN, 2**-fixed.GAIN_FRACTION),
        counter("line_inside", "pulses in the held line's window"),
        counter("line_beside", "and in as wide a window around that"),
        counter("flags", FLAGS_MEANING, Word(10)),
    ]
    constants = core.config("loss_free_config", **fixed.counter_constants(config))
    cpp_type = f"pg::loss_free_counter<{constants}, {back_end.chords(core)}>"
    outputs = [tallies, segments, events, *(stream for _, stream in weighed)]
    kernel = "loss_free_counter", cpp_type, "gamma/loss_free_counter.hpp"
    core.add(Kernel(*kernel, measured, outputs, (), 18 + 5 * fixed.settings(config).hold_gain))
    add_events_port(core, events)

    binned, matrix = add_histogram(core, config, config.views[0], segments)
    return [*counters, *weighed, *binned], matrix, tallies


def _add_histogram(
    core: Core, config: Config, tallies: Stream, counters: int
) -> tuple[Stream, Stream, Counter, Stream]:
    """Returns each channel's sums, each frame's fate, a counter, and the credits that it awaits."""
    # The tallies wait while the channels are swept. A segment and the gap after it are no shorter.
    spacing = filters_of(config).shortest_samples + 1
    tallies.depth = config.channels * config.samples_per_beat // spacing + _IN_FLIGHT
    beats = 2 * (counters + config.channels)
    sums, fates = _buffer("sums", _SUMS, config.channels), Stream("fates", Word(10), item_beats=1)
    saturated = counter("saturated", "tallies that found their channel full")
    credits = Stream("results_credits", Word(1), item_beats=beats)
    constants = core.config("channel_config", channels=config.channels, packet_beats=beats)
    kernel = "channels", f"pg::channel_histogram<{constants}>", "gamma/channel_histogram.hpp"
    lossless, _, dropped = gate_registers("results")
    streams = [tallies, credits], [sums, fates, saturated[1]]
    core.add(Kernel(*kernel, *streams, [lossless, dropped], 1, _SUMS.bits * config.channels))
    return sums, fates, saturated, credits


def _collected(core: Core, counted: list[Counter]) -> Counters:
    counters = add_collector(core, counted)
    counters.stream.fields = counters.fields  # which names the values of a tap on it
    return counters


def _buffer(name: str, word: Word, beats: int) -> Stream:
    """A stream that holds a whole frame's beats, and still does not stop its writer."""
    return Stream(name, word, beats + min(beats, _IN_FLIGHT), item_beats=beats)


def _add_processor(core: Core, config: Config, outputs: list[Stream]) -> list[Counter]:
    lanes, code = _lanes(config, core.emulation), Word(16, config.adc.signed)
    designed, longest = asdict(fixed.settings(config)), filters_of(config).mean_samples
    constants = core.config(
        "processor_config",
        lanes=lanes,
        whole_beats=1,
        startup_clocks=core.startup_clocks,
        code_t=code,
        reciprocal=reciprocals(longest),
        **designed,
        **fixed.processor_constants(config),
    )
    meanings = {
        "apply": (_FLAG, "while 1, the settings are adopted at each frame's start"),
        "frame_samples": (COUNT, "samples in a frame, in whole beats; 0 for the design's"),
        "baseline": (code, "the code that tails decay to"),
        "leak": (LEAK, LEAK_MEANING),
        "threshold": (THRESHOLD, "in codes, times 16 and the trigger's rise in samples"),
        "gain": (_GAIN, "channels a code, times 2^22"),
        "hold_gain": (_FLAG, "1 keeps the design's held line in its channel"),
        "corrected": (_FLAG, "1 for the network's spectrum, 0 for the classical one"),
        "most_starts": (
            Word(20),
            "flags frames with more segments an open sample, times 2^20; or 0",
        ),
    }
    registers = [Register(name, *meanings[name], True, designed.get(name, 1)) for name in meanings]
    counters = [
        counter("frame", "frames since reset, from 0; wraps at 2^32", Word(32)),
        counter("samples", "the frame's length"),
        counter("live_samples", "those in no reset or overload: the time that the counts are for"),
        counter("idle_samples", "live samples in no segment"),
        counter("clipped", "samples at either end of the ADC's range"),
        counter("resets", "of the preamplifier"),
        counter("leakage", "the restorer's, in codes a sample times 2^16, plus 2^35", _LEAKAGE),
        counter("leak_in_use", "the setting `leak`, as the decay tracker has corrected it", LEAK),
        counter(
            "threshold_in_use", "the setting `threshold`, as the noise has raised it", Word(26)
        ),
    ]
    samples = samples_port(config, lanes)
    filters, parts = filters_of(config), [constants]
    for name in "fast", "slow":
        parts.append(
            core.config(f"{name}_config", **fixed.trigger_constants(filters, name == "slow"))
        )
    for number, section in enumerate(filters.sections):
        parts.append(core.config(f"section_{number}_config", **fixed.section_constants(section)))
    kernel = "processor", f"pg::pulse_processor<{', '.join(parts)}>", "gamma/pulse_processor.hpp"
    multipliers = 19 + 3 * bool(filters.slow_samples) + lanes * (3 + 2 * len(filters.sections))
    delays = sum(s.delay + s.length * (1 + bool(s.memory)) for s in filters.sections)
    streams = [*outputs, *(stream for _, stream in counters)]
    core.add(
        Kernel(*kernel, [samples], streams, registers, multipliers, 55 * longest + 32 * delays)
    )
    return counters
