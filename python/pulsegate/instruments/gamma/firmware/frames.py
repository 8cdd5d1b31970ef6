"""What the core reports of a frame, in the user's units."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import cast

import numpy as np

from ..config import POLE_ZERO_FRACTION, Config
from ..reference import Histogram, Metered
from ..settings import STRETCH_FRACTION, Tuning
from .back_end import COUNT_FRACTION, FLAGS
from .front_end import RATE_FRACTION, counter_names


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
    # What `compare` looks at inside the core.
    views: Sequence[Histogram] = ()
    network: np.ndarray | None = None  # the network's own spectrum, in any unit
    metered: Metered | None = None  # and the meter's

    @property
    def estimated_rate(self) -> float:
        return cast(float, self.columns.get("estimated_rate_per_sample", self.rate))


def frames_in(config: Config, tuning: Tuning, packets: Mapping[str, np.ndarray]) -> list[Frame]:
    """A frame for each decoded packet of the `results` port."""
    rows = (dict(zip(packets, row, strict=True)) for row in zip(*packets.values(), strict=True))
    return [_frame(config, tuning, packet) for packet in rows]


def _frame(config: Config, tuning: Tuning, packet: Mapping[str, np.ndarray]) -> Frame:
    estimate, tracking = int(packet["estimated_rate"]) / 2**RATE_FRACTION, tuning.tracking
    stretch = int(packet["stretch"]) / 2**STRETCH_FRACTION
    pole = (tracking.pole / 2**POLE_ZERO_FRACTION + stretch) / (1 + stretch)
    overflow = int(packet["overflow"]) / 2**COUNT_FRACTION
    raised = {name: int(packet["flags"]) >> bit & 1 for bit, name in enumerate(FLAGS)}
    columns = {
        "estimated_rate_per_sample": estimate,
        "isolated_pulses": int(packet[f"{config.views[-1].name}_isolated"]),
        **{name: int(packet[name]) for name in counter_names(config)},
        "overflow_counts": overflow,
        "baseline": config.adc.baseline + config.adc.sign * int(packet["baseline_shift"]),
        "decay_samples": round(-1 / math.log(pole), 3) if pole > 0 else 0.0,
        "noise_codes": round(tuning.noise_codes * int(packet["noise"]) / tracking.noise, 2),
        **raised,
    }
    return Frame(
        counts=packet["counts"] / 2**COUNT_FRACTION,
        variance=packet["variance"] / 2**COUNT_FRACTION,
        samples=int(packet["samples"]),
        live_samples=int(packet["live_samples"]),
        rate=int(packet["known_rate"]) / 2**RATE_FRACTION or estimate,
        overflow=overflow,
        flags=tuple(name for name in FLAGS if raised[name]),
        columns=columns,
    )
