"""The kernels around the network: its inputs' scaling, the rate and the spectrum in counts."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from pulsegate.firmware.core import Core, Kernel, Stream, Word

from ..config import SPECTRUM_BINS, Config, View
from ..reference import LOG2_TYPICAL_SAMPLES, LOG_SCALE
from .front_end import COUNTER, Counters

if TYPE_CHECKING:
    from pulsegate.network import Tensor

COUNT_FRACTION = 16  # fractional bits of a spectrum's counts
LOG_FRACTION = 16  # these two are `log_fraction` and `log_t` in logarithm.hpp
LOG = Word(24, signed=True)
_CHORDS = 64


def add_matrix_scaler(core: Core, view: View, matrix: Stream, tensor: "Tensor") -> Stream:
    out = Stream(f"{view.name}_scaled", tensor.word, item_beats=matrix.item_beats)
    constants = core.config(
        f"{view.name}_scaler_config", in_t=matrix.word, out_t=tensor.word, drop=_drop(tensor)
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
        drop=_drop(tensor),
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


def add_rate(
    core: Core, config: Config, counters: Counters, correction: Stream, fraction: int
) -> list[Stream]:
    """Returns the streams of estimated rates and of the logarithm of each frame's pulses."""
    last = config.views[-1].name
    constants = core.config(
        "rate_config",
        correction_t=correction.word,
        correction_fraction=fraction,
        counters=len(counters.fields),
        **{name: counters.index(name) for name in ("samples", "known_rate")},
        **{name: counters.index(f"{last}_{name}") for name in ("segments", "idle", "isolated")},
    )
    outputs = [
        Stream("estimated_rate", Word(32), depth=2, item_beats=1),
        Stream("log2_pulses", LOG, depth=2, item_beats=1),
    ]
    kernel = "rate", f"pg::rate<{constants}, {chords(core)}>", "gamma/rate.hpp"
    core.add(Kernel(*kernel, [counters.stream, correction], outputs, multipliers=2))
    return outputs


def add_spectrum(core: Core, logits: Stream, fraction: int, rate: list[Stream]) -> Stream:
    """Returns the stream of each frame's estimated rate and counts."""
    constants = core.config(
        "spectrum_config",
        bins=SPECTRUM_BINS,
        logit_t=logits.word,
        logit_fraction=fraction,
        count_fraction=COUNT_FRACTION,
    )
    out = Stream("rate_and_counts", COUNTER, item_beats=1 + SPECTRUM_BINS)
    kernel = "spectrum", f"pg::spectrum<{constants}, {chords(core)}>", "gamma/spectrum.hpp"
    memory_bits = SPECTRUM_BINS * logits.word.bits
    core.add(Kernel(*kernel, [logits, *rate], [out], multipliers=3, memory_bits=memory_bits))
    return out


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


def _drop(tensor: "Tensor") -> int:
    """The fractional bits of a logarithm that the network's input has no room for."""
    return LOG_FRACTION - round(np.log2(LOG_SCALE)) - tensor.fraction
