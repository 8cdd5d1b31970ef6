"""The kernels behind either front: from block sums to packets."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pulsegate.firmware.core import DEFAULT_DEPTH, Core, Field, Stream, Word
from pulsegate.firmware.loading import BANK, WeightLoader
from pulsegate.firmware.target import Target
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
from .grading import add_grade_scale, add_grading
from .interface import FINDING, GOOD_COUNTER, IN_FLIGHT, kernel, per_record, verdict_packets
from .load import CONSTANT_WORDS, GAIN_WORDS
from .networks import filter_bank, vae_network

_BUSIEST = 0.92  # of the clocks; in the rest a backlog drains and loads pass
_MOST_CLOCKS = 400  # for a record in any stage, which bounds the latency
_FEWEST_SPARES = 24  # so that a burst in a few channels stalls nothing
_MEAN = Word(16 + MEAN_FRACTION)


def block_tables(layout: Layout) -> dict[str, Any]:
    """What `block_pair` in hls/tes/formats.hpp needs."""
    places = layout.spread(2 * np.arange(BLOCKS))
    places[layout.ends - 1] += 1
    return {
        "SPLIT": layout.split,
        "SPLIT_AT": int(layout.starts[layout.split]),
        "shift": np.log2(layout.lengths).astype(int),
        "place": places,
        "block_end": layout.ends,
    }


def spare_slots(core: Core, layout: Layout, channels: int, load: np.ndarray) -> int:
    """All channels' records may close together, just after a load has begun."""
    load_clocks = len(load) // 4 + IN_FLIGHT * _stage_clocks(core.target, layout) // 2
    record_clocks = int(layout.samples * core.target.clocks_per_sample)
    return max(channels + -(-2 * load_clocks // record_clocks) + 3, _FEWEST_SPARES)


def highest_rate(target: Target, layout: Layout) -> float:
    """The mean pulses in a record's length, over all channels, up to which the network keeps up."""
    return layout.samples * target.clocks_per_sample / _stage_clocks(target, layout)


def add_network(
    core: Core,
    layout: Layout,
    loader: WeightLoader,
    front: Sequence[Stream],
    slots: int,
    fields: Sequence[Field],
) -> tuple[Stream, Stream]:
    """`front` is the blocks, an array's rooms and the headers. Returns packets and channels."""
    (blocks, *rooms, headers), channels, credits = front, loader.banks, Stream("credits", Word(1))

    def attached(network: Network, prefix: str, *inputs: Stream) -> Stream:
        before = len(core.kernels)
        [output] = network.attach(
            core, inputs, _stage_clocks(core.target, layout), prefix=prefix, loader=loader
        )
        # No trigger fires on the zeros with which FIFOs are sized, so these are sized here.
        for fork in (own for own in core.kernels[before:] if own.fork):
            fork.fork = False
            for branch in fork.outputs:
                branch.depth = max(IN_FLIGHT * (branch.item_beats or 1), DEFAULT_DEPTH)
        return output

    means, items = per_record("means", _MEAN, BLOCKS), Stream("record_channels", BANK, slots)
    config = core.config(
        "queue_config", CHANNELS=channels, SPLIT=layout.split, SPARES=slots, IN_FLIGHT=IN_FLIGHT
    )
    memory = ((channels + slots) * BLOCKS + channels * layout.split) * _MEAN.bits
    core.add(kernel("queue", config, [blocks, credits], [items, means], memory_bits=memory))
    mended = add_grading(core, layout, loader, means, rooms)
    levels, held_levels, first_means = mended.levels, mended.held_levels, mended.first_means

    filtered = attached(filter_bank("measures"), "measures_", levels)
    measures = per_record("measures", MEASURE.word, LINEAR_FILTERS["measures"][1])
    places, sizes = per_record("places", Word(FEATURE_FRACTION)), per_record("sizes", Word(17))
    points, scalings = (
        per_record("points", Word(2 * FEATURE.bits)),
        per_record("scalings", Word(59)),
    )
    segments, limits = per_record("segments", Word(4)), per_record("limits", Word(25))
    ripples = Stream("ripples", Word(16))
    core.add(
        kernel(
            "locator",
            core.config("locator_config", CHANNELS=channels),
            [filtered, mended.grades, *loader.holder("locator", CONSTANT_WORDS)],
            [measures, places, sizes, points, scalings, segments, limits, ripples],
            memory_bits=channels * CONSTANT_WORDS * 21,
        )
    )

    features = per_record("feature_values", FEATURE.word, len(FEATURES))
    for_timing = Stream("timing_features", FEATURE.word, item_beats=len(FEATURES))
    for_grades = per_record("grade_features", FEATURE.word, len(FEATURES))
    point = per_record("point", FEATURE.word, 2)
    place, phase = np.array(FEATURES).T
    config = core.config(
        "features_config", FEATURES=len(FEATURES), place_degree=place, phase_degree=phase
    )
    core.add(
        kernel(
            "features", config, [points], [features, for_timing, for_grades, point], multipliers=9
        )
    )
    timings = attached(filter_bank("timing"), "timing_", for_timing)
    scaled = add_grade_scale(core, loader, for_grades, mended.heights, timings)
    figures = per_record("figures", Word(32, signed=True), 4)
    core.add(
        kernel("height", None, [measures, places, first_means, *scaled], [figures], multipliers=3)
    )

    shapes = Stream("shapes", SHAPE.word, BLOCKS, item_beats=BLOCKS)
    pulses, unjudged = per_record("pulses", LEVEL.word, BLOCKS), Stream("unjudged", LEVEL.word)
    core.add(
        kernel("scaler", None, [held_levels, scalings], [shapes, pulses, unjudged], multipliers=2)
    )
    drawn = attached(vae_network(), "vae_", shapes, features, point)
    residuals, powers = (
        Stream("residuals", LEVEL.word, item_beats=BLOCKS),
        per_record("powers", Word(31)),
    )
    core.add(kernel("residual", None, [drawn, sizes, pulses], [residuals, powers], multipliers=2))

    answers, findings = (
        attached(filter_bank("matched"), "matched_", residuals),
        per_record("findings", FINDING),
    )
    config = core.config(
        "peak_config",
        answer_t=answers.word,
        CHANNELS=channels,
        FILTERS=len(FILTER_REASONS),
        reason=FILTER_REASONS,
    )
    inputs = [answers, segments, mended.widenings, *loader.holder("peak", GAIN_WORDS)]
    core.add(kernel("peak", config, inputs, [findings], (), 1, channels * GAIN_WORDS * 64))
    config = core.config(
        "shape_free_config", slope_factor=slope_factors(layout).astype(int), LATE=late_block(layout)
    )
    shape_free = Stream("shape_free_findings", FINDING)
    core.add(kernel("shape_free", config, [unjudged, ripples], [shape_free], multipliers=3))

    config, packets = verdict_packets(core, fields, layout.signed)
    inputs = [headers, limits, findings, shape_free, figures, powers]
    core.add(kernel("verdict", config, inputs, [packets, credits], [GOOD_COUNTER]))
    return packets, items


def _stage_clocks(target: Target, layout: Layout) -> int:
    return min(int(_BUSIEST * layout.samples * target.clocks_per_sample), _MOST_CLOCKS)
