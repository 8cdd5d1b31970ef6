"""The kernels from ADC codes to energy-duration matrices, and the packets that carry a frame."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace

from pulsegate.firmware.core import Core, Field, Kernel, Register, Stream, Word
from pulsegate.firmware.plumbing import packet_fifo

from ..config import Config, View
from ..reference import Histogram
from ..settings import Tuning
from .lanes import Beats

RATE_FRACTION = 32  # fractional bits of a rate, in pulses a sample
COUNT = Word(24)  # these two are `count_t` and `counter_t` in beats.hpp
COUNTER = Word(40)
SEGMENT = Word(32)
_ONE_A_BEAT = Beats(1)
_CREDITS = 30  # more bins than are on their way while a credit comes back

_SHARED_COUNTERS = ("samples", "clipped")  # the rest are counted for each view
COUNTERS = tuple(field.name for field in fields(Histogram) if field.name != "matrix")

Counter = tuple[Field, Stream]  # one value a frame


@dataclass(frozen=True)
class Counters:
    """A stream of every frame's counters, and what they are, in order."""

    stream: Stream
    fields: Sequence[Field]

    def index(self, name: str) -> int:
        return [field.name for field in self.fields].index(name)


@dataclass(frozen=True)
class AnalyserFeed:
    """The streams that the intake and the tracker write for an analyser."""

    beats: Beats
    probes: Stream
    settings: Stream
    findings: Stream

    @classmethod
    def of(cls, core: Core, config: Config) -> "AnalyserFeed":
        beats = Beats.of(core, config)
        return cls(
            beats,
            Stream("probes", beats.probes, item_beats=beats.in_frame(config)),
            Stream("analysis", Word(56), depth=2, item_beats=1),
            Stream("findings", Word(54), depth=2, item_beats=1),
        )


def add_front_end(
    core: Core, config: Config, tuning: Tuning | None, analysers: Sequence[AnalyserFeed] = ()
) -> tuple[Counters, list[Stream]]:
    """Everything before the network. Returns the counters and each view's matrix."""
    counters, segments = add_segmenters(core, config, tuning, config.views, analysers)
    matrices = []
    for view, found in zip(config.views, segments, strict=True):
        counted, matrix = add_histogram(core, config, view, found, Beats.of(core, config))
        counters += counted
        matrices.append(matrix)
    return add_collector(core, counters), matrices


def add_segmenters(
    core: Core,
    config: Config,
    tuning: Tuning | None,
    views: Sequence[View],
    analysers: Sequence[AnalyserFeed] = (),
    longest: int | None = None,
) -> tuple[list[Counter], list[Stream]]:
    """The `samples` port, the settings, a tracker if it is tuned, and each view's segments.

    Those that are too long for their matrix are measured only if `longest` asks for that.
    """
    beats, readers = Beats.of(core, config), f"{indices(views)}, {indices(analysers)}"
    frame, lanes = beats.in_frame(config), beats.lanes
    untracked = Stream("levels", beats.levels, item_beats=frame)
    levels = [Stream(f"{view.name}_levels", beats.corrected, item_beats=frame) for view in views]
    shapings = [Stream(f"{view.name}_shaping", Word(64), depth=2, item_beats=1) for view in views]
    to_readers = [untracked, *shapings, *(analyser.settings for analyser in analysers)]
    gain = tuning.gain if tuning else 0
    registers = [*_registers(config, views), *(_meter_gain(gain) for _ in analysers)]
    counters = _add_intake(core, config, views, gain, readers, to_readers, registers)

    cpp_type = f"pg::untracked<{lanes}, {indices(views)} >"
    if tuning:
        constants = core.config("baseline_tracker_config", lanes=lanes, **asdict(tuning.tracking))
        cpp_type = f"pg::baseline_tracker<{constants}, {readers} >"
    outputs = [
        *levels,
        *(analyser.probes for analyser in analysers),
        *(analyser.findings for analyser in analysers),
    ]
    kernel = "baseline_tracker", cpp_type, "gamma/baseline_tracker.hpp"
    core.add(Kernel(*kernel, [untracked], outputs, multipliers=3 * lanes + 2 if tuning else 0))

    segments = []
    for view, level, shaping in zip(views, levels, shapings, strict=True):
        idle = counter(f"{view.name}_idle", "samples in no segment")
        total = counter(
            f"{view.name}_total_energy", "sum of the codes above the threshold", COUNTER
        )
        shortest, slots = _listing(view, beats)
        constants = core.config(
            f"{view.name}_segmenter_config",
            lanes=lanes,
            cancel_twice=int(view.cancel_twice),
            shortest=shortest,
            slots=slots,
            longest=longest or view.max_duration,
        )
        found = Stream(f"{view.name}_segments", beats.segments(slots))
        kernel = f"{view.name}_segmenter", f"pg::segmenter<{constants}>", "gamma/segmenter.hpp"
        multipliers = (1 + view.cancel_twice) * lanes + 2 * slots
        core.add(Kernel(*kernel, [level, shaping], [found, idle[1], total[1]], (), multipliers))
        counters += [idle, total]
        segments.append(found)
    return counters, segments


