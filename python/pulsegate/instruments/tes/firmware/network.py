"""The kernels behind either front: from block sums and loads to packets."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from pulsegate.firmware.core import Core, Field, Kernel, Register, Stream, Word

from ..layout import BLOCKS, Layout
from ..weights import (
    CONSTANTS,
    DECODER,
    ENCODER,
    FEATURE_FRACTION,
    FEATURES,
    FILTER_REASONS,
    GAIN_TABLE,
    LOAD_WORDS,
    MATCHED,
    MATRICES,
    MEAN_FRACTION,
    SHAPE_FRACTION,
    Matrix,
)
from .interface import COUNT, GOOD_COUNTER, counter

BEGIN, END, EVERY_CHANNEL = 1 << 16, 2 << 16, 0xFFFF  # as in hls/tes/loader.hpp
CHANNEL, WORD = Word(10), Word(64, signed=True)
IN_FLIGHT = 6  # records between the queue and the verdict: enough to keep every stage busy
LOAD_CLOCKS = LOAD_WORDS + 8  # to send one channel's load on

_HOLDERS = ("encoder", "locator", "decoder", "filters", "peak")  # of MATRICES, in that order
_BUSIEST = 0.92  # of the clocks; in the rest a backlog drains and loads pass
_LEVEL = Word(17 + MEAN_FRACTION, signed=True)
_LATENT = Word(19 + MEAN_FRACTION, signed=True)
_FEATURE = Word(2 + FEATURE_FRACTION, signed=True)


def kernel(
    name: str,
    cpp_type: str,
    inputs: Sequence[Stream],
    outputs: Sequence[Stream],
    registers: Sequence[Register] = (),
    multipliers: int = 0,
    memory_bits: int = 0,
) -> Kernel:
    header = f"tes/{cpp_type.partition('<')[0].replace('weight_port', 'loader')}.hpp"
    return Kernel(
        name, f"pg::tes::{cpp_type}", header, inputs, outputs, registers, multipliers, memory_bits
    )


def framed_load(pieces: np.ndarray, channel: int = EVERY_CHANNEL) -> np.ndarray:
    """The beats that the loader takes."""
    return np.r_[BEGIN | channel, pieces.astype(np.int64), END | channel]


def block_places(layout: Layout) -> np.ndarray:
    """`C::place` of `add_to_block`."""
    places = layout.spread(2 * np.arange(BLOCKS))
    places[layout.ends - 1] += 1
    return places


@dataclass(frozen=True)
class Loads:
    """The loader's outputs."""

    requests: Stream
    words: dict[str, Stream]
    settings: Stream


def add_loader(core: Core, layout: Layout, channels: int, boot: np.ndarray) -> Loads:
    """The core starts with the `boot` load. In emulation `pieces` is a port, and must bring one."""
    pieces = Stream("pieces", Word(18))
    if not core.emulation:
        played = framed_load(boot)
        config = core.config("weight_port_config", PIECES=len(played), boot=played)
        word = Register("weights_word", Word(19), "a piece of a load", True, immediate=True)
        core.add(kernel("weight_port", f"weight_port<{config}>", [], [pieces], [word]))
        core.startup_clocks = len(played) + channels * LOAD_CLOCKS + 100
    starts = accumulate(matrix.words for matrix in MATRICES)
    names = [*map(str.upper, _HOLDERS[1:]), "SETTINGS"]
    config = core.config(
        "loader_config",
        CHANNELS=channels,
        WORDS=LOAD_WORDS,
        IDENTITY=layout.identity,
        BOOTS=not core.emulation,
        **dict(zip(names, starts, strict=True)),
    )
    words = {name: Stream(f"{name}_words", WORD) for name in _HOLDERS}
    loads = Loads(Stream("requests", CHANNEL), words, Stream("settings", WORD))
    registers = [
        counter("loads_accepted", "loads of weights that are in use"),
        counter("loads_refused", "loads that were short, damaged or for another core"),
        Register("loader_busy", Word(1), "1 while a new load would be lost", False),
    ]
    outputs = [loads.requests, *words.values(), loads.settings]
    memory = LOAD_WORDS * WORD.bits
    core.add(kernel("loader", f"loader<{config}>", [pieces], outputs, registers, 0, memory))
    return loads


