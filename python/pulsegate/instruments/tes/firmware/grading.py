"""The kernels that grade a record and mend it, between the queue and the linear filters."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pulsegate.firmware.core import Core, Stream, Word
from pulsegate.firmware.loading import WeightLoader

from ..formats import FEATURES, LEVEL, MEASURE
from ..grades import AGES, LONGEST_GAP, age_edges, mean_weights, tail_delays
from ..layout import BLOCKS, Layout
from .interface import kernel, per_record
from .load import GRADER_WORDS, MENDER_WORDS, SCALING_WORDS

_GRADE = Word(3)
_POWERS = np.rint(2 ** (15 - np.arange(1024) / 1024)).astype(int)


@dataclass(frozen=True)
class MendedStreams:
    first_means: Stream
    levels: Stream
    held_levels: Stream
    heights: Stream  # of the short grades' own filters
    widenings: Stream
    grades: Stream


def add_grading(
    core: Core, layout: Layout, loader: WeightLoader, means: Stream, rooms: Sequence[Stream]
) -> MendedStreams:
    """With no `rooms`, the records are triggered ones."""
    channels, (before, level) = loader.banks, mean_weights(layout)
    config = core.config(
        "grader_config",
        CHANNELS=channels,
        SAMPLES=layout.samples,
        start=layout.starts,
        pre_weight=before,
        level_weight=level,
        age_edge=np.r_[LONGEST_GAP, age_edges(layout), np.full(BLOCKS - AGES, LONGEST_GAP)],
    )
    planned = [
        Stream("graded_means", means.word, 2 * BLOCKS, item_beats=BLOCKS),
        per_record("tails", Word(means.word.bits + LEVEL.bits + 16)),
        per_record("windows", Word(_GRADE.bits + 17)),
    ]
    judging = [per_record("widenings", Word(16)), per_record("grades", _GRADE)]
    inputs, memory = (
        [means, *rooms, *loader.holder("grader", GRADER_WORDS)],
        channels * GRADER_WORDS * 32,
    )
    core.add(kernel("grader", config, inputs, [*planned, *judging], (), 1, memory))

    delays = np.rint(tail_delays(layout) * 2**15).astype(int)
    config = core.config("mender_config", CHANNELS=channels, delay=delays, power=_POWERS)
    mended = [
        per_record("first_means", means.word),
        *(per_record(name, LEVEL.word, BLOCKS) for name in ("levels", "held_levels")),
        per_record("short_heights", Word(_GRADE.bits + MEASURE.bits)),
    ]
    inputs, memory = (
        [*planned, *loader.holder("mender", MENDER_WORDS)],
        channels * MENDER_WORDS * 36,
    )
    core.add(kernel("mender", config, inputs, mended, (), 5, memory))
    return MendedStreams(*mended, *judging)


def add_grade_scale(
    core: Core, loader: WeightLoader, features: Stream, heights: Stream, timings: Stream
) -> list[Stream]:
    """Returns the short grades' heights, and the timing outputs with their own correction."""
    config = core.config("grade_scale_config", CHANNELS=loader.banks, FEATURES=len(FEATURES))
    inputs = [features, heights, timings, *loader.holder("grade_scale", SCALING_WORDS)]
    outputs = [per_record("own_heights", MEASURE.word), per_record("corrections", timings.word, 2)]
    core.add(
        kernel("grade_scale", config, inputs, outputs, (), 1, loader.banks * SCALING_WORDS * 18)
    )
    return outputs
