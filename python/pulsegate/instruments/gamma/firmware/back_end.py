"""The kernels around the network: its inputs' scaling, and the spectrum in counts."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from pulsegate.errors import PulsegateError
from pulsegate.firmware.core import Core, Field, Kernel, Stream, Word

from ..config import SPECTRUM_BINS, Config, View
from ..reference import LOG2_TYPICAL_SAMPLES, LOG_SCALE
from ..settings import STRETCH_FRACTION, Tuning
from .analyser import TALLIED, add_analyser
from .frames import COUNT_FRACTION, FLAGS_MEANING
from .front_end import COUNTER, RATE_FRACTION, AnalyserFeed, Counters

if TYPE_CHECKING:
    from pulsegate.network import Tensor

SHARE_FRACTION = 22  # these are `share_fraction` and `chance_fraction` in beats.hpp
_CHANCE_FRACTION = 34
_SPREAD_FRACTION = 28  # as in peak_shape_corrector.hpp
LOG_FRACTION = 16  # as in logarithm.hpp
SHARE = Word(25, signed=True)
_CHORDS = 64

MOST_STRETCH = 0.3
MOST_NOISE = 3  # times the design's
TRAINED_NOISE = 1.6  # likewise, for weights of format 1; past this their line shapes count half
RESULT_FIELDS = (
    Field("estimated_rate", "pulses a live sample, of any energy", scale=2**-RATE_FRACTION),
    *(
        Field(name, meaning, count=count, signed=True, scale=2**-COUNT_FRACTION)
        for name, meaning, count in (
            ("counts", "the spectrum in the live samples, corrected for pile-up", SPECTRUM_BINS),
            ("variance", "of each bin's counts", SPECTRUM_BINS),
            ("sharpened", "the same with the network's line shapes: no measurement", SPECTRUM_BINS),
            ("overflow", "pulses above full scale", 1),
        )
    ),
    Field("live_samples", "the frame's samples, less those in which the baseline was lost"),
    Field("flags", FLAGS_MEANING),
    Field("baseline_shift", "codes from `baseline`, in the direction of a pulse", signed=True),
    Field("stretch", "nearly the decay time's change", signed=True, scale=2**-STRETCH_FRACTION),
    Field("noise", "the median of the noise after two pole-zero filters, in codes", scale=2**-3),
)
_NOTES = 4  # the last of those, which the result formatter passes on
_QUICK_PASS_CLOCKS = 340_000  # more lanes than this takes would hardly shorten the latency
_PAUSE_CLOCKS = (
    68 * SPECTRUM_BINS
)  # the part of the sum-peak corrector's pass that lanes do not shorten
_MOST_LANES, _CPU_LANES = 32, 4


def add_matrix_scaler(core: Core, view: View, matrix: Stream, tensor: "Tensor") -> Stream:
    out = Stream(f"{view.name}_scaled", tensor.word, item_beats=matrix.item_beats)
    constants = core.config(
        f"{view.name}_scaler_config", in_t=matrix.word, out_t=tensor.word, drop=dropped_bits(tensor)
    )
    cpp_type = f"pg::matrix_scaler<{constants}, {chords(core)}>"
    kernel = f"{view.name}_scaler", cpp_type, "gamma/matrix_scaler.hpp"
    core.add(Kernel(*kernel, [matrix], [out], multipliers=1))
    return out


def add_counter_scaler(core: Core, config: Config, counters: Counters, tensor: "Tensor") -> Stream:
    """The firmware's `reference.scale_counters`."""
    last, names = config.views[-1].name, ("segments", "idle", "isolated", "total_energy")
    ratios = [
        (f"{last}_segments", f"{last}_idle"),
        ("samples", None),
        *((f"{view.name}_{name}", "samples") for view in config.views for name in names),
    ]
    return add_ratio_scaler(core, counters, ratios, tensor)


def add_ratio_scaler(
    core: Core, counters: Counters, ratios: Sequence[tuple[str, str | None]], tensor: "Tensor"
) -> Stream:
    """The logarithm of each ratio of counters. None stands for a frame of typical length."""
    numerators, denominators = np.array(
        [[counters.index(n) if n else len(counters.fields) for n in pair] for pair in ratios]
    ).T
    constants = core.config(
        "counter_scaler_config",
        out_t=tensor.word,
        drop=dropped_bits(tensor),
        counters=len(counters.fields),
        features=len(ratios),
        log2_typical_samples=LOG2_TYPICAL_SAMPLES,
        numerator=numerators,
        denominator=denominators,
    )
    out = Stream("counters_scaled", tensor.word, item_beats=len(ratios))
    cpp_type = f"pg::counter_scaler<{constants}, {chords(core)}>"
    kernel = "counter_scaler", cpp_type, "gamma/counter_scaler.hpp"
    core.add(Kernel(*kernel, [counters.stream], [out], multipliers=1))
    return out


