"""The kernels behind either front: from block sums to packets."""

from collections.abc import Sequence

import numpy as np

from pulsegate.firmware.core import DEFAULT_DEPTH, Core, Field, Stream, Word
from pulsegate.firmware.loading import BANK, WeightLoader
from pulsegate.network import Network

from ..formats import (
    FEATURE,
    FEATURE_FRACTION,
    FEATURES,
    FILTER_REASONS,
    LEVEL,
    LINEAR_FILTERS,
    MEAN_FRACTION,
    MEASURE,
    SHAPE,
)
from ..layout import BLOCKS, Layout
from ..shape_free import late_block, slope_factors
from .interface import FINDING, GOOD_COUNTER, kernel, verdict_packets
from .load import CONSTANT_WORDS, GAIN_WORDS
from .networks import filter_bank, vae_network

IN_FLIGHT = 8  # records between the queue and the verdict: enough to keep every stage busy

_BUSIEST = 0.92  # of the clocks; in the rest a backlog drains and loads pass
_MOST_CLOCKS = 400  # for a record in any stage, which bounds the latency
_MEAN = Word(16 + MEAN_FRACTION)


def block_places(layout: Layout) -> np.ndarray:
    """`C::place` of `add_to_block`."""
    places = layout.spread(2 * np.arange(BLOCKS))
    places[layout.ends - 1] += 1
    return places


def ring_slots(core: Core, layout: Layout, channels: int, load: np.ndarray) -> int:
    """All channels may end together and start again, just after a load has begun."""
    load_clocks = len(load) // 4 + IN_FLIGHT * _stage_clocks(core, layout) // 2
    return (
        2 * channels
        + -(-2 * load_clocks // int(layout.samples * core.target.clocks_per_sample))
        + 3
    )


def add_network(
    core: Core,
    layout: Layout,
    loader: WeightLoader,
    front: tuple[Stream, Stream],
    slots: int,
    fields: Sequence[Field],
) -> tuple[Stream, Stream]:
    """`front` is the block sums and the headers. Returns the packets, and each record's channel."""
    (sums, headers), channels, credits = front, loader.banks, Stream("credits", Word(1))

    def attached(network: Network, prefix: str, *inputs: Stream) -> Stream:
        before = len(core.kernels)
        [output] = network.attach(
            core, inputs, _stage_clocks(core, layout), prefix=prefix, loader=loader
        )
        # No trigger fires on the zeros with which FIFOs are sized, so these are sized here.
        for fork in (own for own in core.kernels[before:] if own.fork):
            fork.fork = False
            for branch in fork.outputs:
                branch.depth = max(IN_FLIGHT * (branch.item_beats or 1), DEFAULT_DEPTH)
        return output

    levels, held_levels = (_stream(n, LEVEL.word, BLOCKS) for n in ("levels", "held_levels"))
    first_means, items = (
        _stream("first_means", _MEAN),
        Stream("record_channels", BANK, max(slots, DEFAULT_DEPTH)),
    )
    config = core.config(
        "queue_config",
        CHANNELS=channels,
        SLOTS=slots,
        IN_FLIGHT=IN_FLIGHT,
        shift=np.log2(layout.lengths).astype(int),
    )
    outputs = [items, first_means, levels, held_levels]
    core.add(
        kernel("queue", config, [sums, credits], outputs, memory_bits=slots * BLOCKS * _MEAN.bits)
    )

    filtered = attached(filter_bank("measures"), "measures_", levels)
    measures = _stream("measures", MEASURE.word, LINEAR_FILTERS["measures"][1])
    places, sizes = _stream("places", Word(FEATURE_FRACTION)), _stream("sizes", Word(17))
    points, scalings = _stream("points", Word(2 * FEATURE.bits)), _stream("scalings", Word(59))
    segments, limits = _stream("segments", Word(4)), _stream("limits", Word(22))
    ripples = Stream("ripples", Word(16))
    core.add(
        kernel(
            "locator",
            core.config("locator_config", CHANNELS=channels),
            [filtered, *loader.holder("locator", CONSTANT_WORDS)],
            [measures, places, sizes, points, scalings, segments, limits, ripples],
            memory_bits=channels * CONSTANT_WORDS * 21,
        )
    )

    features = _stream("feature_values", FEATURE.word, len(FEATURES))
    for_timing = Stream("timing_features", FEATURE.word, item_beats=len(FEATURES))
    point = _stream("point", FEATURE.word, 2)
    place, phase = np.array(FEATURES).T
    config = core.config(
        "features_config", FEATURES=len(FEATURES), place_degree=place, phase_degree=phase
    )
    core.add(kernel("features", config, [points], [features, for_timing, point], multipliers=9))
    timings = attached(filter_bank("timing"), "timing_", for_timing)
    figures = _stream("figures", Word(32, signed=True), 4)
    core.add(
        kernel("height", None, [measures, places, first_means, timings], [figures], multipliers=3)
    )

    shapes = Stream("shapes", SHAPE.word, BLOCKS, item_beats=BLOCKS)
    pulses, unjudged = _stream("pulses", LEVEL.word, BLOCKS), Stream("unjudged", LEVEL.word)
    core.add(
        kernel("scaler", None, [held_levels, scalings], [shapes, pulses, unjudged], multipliers=2)
    )
    drawn = attached(vae_network(), "vae_", shapes, features, point)
    residuals, powers = (
        Stream("residuals", LEVEL.word, item_beats=BLOCKS),
        _stream("powers", Word(31)),
    )
    core.add(kernel("residual", None, [drawn, sizes, pulses], [residuals, powers], multipliers=2))

    answers, findings = (
        attached(filter_bank("matched"), "matched_", residuals),
        _stream("findings", FINDING),
    )
    config = core.config(
        "peak_config",
        answer_t=answers.word,
        CHANNELS=channels,
        FILTERS=len(FILTER_REASONS),
        reason=FILTER_REASONS,
    )
    inputs = [answers, segments, *loader.holder("peak", GAIN_WORDS)]
    core.add(kernel("peak", config, inputs, [findings], (), 1, channels * GAIN_WORDS * 32))
    config = core.config(
        "shape_free_config", slope_factor=slope_factors(layout).astype(int), LATE=late_block(layout)
    )
    shape_free = Stream("shape_free_findings", FINDING)
    core.add(kernel("shape_free", config, [unjudged, ripples], [shape_free], multipliers=3))

    config, packets = verdict_packets(core, fields, layout.signed)
    inputs = [headers, limits, findings, shape_free, figures, powers]
    core.add(kernel("verdict", config, inputs, [packets, credits], [GOOD_COUNTER]))
    return packets, items


def _stage_clocks(core: Core, layout: Layout) -> int:
    return min(int(_BUSIEST * layout.samples * core.target.clocks_per_sample), _MOST_CLOCKS)


def _stream(name: str, word: Word, beats: int = 1) -> Stream:
    """With room for all the records in flight."""
    return Stream(name, word, max(IN_FLIGHT * beats, DEFAULT_DEPTH), item_beats=beats)
