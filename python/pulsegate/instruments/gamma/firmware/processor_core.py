"""The spectrometer with filters as an IP core, and its front end alone."""

from dataclasses import asdict, replace

from pulsegate.designs import Design
from pulsegate.errors import PulsegateError
from pulsegate.firmware.beats import word_of
from pulsegate.firmware.core import Core, Field, Kernel, Register, Stream, Word
from pulsegate.firmware.dsp.kernels import LEAK, LEAK_MEANING, THRESHOLD
from pulsegate.firmware.dsp.reference import CURRENT_BITS, HEIGHT_BITS, reciprocals
from pulsegate.firmware.plumbing import add_sender, fork, packet_fifo_registers

from ..config import Config, filters_of
from ..reference.sums import EDGES, FACTORS, RATIOS, ROWS, TERMS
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
_FLAG, _GAIN, _LEAKAGE, _NOISE = Word(1), Word(28), Word(CURRENT_BITS), Word(10)
# `pulse` and `channel_tally` of pulse_beats.hpp, which `train` and `compare` read.
PULSE = {
    "height": Word(HEIGHT_BITS, signed=True),
    "duration": Word(12),
    "reasons": Word(6),
    "last": _FLAG,
    "status": Word(10),
}
TALLY = {
    **dict.fromkeys(["channel", "term_channel"], Word(14)),
    **dict.fromkeys(["weight", "term_weight"], Word(10)),
    "kind": Word(3),
    "last": _FLAG,
}
_CORRECTION = "gamma/network_correction.hpp"
# The curve that smooths the lone pulses' factors stays in ROM, so that no load can bend it.
HLS_CONFIG = {"Model": {"BramFactor": 0}, "LayerName": {"curve": {"BramFactor": 1 << 20}}}
_WEIGHT = 2**-fixed.TALLY_FRACTION


def build_core(design: Design[Config], *, emulation: bool = False) -> Core:
    """It holds the network only if that is the design's method."""
    config = design.config
    weighs = filters_of(config).method == "network"
    terms = len(TERMS) if weighs else 1
    core = _empty_core(config, "gamma", "Gamma spectrometer with filters", emulation)
    counted, segments, tallies = _add_front_end(core, config)
    if weighs:
        binned, matrix = add_histogram(core, config, config.views[0], segments)
    else:
        binned = [counter(f"{config.views[0].name}_segments", "segments of any length")]
        kernel = "segment_counter", "pg::segment_counter", "gamma/histogram.hpp"
        core.add(Kernel(*kernel, [segments], [binned[0][1]]))
    counted += binned
    sums, fates, saturated, credits = _add_histogram(core, config, tallies, len(counted) + 1, terms)
    counters, fraction = _collected(core, [*counted, saturated]), 0
    outputs: list[Stream] = []
    if weighs:
        counters, *copies = (replace(counters, stream=s) for s in fork(core, counters.stream, 3))
        outputs, fraction = _add_network(core, design, matrix, copies)

    constants = core.config(
        "corrector_config",
        channels=config.channels,
        counters=len(counters.fields),
        corrected_at=counters.index("corrected"),
        rows=ROWS,
        terms=terms,
        factors=weighs * EDGES * FACTORS,
        fraction=fraction,
    )
    kept = replace(counters, stream=_buffer("kept_counters", COUNTER, len(counters.fields)))
    factors = _buffer("factors", Word(14, signed=True), 2 + weighs * EDGES * FACTORS)
    kinds = ", ".join([constants, *(stream.word.cpp for stream in outputs)])
    kernel = "sieve", f"pg::frame_sieve<{kinds} >", _CORRECTION
    core.add(Kernel(*kernel, [fates, counters.stream, *outputs], [kept.stream, factors]))
    spectrum = Stream("spectrum", Word(32, signed=True), item_beats=2 * config.channels)
    kernel = "corrector", f"pg::corrector<{constants}>", _CORRECTION
    core.add(Kernel(*kernel, [sums, factors], [spectrum], multipliers=5 if weighs else 1))

    meaning, scale = "each channel's counts, then their variance", 2**-fixed.SPECTRUM_FRACTION
    field = Field("spectrum", meaning, spectrum.item_beats, signed=True, scale=scale)
    add_sender(core, add_packer(core, "results", 32, kept, spectrum, [field]), "results", credits)
    return core