def _listing(view: View, beats: Beats) -> tuple[int, int]:
    """The shortest segment that a beat lists, and how many of those it can hold."""
    shortest = min(view.min_duration, beats.lanes - 1)
    return shortest, -(-beats.lanes // (shortest + 1))


def _copies(view: View, beats: Beats) -> int:
    """A RAM takes one segment a clock, and a CPU's any number."""
    return 1 if beats.for_cpu else _listing(view, beats)[1]


def add_histogram(
    core: Core, config: Config, view: View, segments: Stream, beats: Beats = _ONE_A_BEAT
) -> tuple[list[Counter], Stream]:
    copies = _copies(view, beats)
    bins, count = config.energy_bins * view.duration_bins, Word(config.count_bits)
    constants = core.config(
        f"{view.name}_histogram_config",
        lanes=beats.lanes,
        slots=_listing(view, beats)[1],
        copies=copies,
        bin_t=count,
        most=count.high,
        energy_bins=config.energy_bins,
        duration_bins=view.duration_bins,
        min_duration=view.min_duration,
        max_duration=view.max_duration,
        duration_shift=view.duration_shift,
        noise_bins=view.noise_bins,
        single_samples=view.single_samples,
        credits=_CREDITS,
    )
    counters = [
        counter(f"{view.name}_segments", "out of range + saturated + the matrix's sum"),
        counter(f"{view.name}_out_of_range", "segments cut, clipped or outside the matrix"),
        counter(f"{view.name}_saturated", "segments that found their bin full"),
        counter(f"{view.name}_isolated", "segments in range that look like a lone pulse"),
    ]
    if copies > 1:  # `saturated` comes a pass later, by when another frame may have ended
        counters = [(field, replace(stream, depth=3)) for field, stream in counters]
    matrix = Stream(f"{view.name}_bins", count, item_beats=bins)
    read_out = Stream(f"{view.name}_read_out", count, _CREDITS + 1, item_beats=bins)
    credits = Stream(f"{view.name}_credits", Word(1), _CREDITS + 1, item_beats=bins)
    kernel = f"{view.name}_histogram", f"pg::histogram<{constants}>", "gamma/histogram.hpp"
    outputs = [read_out, *(stream for _, stream in counters)]
    memory_bits = 2 * copies * bins * count.bits
    core.add(Kernel(*kernel, [segments, credits], outputs, memory_bits=memory_bits))
    kernel = f"{view.name}_relay", f"pg::bin_relay<{count.cpp}>", "gamma/histogram.hpp"
    core.add(Kernel(*kernel, [read_out], [matrix, credits]))
    return counters, matrix


def add_collector(core: Core, counters: Sequence[Counter], name: str = "counter") -> Counters:
    fields, streams = zip(*counters, strict=True)
    out = Stream(f"{name}_values", COUNTER, item_beats=len(fields))
    words = ", ".join(stream.word.cpp for stream in streams)
    kernel = f"{name}_collector", f"pg::collector<{words} >", "gamma/collector.hpp"
    core.add(Kernel(*kernel, streams, [out]))
    return Counters(out, fields)


def add_port(
    core: Core, name: str, bits: int, counters: Counters, body: Stream, fields: Sequence[Field]
) -> None:
    """An output port with a packet for each frame."""
    packet_fifo(
        core, add_packer(core, name, bits, counters, body, fields), name, buffered_packets=1
    )


def add_packer(
    core: Core, name: str, bits: int, counters: Counters, body: Stream, fields: Sequence[Field]
) -> Stream:
    """A packet for each frame: its counters, then the fields of `body`."""
    header = [Field(f.name, f.meaning, beats=64 // bits, scale=f.scale) for f in counters.fields]
    packets = Stream(f"{name}_packets", Word(bits), fields=[*header, *fields])
    packets.item_beats = packets.packet_beats
    constants = core.config(
        f"{name}_packer_config",
        beat_bits=bits,
        counters=len(header),
        body_t=body.word,
        body_beats=body.item_beats,
    )
    kernel = f"{name}_packer", f"pg::packer<{constants}>", "gamma/packer.hpp"
    core.add(Kernel(*kernel, [counters.stream, body], [packets]))
    return packets


def add_matrix_port(core: Core, view: View, counters: Counters, matrix: Stream) -> None:
    meaning = f"segments by energy and duration, {view.duration_bins} durations to a row"
    fields = [Field("matrix", meaning, count=matrix.item_beats)]
    add_port(core, matrix_port(view), 16, counters, matrix, fields)


def matrix_port(view: View) -> str:
    return f"{view.name}_matrix"


def counter_name(view: View, name: str) -> str:
    """What a packet calls one of a Histogram's counters."""
    return name if name in _SHARED_COUNTERS else f"{view.name}_{name}"


def counter_names(config: Config) -> list[str]:
    return list(dict.fromkeys(counter_name(v, name) for v in config.views for name in COUNTERS))


def frame_clocks(config: Config) -> int:
    return round(config.frame_samples * config.target.clocks_per_sample)


def startup_clocks(config: Config) -> int:
    """After a reset `samples` waits this long, while the histograms are cleared."""
    return config.energy_bins * max(view.duration_bins for view in config.views) + 16


def read_out_clocks(config: Config) -> int:
    """A histogram with copies makes two passes."""
    beats = Beats(config.samples_per_beat)
    rows = max(view.duration_bins * min(_copies(view, beats), 2) for view in config.views)
    return config.energy_bins * rows


def settings(config: Config) -> dict[str, int]:
    """The design's own value of each of the front end's run-time settings."""
    return {register.name: register.value for register in _registers(config, config.views)}


def _add_intake(
    core: Core,
    config: Config,
    views: Sequence[View],
    meter_gain: int,
    readers: str,
    to_readers: Sequence[Stream],
    registers: Sequence[Register],
) -> list[Counter]:
    code, beats = Word(16, config.adc.signed), Beats.of(core, config)
    constants = core.config(
        "intake_config",
        lanes=beats.lanes,
        whole_beats=int(not beats.for_cpu),
        startup_clocks=startup_clocks(config),
        code_t=code,
        lowest=config.adc.lowest,
        highest=config.adc.highest,
        frame_samples=config.frame_samples,
        baseline=config.adc.baseline,
        negative=int(config.adc.sign < 0),
        meter_gain=meter_gain,
    )
    designed = ", ".join(core.config(f"{view.name}_settings", **_shaping(view)) for view in views)
    counters = [
        counter("frame", "frames since reset, from 0; wraps at 2^32", Word(32)),
        counter("samples", "the frame's length"),
        counter("clipped", "samples at either end of the ADC's range"),
        counter("known_rate", "pulses a sample as supplied, or 0", Word(32), 2**-RATE_FRACTION),
    ]
    samples = samples_port(config, beats.lanes)
    kernel = "intake", f"pg::intake<{constants}, {readers}, {designed}>", "gamma/intake.hpp"
    core.add(Kernel(*kernel, [samples], [*to_readers, *(s for _, s in counters)], registers))
    return counters


def samples_port(config: Config, lanes: int) -> Stream:
    word = Word(16 * lanes, config.adc.signed and lanes == 1)
    codes = "An ADC code" if lanes == 1 else f"{lanes} ADC codes, the oldest in the low bits,"
    meaning = f"{codes} a beat. TLAST is ignored: the core counts out the frames."
    beats = Beats(lanes).in_frame(config)
    return Stream("samples", word, framed=True, item_beats=beats, meaning=meaning)


def indices(readers: Sequence[object]) -> str:
    """The C++ type that gives a kernel a stream for each of them."""
    return f"pg::indices<{', '.join(map(str, range(len(readers))))}>"


def _meter_gain(value: int) -> Register:
    meaning = "energy bins per code of the analyser's sum, times 2^24"
    return Register("spectrum_gain", Word(24), meaning, True, value)


_FRAME_MEANING = "samples in a frame, in whole beats; 0 for the design's"
_SHAPING: Mapping[str, tuple[Word, str]] = {
    "pole_zero": (Word(16), "a in y[n] = x[n] - a x[n-1], times 2^16"),
    "threshold": (Word(16), "a segment starts where y exceeds this, in codes"),
    "hold": (Word(8), "samples that a segment goes on after y last exceeded the threshold"),
    "gain": (Word(24), "energy bins per code of a segment's sum, times 2^24"),
}


def _shaping(view: View) -> dict[str, int]:
    values = view.pole_zero_code, view.threshold, view.hold_samples, view.gain_code
    return dict(zip(_SHAPING, values, strict=True))


def _registers(config: Config, views: Sequence[View]) -> list[Register]:
    adc = config.adc
    rows = [
        ("apply", Word(1), "while 1, the settings are adopted at each frame's start", 1),
        ("frame_samples", COUNT, _FRAME_MEANING, config.frame_samples),
        ("baseline", Word(16, adc.signed), "where tracking starts in each frame", adc.baseline),
        ("negative", Word(1), "1 if pulses go downwards", int(adc.sign < 0)),
        ("known_rate", Word(32), "pulses a sample, times 2^32; 0 to use the estimate", 0),
        *(
            (f"{view.name}_{name}", word, meaning, _shaping(view)[name])
            for name, (word, meaning) in _SHAPING.items()
            for view in views
        ),
    ]
    return [Register(name, word, meaning, True, value) for name, word, meaning, value in rows]


def counter(name: str, meaning: str, word: Word = COUNT, scale: float = 1.0) -> Counter:
    return Field(name, meaning, scale=scale), Stream(f"count_{name}", word, depth=2, item_beats=1)
