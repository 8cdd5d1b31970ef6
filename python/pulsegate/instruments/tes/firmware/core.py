"""The tagger's IP core: capture, normaliser, autoencoder, scorer and verdict."""

from collections.abc import Sequence
from pathlib import Path

from pulsegate.designs import Design
from pulsegate.errors import PulsegateError
from pulsegate.firmware.core import Core, Field, Kernel, Register, Stream, Word
from pulsegate.firmware.plumbing import fork, gate
from pulsegate.network import Network, load_network

from ..config import Config
from ..reference import block_samples
from ..settings import (
    QUANTIZED_FILTERS,
    SAMPLE_FRACTION,
    SCORE_BITS,
    SCORE_FRACTION,
    Settings,
    check_inputs,
)

FLAGS = ("short", "long", "flat", "clipped")  # the bits of `flags`, lowest first

_CODE = Word(16)
_EXTENT = Word(49)
_RECIPROCAL_CLOCKS = 96  # from a record's last sample until its replay starts, with a margin
# What middle layers of 32 units and the filters may add to the latency of a record of 1024 clocks.
_MIDDLE_LAYER_CLOCKS, _FILTER_CLOCKS = 350, 235
BUFFERED_RESULTS = 128


def build_core(design: Design[Config], *, emulation: bool = False) -> Core:
    settings = Settings.of(design)
    target, samples = design.config.target, settings.record_samples
    if target.clocks_per_sample < 1:
        raise PulsegateError(
            f"{design.name}: the normaliser takes one sample a clock, so target.sample_rate_hz "
            f"can be at most {target.clock_mhz * 1e6:g}: lower it or raise target.clock_mhz"
        )
    summary = f"Tags TES records of {samples} samples as good or bad with an autoencoder."
    core = Core("tes_tagger", target, summary, emulation, item_samples=samples)
    clocks = int(samples * target.clocks_per_sample)

    codes, extents, headers = _capture(core, settings)
    normalised, spans = _normaliser(core, codes, extents)
    to_network, records = fork(core, normalised, 2)
    width = (design.trained_config or design.config).model.width
    middle = _MIDDLE_LAYER_CLOCKS * max(width, 32) ** 2 // 32**2
    [outputs] = _network(design.quantized_model, samples).attach(
        core, [to_network], clocks=clocks, latency_clocks=2 * clocks + _latency(middle, clocks)
    )
    scores = _scorer(core, design, records, outputs, spans, clocks)
    gate(core, _verdict(core, settings, headers, scores), buffered_packets=BUFFERED_RESULTS)
    return core


def normaliser_core(design: Design[Config]) -> Core:
    """From raw samples to normalised records."""
    return build_core(design).only(["capture", "reciprocal", "normaliser"], "tes_normaliser")


def scorer_core(design: Design[Config]) -> Core:
    """From records and their reconstructions to verdicts."""
    core = build_core(design)
    names = [kernel.name for kernel in core.kernels]
    return core.only(names[names.index("residual") :], "tes_scorer")


def _network(model_file: Path, record_samples: int) -> Network:
    network = load_network(model_file)
    check_inputs(model_file, network.inputs[0].size, record_samples)
    return network


def _capture(core: Core, settings: Settings) -> tuple[Stream, Stream, Stream]:
    digitizer, length = settings.digitizer, settings.record_samples
    rail, count = Word(16, digitizer.signed), Word(32)
    config = core.config(
        "capture_config",
        rail_t=rail,
        SAMPLES=length,
        THRESHOLD=settings.threshold_code,
        NEGATIVE=digitizer.negative,
        LOW_CODE=digitizer.low_code,
        HIGH_CODE=digitizer.high_code,
        FLAT_SPAN=digitizer.flat_span_codes,
    )
    step = f"2^-{SCORE_FRACTION[settings.kind]}"
    registers = [
        Register("apply", Word(1), "while 1, the settings are adopted at each record", True, 1),
        Register("threshold", Word(SCORE_BITS), f"the highest good score, in steps of {step}",
                 True, settings.threshold_code),
        Register("negative", Word(1), "1 if pulses go down", True, int(digitizer.negative)),
        Register("low_code", rail, "this code or less is clipped", True, digitizer.low_code),
        Register("high_code", rail, "this code or more is clipped", True, digitizer.high_code),
        Register("flat_span", _CODE, "a record that spans no more codes is flat", True,
                 digitizer.flat_span_codes),
        Register("samples_taken", count, "beats taken from `samples`, modulo 2^32", False),
        Register("records_taken", count, "records ended, modulo 2^32", False),
        Register("records_misframed", count, "short and long records, modulo 2^32", False),
    ]  # fmt: skip
    samples = Stream("samples", _CODE, framed=True, item_beats=length)
    codes = Stream("codes", _CODE, depth=length + _RECIPROCAL_CLOCKS, item_beats=length)
    # Deep enough that a burst of short records waits here while a whole one is being scored.
    extents = Stream("extents", _EXTENT, depth=32, item_beats=1)
    headers = Stream("headers", Word(len(FLAGS) + 48), depth=64, item_beats=1)
    outputs = (codes, extents, headers)
    core.add(_kernel("capture", f"capture<{config}>", [samples], outputs, registers=registers))
    return outputs


