"""What the core reports of a frame, in the user's units."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np

from pulsegate.firmware.dsp.reference import CURRENT_BITS, CURRENT_FRACTION, LEAK_FRACTION

from ..config import POLE_ZERO_FRACTION, Config, filters_of
from ..reference import Analysed, Histogram
from ..settings import STRETCH_FRACTION, Tuning
from . import constants as fixed
from .front_end import RATE_FRACTION, counter_names

COUNT_FRACTION = 16  # fractional bits of the counts in a design with views
# Why a frame cannot be trusted, in the order of `status_bit` in beats.hpp.
FLAGS = {
    "baseline_lost": "the baseline was lost for over an eighth of the frame",
    "decay_out_of_range": "the decay time is too far from the design's to be followed",
    "noise_too_high": "the noise is about three times the design's, or more",
    "rate_too_high": "the rate is above the highest at which the design holds",
    "rate_unsteady": "the rate changes faster than the live time can follow",
    "pulses_rejected": "more pulses were rejected than a steady rate explains",
    "overloaded": "the signal is clipped, stuck or too high for seven eighths of the time",
    "stuck": "the samples stop changing, as those of a stuck ADC or of a gap in a file do",
    "inverted": "there are pulses of the other polarity",
    "gain_lost": "the line on which the gain is held is missing, or has moved by a sixteenth",
    "saturated": "a channel is full: use shorter frames",  # from the counter of that name
}
FLAGS_MEANING = f"0 in a frame to trust; from the lowest bit up: {', '.join([*FLAGS][:-1])}"
_AS_THEY_ARE = ("idle_samples", "clipped", "resets", "piled_segments", "line_inside", "line_beside")

Packet = Mapping[str, np.ndarray]


def flags_in(counters: Mapping[str, int] | Packet) -> tuple[str, ...]:
    raised = [name for bit, name in enumerate(FLAGS) if int(counters["flags"]) >> bit & 1]
    return (*raised, *["saturated"] * bool(counters.get("saturated")))


@dataclass(frozen=True)
class Frame:
    """Counts are those of the live samples, and rates are in pulses a live sample."""

    counts: np.ndarray  # unbiased, so some may be negative
    variance: np.ndarray | None
    samples: int
    live_samples: int
    rate: float  # the known rate if there is one; with the pulses above full scale
    overflow: float = 0.0  # pulses above full scale
    flags: tuple[str, ...] = ()  # why the frame cannot be trusted
    columns: Mapping[str, object] = field(default_factory=dict)  # for the table of frames
    corrected: bool = False  # with filters: by the network
    sharpened: np.ndarray | None = None  # with the network's line shapes, in a design with views
    # What `compare` looks at inside the core.
    views: Sequence[Histogram] = ()
    network: np.ndarray | None = None  # the network's own spectrum, in any unit
    analysed: Analysed | None = None  # and the analyser's

    @property
    def estimated_rate(self) -> float:
        return cast(float, self.columns.get("estimated_rate_per_sample", self.rate))


def frames_in(config: Config, tuning: Tuning | None, packets: Packet) -> list[Frame]:
    """A frame for each decoded packet of the `results` port. A design with views has a tuning."""
    frames = []
    for row in zip(*packets.values(), strict=True):
        packet = dict(zip(packets, row, strict=True))
        frame = _analysed(config, tuning, packet) if tuning else _processed(config, packet)
        flags = flags_in(packet)
        columns = {**frame.columns, **{name: int(name in flags) for name in FLAGS}}
        frames.append(replace(frame, flags=flags, columns=columns))
    return frames


def _processed(config: Config, packet: Packet) -> Frame:
    spectrum = packet["spectrum"] / 2**fixed.SPECTRUM_FRACTION
    counters = {name: int(value) for name, value in packet.items() if name != "spectrum"}
    counts, live, designed = spectrum[::2], counters["live_samples"], fixed.settings(config)
    overflow = (counters["overflow"] - counters["overflow_pairs"]) / 2**fixed.TALLY_FRACTION
    leakage = (counters["leakage"] - 2 ** (CURRENT_BITS - 1)) / 2**CURRENT_FRACTION
    raised = counters["threshold_in_use"] / designed.threshold
    corrected = bool(counters["corrected"]) and filters_of(config).method == "network"
    columns: dict[str, object] = {
        "corrected": int(corrected),
        "isolated_pulses": counters["counted"],
        "overflow_counts": overflow,
        "gain": round(counters["gain_in_use"] / designed.gain, 6),
        "leakage_codes": round(leakage, 6),
        "threshold_codes": round(filters_of(config).threshold_codes * raised, 3),
    }
    if leak := counters["leak_in_use"] / 2**LEAK_FRACTION:
        columns["decay_samples"] = float(f"{-1 / math.log1p(-leak):.6g}")
    return Frame(
        counts=counts,
        variance=spectrum[1::2],
        samples=counters["samples"],
        live_samples=live,
        rate=max(float(counts.sum()) + overflow, 0) / (live or math.inf),
        overflow=overflow,
        columns=columns | {name: counters[name] for name in _AS_THEY_ARE},
        corrected=corrected,
    )


def _analysed(config: Config, tuning: Tuning, packet: Packet) -> Frame:
    estimate, tracking = int(packet["estimated_rate"]) / 2**RATE_FRACTION, tuning.tracking
    stretch = int(packet["stretch"]) / 2**STRETCH_FRACTION
    pole = (tracking.pole / 2**POLE_ZERO_FRACTION + stretch) / (1 + stretch)
    overflow = int(packet["overflow"]) / 2**COUNT_FRACTION
    columns = {
        "estimated_rate_per_sample": estimate,
        "isolated_pulses": int(packet[f"{config.views[-1].name}_isolated"]),
        **{name: int(packet[name]) for name in counter_names(config)},
        "overflow_counts": overflow,
        "baseline": config.adc.baseline + config.adc.sign * int(packet["baseline_shift"]),
        "decay_samples": round(-1 / math.log(pole), 3) if pole > 0 else 0.0,
        "noise_codes": round(tuning.noise_codes * int(packet["noise"]) / tracking.noise, 2),
    }
    return Frame(
        counts=packet["counts"] / 2**COUNT_FRACTION,
        variance=packet["variance"] / 2**COUNT_FRACTION,
        samples=int(packet["samples"]),
        live_samples=int(packet["live_samples"]),
        rate=int(packet["known_rate"]) / 2**RATE_FRACTION or estimate,
        overflow=overflow,
        columns=columns,
        sharpened=packet["sharpened"] / 2**COUNT_FRACTION,
    )