def _add_network(
    core: Core, design: Design[Config], matrix: Stream, counters: list[Counters]
) -> tuple[list[Stream], int]:
    """Returns its output, and that's fractional bits. It needs two copies of the counters."""
    from pulsegate.network import load_network

    if design.folder and "network_test" not in design.learned:
        raise PulsegateError(
            f"{design.name} has no network of this release: use the classical method, or "
            f"run `pulsegate train {design.name} --out FOLDER`"
        )
    config, network = design.config, load_network(design.quantized_model, hls_config=HLS_CONFIG)
    tensor, ratios = network.inputs
    constants = core.config(
        "pooler_config",
        in_t=matrix.word,
        out_t=tensor.word,
        drop=back_end.dropped_bits(tensor),
        counters=len(counters[0].fields),
        total_at=counters[0].index("counted"),
        rows=ROWS,
        pooled=config.energy_bins // ROWS,
        columns=config.views[0].duration_bins,
    )
    pooled = Stream("matrix_scaled", tensor.word, item_beats=tensor.size)
    kernel = "pooler", f"pg::matrix_pooler<{constants}, {back_end.chords(core)}>", _CORRECTION
    core.add(Kernel(*kernel, [counters[0].stream, matrix], [pooled], multipliers=1))
    scaled = [pooled, back_end.add_ratio_scaler(core, counters[1], RATIOS, ratios)]
    clocks = max(int(NETWORK_SHARE * frame_clocks(config)), 1)
    return network.attach(core, scaled, clocks=clocks), network.outputs[0].fraction


def front_end_core(config: Config, *, emulation: bool = False) -> Core:
    """Samples in; events, tallies and the matrix out. It needs no weights."""
    core = _empty_core(config, "gamma_front_end", "Pulse processor with filters", emulation)
    counted, segments, tallies = _add_front_end(core, config)
    binned, matrix = add_histogram(core, config, config.views[0], segments)
    tallies.meaning = "for each segment and each frame's end, a `channel_tally` of pulse_beats.hpp"
    add_matrix_port(core, config.views[0], _collected(core, counted + binned), matrix)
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
    least = (
        12 if filters_of(config).method == "network" else 8
    ) * config.channels + 4 * startup_clocks(config)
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
    """Returns the counters, the segments and the tallies."""
    measured = [
        Stream("pulses", word_of(PULSE), _SKEW),
        Stream("rate_estimate", Word(35), _SKEW),
        Stream("timings", Word(51), _SKEW),
        Stream("tails", Word(HEIGHT_BITS, signed=True)),
        Stream("weighings", Word(30), depth=4, item_beats=1),
    ]
    counters = _add_processor(core, config, measured)

    tallies, segments = Stream("tallies", word_of(TALLY)), Stream("piled_found", SEGMENT)
    events = Stream("listed", EVENT_WORD)
    weighed = [
        counter("counted", "pulses that are lone and in live time, those over range included"),
        counter("small", "those of them that are near the threshold"),
        counter("corrected", "1 if the network's factors apply, or would in a core with it", _FLAG),
        counter("pair_noise", "the variance of one count of pairs", _NOISE, _WEIGHT),
        counter("piled_noise", "and of piled-up segments", _NOISE, _WEIGHT),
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
    return [*counters, *weighed], segments, tallies


def _add_histogram(
    core: Core, config: Config, tallies: Stream, counters: int, terms: int
) -> tuple[Stream, Stream, Counter, Stream]:
    """Returns each channel's sums, each frame's fate, a counter, and the credits that it awaits."""
    # The tallies wait while the channels are swept. A segment and the gap after it are no shorter.
    spacing = filters_of(config).shortest_samples + 1
    tallies.depth = config.channels * config.samples_per_beat // spacing + _IN_FLIGHT
    beats = 2 * (counters + config.channels)
    sums = _buffer("sums", Word(42 + 18 * terms), config.channels)
    fates = Stream("fates", _FLAG, item_beats=1)
    saturated = counter("saturated", "tallies that found their channel full")
    credits = Stream("results_credits", Word(1), item_beats=beats)
    constants = core.config(
        "channel_config", channels=config.channels, terms=terms, packet_beats=beats
    )
    kernel = "channels", f"pg::channel_histogram<{constants}>", "gamma/channel_histogram.hpp"
    lossless, _, dropped = packet_fifo_registers("results")
    streams = [tallies, credits], [sums, fates, saturated[1]]
    core.add(Kernel(*kernel, *streams, [lossless, dropped], 1, sums.word.bits * config.channels))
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