def _normaliser(core: Core, codes: Stream, extents: Stream) -> tuple[Stream, Stream]:
    divided = Stream("divided_extents", _EXTENT, depth=32, item_beats=1)
    reciprocals = Stream("reciprocals", Word(34), depth=32, item_beats=1)
    spans = Stream("spans", _CODE, item_beats=1)
    core.add(_kernel("reciprocal", "reciprocal", [extents], [divided, reciprocals, spans]))
    normalised = Stream("normalised", Word(SAMPLE_FRACTION), item_beats=core.item_samples)
    inputs = [codes, divided, reciprocals]
    core.add(_kernel("normaliser", "normaliser", inputs, [normalised], multipliers=2))
    return normalised, spans


def _scorer(
    core: Core, design: Design[Config], records: Stream, outputs: Stream, spans: Stream, clocks: int
) -> Stream:
    kind, samples = Settings.of(design).kind, core.item_samples
    sums = Stream("sums", Word(32, signed=True), item_beats=1)
    squares = Stream("squares", Word(49), item_beats=1)
    peaks = []
    if kind == "paper":
        config = core.config("residual_config", output_t=outputs.word, SAMPLES=samples)
        cpp_type = f"residual_sums<{config}>"
        core.add(_kernel("residual", cpp_type, [records, outputs], [sums, squares], multipliers=1))
    else:
        filters = _network(design.trained_file(QUANTIZED_FILTERS), samples)
        [summed] = filters.inputs
        blocks = Stream("block_sums", summed.word, depth=summed.size, item_beats=summed.size)
        config = core.config(
            "residual_config",
            output_t=outputs.word,
            block_t=blocks.word,
            SAMPLES=samples,
            BLOCK=block_samples(samples),
            BLOCK_FRACTION=summed.fraction,
        )
        cpp_type, written = f"residual_blocks<{config}>", [sums, squares, blocks]
        core.add(_kernel("residual", cpp_type, [records, outputs], written, multipliers=1))
        [answers] = filters.attach(
            core, [blocks], clocks, summed.size + _latency(_FILTER_CLOCKS, clocks)
        )
        peaks = [Stream("peaks", Word(21), item_beats=1)]
        config = core.config("peak_config", FILTERS=filters.outputs[0].shape[0])
        core.add(_kernel("peak", f"peak<{config}>", [answers], peaks))

    powers = Stream("powers", Word(45), item_beats=1)
    config = core.config("variance_config", SAMPLES=samples, CENTRED=kind != "paper")
    core.add(_kernel("variance", f"variance<{config}>", [sums, squares], [powers]))
    scores = Stream("scores", Word(SCORE_BITS), item_beats=1)
    config = core.config("scorer_config", FRACTION=SCORE_FRACTION[kind])
    core.add(_kernel("scorer", f"{kind}_scorer<{config}>", [powers, *peaks, spans], [scores]))
    return scores


def _verdict(core: Core, settings: Settings, headers: Stream, scores: Stream) -> Stream:
    flags = ", ".join(f"{1 << bit} {flag}" for bit, flag in enumerate(FLAGS))
    fields = [
        Field("record", "the record's number since reset, modulo 2^32"),
        Field("score", "all ones if the record is flagged", scale=settings.score_step),
        Field("good", "1 if no flag is set and the score is at most the threshold"),
        Field("flags", f"the sum of: {flags}"),
    ]
    packets = Stream("packets", Word(32), fields=fields, item_beats=len(fields))
    good = Register("records_good", Word(32), "records tagged good, modulo 2^32", False)
    core.add(_kernel("verdict", "verdict", [headers, scores], [packets], registers=[good]))
    return packets


def _latency(allowance: int, clocks: int) -> int:
    """The allowance grows with the clocks that a record takes, and never shrinks."""
    return allowance * max(clocks, 1024) // 1024


def _kernel(
    name: str,
    cpp_type: str,
    inputs: Sequence[Stream],
    outputs: Sequence[Stream],
    *,
    registers: Sequence[Register] = (),
    multipliers: int = 0,
) -> Kernel:
    header = f"tes/dense/{name}.hpp"
    return Kernel(name, f"pg::tes::{cpp_type}", header, inputs, outputs, registers, multipliers)