def add_spectrum(
    core: Core, tuning: Tuning, feed: AnalyserFeed, logits: Stream, fraction: int, frame_clocks: int
) -> Stream:
    """The analyser, and all that joins its spectrum to the network's. Returns `RESULT_FIELDS`."""
    measured, response, counted = add_analyser(core, tuning, feed)
    chance, overflow, trust, facts = _add_frame_checker(core, tuning, counted, feed.findings)
    shares = add_softmax(core, tuning, logits, fraction)
    added = _add_peak_shape_corrector(core, tuning, [response, trust, shares])

    lanes = _CPU_LANES if core.emulation else _lanes(frame_clocks)
    pairing = np.rint(1023 * tuning.pairing / tuning.pairing.max()).astype(np.int64)
    keys = {"lanes": lanes, "first_bin": tuning.first_bin, "triples": round(1024 * tuning.triples)}
    constants = core.config("sum_peak_corrector_config", pairing=pairing, **keys)
    single_pulses = Stream("single_pulses", TALLIED, item_beats=SPECTRUM_BINS + 1)
    sharpened = Stream("sharpened", Word(32, signed=True), item_beats=SPECTRUM_BINS + 1)
    kernel = (
        "sum_peak_corrector",
        f"pg::sum_peak_corrector<{constants}>",
        "gamma/sum_peak_corrector.hpp",
    )
    cost = 5 + 3 * lanes, SPECTRUM_BINS * (99 + 52 * lanes)
    core.add(
        Kernel(*kernel, [chance, overflow, measured, added], [single_pulses, sharpened], (), *cost)
    )

    beats = sum(field.count for field in RESULT_FIELDS)
    out = Stream("published", Word(48, signed=True), item_beats=beats)
    constants = core.config("result_formatter_config", notes=_NOTES)
    kernel = (
        "result_formatter",
        f"pg::result_formatter<{constants}, {chords(core)}>",
        "gamma/result_formatter.hpp",
    )
    memory_bits = SPECTRUM_BINS * (TALLIED.bits + sharpened.word.bits)
    core.add(Kernel(*kernel, [facts, single_pulses, sharpened], [out], (), 4, memory_bits))
    return out


def add_softmax(core: Core, tuning: Tuning, logits: Stream, fraction: int) -> Stream:
    keys = {"logit_fraction": fraction, "first_bin": tuning.first_bin}
    constants = core.config("softmax_config", logit_t=logits.word, **keys)
    out = Stream("shares", SHARE, item_beats=SPECTRUM_BINS)
    kernel = "softmax", f"pg::softmax<{constants}, {chords(core)}>", "gamma/softmax.hpp"
    core.add(Kernel(*kernel, [logits], [out], (), 3, SPECTRUM_BINS * logits.word.bits))
    return out


def pair_scale(tuning: Tuning) -> float:
    """The frame checker's code for a chance of 1. It holds the scale of `pairing`."""
    return float(2**_CHANCE_FRACTION * tuning.pairing.max() / 2 * 1024 / 1023)


def _add_frame_checker(
    core: Core, tuning: Tuning, counted: Stream, findings: Stream
) -> list[Stream]:
    log_pairs = math.log2(pair_scale(tuning)) - tuning.analysis.burst_shift
    constants = core.config(
        "frame_checker_config",
        least_live_shift=tuning.least_live_shift,
        most_stretch=round(MOST_STRETCH * 2**STRETCH_FRACTION),
        most_noise=MOST_NOISE * tuning.tracking.noise,
        steady_training=int(tuning.steady_training),
        trained_noise=int(TRAINED_NOISE * tuning.tracking.noise),
        burst_shift=tuning.analysis.burst_shift,
        log_pairs=round(log_pairs * 2**LOG_FRACTION),
    )
    outputs = [
        Stream("pair_chance", Word(24), depth=2, item_beats=1),
        Stream("measured_overflow", Word(32, signed=True), depth=2, item_beats=1),
        Stream("trust", Word(3), depth=2, item_beats=1),
        Stream("facts", Word(COUNTER.bits, signed=True), item_beats=2 + _NOTES),
    ]
    kernel = (
        "frame_checker",
        f"pg::frame_checker<{constants}, {chords(core)}>",
        "gamma/frame_checker.hpp",
    )
    core.add(Kernel(*kernel, [counted, findings], outputs, multipliers=3))
    return outputs


def _add_peak_shape_corrector(core: Core, tuning: Tuning, inputs: list[Stream]) -> Stream:
    keys = {"response_bins": tuning.analysis.response_bins, "first_bin": tuning.first_bin}
    keys["spread"] = round(tuning.spread**2 / 2 * 2**_SPREAD_FRACTION)
    cpp_type = f"pg::peak_shape_corrector<{core.config('peak_shape_corrector_config', **keys)}>"
    out = Stream("sharpening", SHARE, item_beats=SPECTRUM_BINS)
    kernel = "peak_shape_corrector", cpp_type, "gamma/peak_shape_corrector.hpp"
    core.add(Kernel(*kernel, inputs, [out], (), 3, SPECTRUM_BINS * SHARE.bits))
    return out


def _lanes(frame_clocks: int) -> int:
    """The sum-peak corrector makes two passes a frame."""
    spare = min(frame_clocks // 2, _QUICK_PASS_CLOCKS) - _PAUSE_CLOCKS
    terms = SPECTRUM_BINS**2 // 2
    if spare * _MOST_LANES < terms:
        least = 2 * (_PAUSE_CLOCKS + terms // _MOST_LANES)
        raise PulsegateError(
            f"frame_samples: a frame lasts {frame_clocks:,} clocks, and taking the sum peaks out "
            f"of its spectrum needs {least:,}; lengthen the frame"
        )
    return 1 << math.ceil(math.log2(terms / spare))


def chords(core: Core) -> str:
    """Define the tables of logarithm.hpp: where each chord starts, and how far it rises."""
    knots = np.arange(_CHORDS + 1) / _CHORDS
    logs, powers = (
        np.rint(curve * 2**LOG_FRACTION).astype(np.int64)
        for curve in (np.log2(1 + knots), 2**knots)
    )
    return core.config(
        "chords",
        log_start=logs[:-1],
        log_rise=np.diff(logs),
        exp_start=powers[:-1],
        exp_rise=np.diff(powers),
    )


def dropped_bits(tensor: "Tensor") -> int:
    """The fractional bits of a logarithm that the network's input has no room for."""
    return LOG_FRACTION - round(np.log2(LOG_SCALE)) - tensor.fraction