def ring_slots(channels: int, record_clocks: int) -> int:
    """All channels may end together and start again, just after a load has begun."""
    return 2 * channels + -(-2 * LOAD_CLOCKS // record_clocks) + 3


def add_network(
    core: Core,
    layout: Layout,
    channels: int,
    loads: Loads,
    front: tuple[Stream, Stream],
    fields: Sequence[Field],
) -> Stream:
    """`front` is the block sums and the headers. Returns the packets."""
    sums, headers = front
    clocks = int(layout.samples * core.target.clocks_per_sample)
    jobs = {name: Stream(f"{name}_jobs", Word(1 + CHANNEL.bits)) for name in _HOLDERS}
    credits = Stream("judged", Word(1))

    def stream(name: str, word: Word, beats: int, waits: bool = False) -> Stream:
        depth = max(IN_FLIGHT * beats * waits, 16)
        return Stream(name, word, depth, item_beats=beats)

    def holder(name: str, cpp_type: str, matrix: Matrix, *streams: list[Stream], dsp: int) -> None:
        inputs = [*streams[0], jobs[name], loads.words[name]]
        bits = channels * matrix.words * (matrix.bits if matrix.columns == 1 else WORD.bits)
        core.add(kernel(name, cpp_type, inputs, streams[1], (), dsp, bits))

    def layer(name: str, matrix: Matrix, given: Stream, result: Stream, shift: int) -> None:
        banks = matrix.row_words if core.emulation else _fewest_banks(matrix, clocks)
        config = core.config(
            f"{name}_config",
            in_t=given.word,
            out_t=result.word,
            CHANNELS=channels,
            TERMS=matrix.rows,
            OUTPUTS=matrix.columns,
            SHIFT=shift,
            BITS=matrix.bits,
            ROW_WORDS=matrix.row_words,
            BANKS=banks,
        )
        holder(name, f"layer<{config}>", matrix, [given], [result], dsp=banks * matrix.per_word)

    levels = stream("levels", _LEVEL, BLOCKS, waits=True)
    means = stream("means", Word(16 + MEAN_FRACTION), BLOCKS, waits=True)
    slots = ring_slots(channels, clocks)
    config = core.config(
        "queue_config",
        CHANNELS=channels,
        SLOTS=slots,
        IN_FLIGHT=IN_FLIGHT,
        shift=np.log2(layout.lengths).astype(int),
    )
    inputs, outputs = [sums, loads.requests, credits], [*jobs.values(), levels, means]
    core.add(kernel("queue", f"queue<{config}>", inputs, outputs, (), 0, slots * BLOCKS * 21))

    latents = stream("latents", _LATENT, ENCODER.columns)
    layer("encoder", ENCODER, levels, latents, ENCODER.fraction)
    points, segments = stream("points", Word(2 * _FEATURE.bits), 1), stream("segments", Word(4), 1)
    limits, measures = stream("limits", Word(22), 1), stream("measures", _LATENT, 4, waits=True)
    config = core.config("locator_config", CHANNELS=channels)
    outputs = [points, segments, limits, measures]
    holder("locator", f"locator<{config}>", CONSTANTS, [latents], outputs, dsp=0)

    features = stream("feature_values", _FEATURE, len(FEATURES))
    place, phase = np.array(FEATURES).T
    config = core.config(
        "features_config", FEATURES=len(FEATURES), place_degree=place, phase_degree=phase
    )
    core.add(kernel("features", f"features<{config}>", [points], [features], multipliers=9))
    shapes = stream("shapes", Word(3 + SHAPE_FRACTION, signed=True), DECODER.columns)
    shift = FEATURE_FRACTION + DECODER.fraction - SHAPE_FRACTION
    layer("decoder", DECODER, features, shapes, shift)

    # A layer takes its vector in its first pass, so a whole one waits for it.
    residuals = Stream("residuals", _LEVEL, BLOCKS, item_beats=BLOCKS)
    figures = stream("figures", Word(32, signed=True), 5, waits=True)
    inputs = [shapes, measures, means]
    core.add(kernel("residual", "residual", inputs, [residuals, figures], multipliers=2))
    answers = stream("answers", Word(_LEVEL.bits + 14, signed=True), MATCHED.columns)
    layer("filters", MATCHED, residuals, answers, 0)
    findings = stream("findings", Word(26), 1)
    config = core.config(
        "peak_config", CHANNELS=channels, FILTERS=MATCHED.columns, reason=FILTER_REASONS
    )
    holder("peak", f"peak<{config}>", GAIN_TABLE, [answers, segments], [findings], dsp=1)

    packets = Stream("packets", COUNT, fields=fields)
    packets.item_beats = packets.packet_beats
    is_array = any(field.name == "channel" for field in fields)
    config = core.config("verdict_config", ARRAY=is_array, OFFSET=0x8000 * layout.signed)
    inputs = [headers, limits, findings, figures]
    core.add(kernel("verdict", f"verdict<{config}>", inputs, [packets, credits], [GOOD_COUNTER]))
    return packets


def _fewest_banks(matrix: Matrix, clocks: int) -> int:
    def keeps_up(banks: int) -> bool:
        passes, left_over = divmod(matrix.row_words, banks)
        steps = passes * max(matrix.rows, banks * matrix.per_word) + 2
        return not left_over and steps <= _BUSIEST * clocks

    return next(filter(keeps_up, range(1, matrix.row_words)), matrix.row_words)
