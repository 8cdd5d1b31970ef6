"""The dense network's core: capture, normaliser, autoencoder, scorer and verdict."""

from collections.abc import Sequence
from pathlib import Path

from pulsegate.designs import Design
from pulsegate.firmware.core import Core, Kernel, Stream, Word
from pulsegate.firmware.plumbing import fork, packet_fifo
from pulsegate.network import Network, load_network

from ..config import Config
from ..dense.formats import QUANTIZED_FILTERS, SAMPLE_FRACTION, check_inputs
from ..dense.reference import block_samples
from ..settings import SCORE_BITS, SCORE_FRACTIONS, Settings
from .interface import (
    BUFFERED_RESULTS,
    GOOD_COUNTER,
    HEADER,
    add_capture,
    kernel,
    record_core,
    verdict_fields,
    verdict_packets,
)

_FLAG_BITS = 4
_CODE = Word(16)
_EXTENT = Word(49)
_RECIPROCAL_CLOCKS = 96  # from a record's last sample until its replay starts, with a margin
# What middle layers of 32 units and the filters may add to the latency of a record of 1024 clocks.
_MIDDLE_LAYER_CLOCKS, _FILTER_CLOCKS = 350, 235


def dense_core(design: Design[Config], *, emulation: bool = False) -> Core:
    settings = Settings.of(design)
    target, samples = design.config.target, settings.record_samples
    summary = f"Tags TES records of {samples} samples as good or bad with an autoencoder."
    core = record_core(design, summary, emulation)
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
    packet_fifo(core, _verdict(core, settings, headers, scores), buffered_packets=BUFFERED_RESULTS)
    return core


def normaliser_core(design: Design[Config]) -> Core:
    """From raw samples to normalised records."""
    return dense_core(design).only(["capture", "reciprocal", "normaliser"], "tes_normaliser")


def scorer_core(design: Design[Config]) -> Core:
    """From records and their reconstructions to verdicts."""
    core = dense_core(design)
    names = [kernel.name for kernel in core.kernels]
    return core.only(names[names.index("residual") :], "tes_scorer")


def network_taps(core: Core) -> list[str]:
    """The streams into and out of the autoencoder and, if there are filters, into those."""
    residual = next(kernel for kernel in core.kernels if kernel.name == "residual")
    return [stream.name for stream in (*residual.inputs, *residual.outputs[2:])]


def _network(model_file: Path, record_samples: int) -> Network:
    network = load_network(model_file)
    check_inputs(model_file, network.inputs[0].size, record_samples)
    return network


def _capture(core: Core, settings: Settings) -> tuple[Stream, Stream, Stream]:
    length = settings.record_samples
    codes = Stream("codes", _CODE, depth=length + _RECIPROCAL_CLOCKS, item_beats=length)
    # Deep enough that a burst of short records waits here while a whole one is being scored.
    extents = Stream("extents", _EXTENT, depth=32, item_beats=1)
    headers = Stream("headers", HEADER, depth=64, item_beats=1)
    add_capture(core, settings, "dense/ranger", [], [codes, extents, headers])
    return codes, extents, headers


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
    config = core.config("scorer_config", FRACTION=SCORE_FRACTIONS[kind])
    core.add(_kernel("scorer", f"{kind}_scorer<{config}>", [powers, *peaks, spans], [scores]))
    return scores


def _verdict(core: Core, settings: Settings, headers: Stream, scores: Stream) -> Stream:
    config, packets = verdict_packets(core, verdict_fields(settings, _FLAG_BITS), signed=False)
    core.add(kernel("verdict", config, [headers, scores], [packets], [GOOD_COUNTER]))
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
    multipliers: int = 0,
) -> Kernel:
    header = f"tes/dense/{name}.hpp"
    return Kernel(name, f"pg::tes::dense::{cpp_type}", header, inputs, outputs, (), multipliers)
