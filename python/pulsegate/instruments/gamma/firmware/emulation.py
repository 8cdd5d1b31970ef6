"""The firmware on a CPU, a frame at a time. Frames are independent, so threads can share them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields

import numpy as np

from pulsegate.designs import Design
from pulsegate.errors import PulsegateError
from pulsegate.firmware.core import Core
from pulsegate.firmware.emulator import Emulator
from pulsegate.firmware.packets import decode

from ..config import Config, View
from ..reference import Histogram
from .back_end import COUNT_FRACTION
from .core import build_core, front_end_core
from .front_end import RATE_FRACTION, matrix_port, settings

_SHARED_COUNTERS = ("samples", "clipped")  # the rest are counted for each view
COUNTERS = tuple(field.name for field in fields(Histogram) if field.name != "matrix")


@dataclass(frozen=True)
class Frame:
    """What the core reports of one frame. Rates are in pulses a sample."""

    views: list[Histogram]
    estimated_rate: float
    rate: float  # the known rate if there is one, else the estimate
    counts: np.ndarray


class Spectrometer:
    """The whole core, compiled for this CPU."""

    def __init__(self, design: Design[Config]) -> None:
        self.config = design.config
        self.core = build_core(design, emulation=True)
        self.emulator = Emulator(self.core)

    def frame(self, codes: np.ndarray, known_rate: float | None = None) -> Frame:
        """The result for one frame, whose length is that of `codes`."""
        known = rate_code(known_rate)
        streams = self.streams(codes, {"known_rate": known})
        packet = decode(self.core.stream("results"), streams["results"])
        estimate = int(packet["estimated_rate"][0]) / 2**RATE_FRACTION
        return Frame(
            views=histograms_in(self.core, self.config, streams)[0],
            estimated_rate=estimate,
            rate=known / 2**RATE_FRACTION or estimate,
            counts=packet["counts"][0] / 2**COUNT_FRACTION,
        )

    def network_inputs(self, codes: np.ndarray) -> list[np.ndarray]:
        """The codes that one frame gives each of the network's inputs."""
        names = (*(f"{view.name}_scaled" for view in self.config.views), "counters_scaled")
        streams = self.streams(codes, taps=names)
        return [streams[name] for name in names]

    def streams(
        self, codes: np.ndarray, changes: Mapping[str, int] | None = None, taps: Sequence[str] = ()
    ) -> Mapping[str, np.ndarray]:
        """The beats that one frame puts on the output ports, and on the streams in `taps`."""
        registers = settings(self.config) | dict(changes or {}) | {"frame_samples": len(codes)}
        return self.emulator.run({"samples": codes}, settings=registers, taps=list(taps)).streams


def front_end(config: Config) -> Callable[[np.ndarray], list[Histogram]]:
    """A function from one frame of codes, of any length, to each view's matrix and counters."""
    core = front_end_core(config, emulation=True)
    emulator, designed = Emulator(core), settings(config)

    def histograms(codes: np.ndarray) -> list[Histogram]:
        run = emulator.run({"samples": codes}, settings=designed | {"frame_samples": len(codes)})
        return histograms_in(core, config, run.streams)[0]

    return histograms


def histograms_in(
    core: Core, config: Config, beats: Mapping[str, np.ndarray]
) -> list[list[Histogram]]:
    """Every frame's views, from the beats of the matrix ports."""
    by_view = [
        view_histograms(view, decode(core.stream(matrix_port(view)), beats[matrix_port(view)]))
        for view in config.views
    ]
    return [list(views) for views in zip(*by_view, strict=True)]


def view_histograms(view: View, packets: Mapping[str, np.ndarray]) -> list[Histogram]:
    """One view of every frame, from the decoded packets of its matrix port."""
    return [
        Histogram(
            matrix=matrix.reshape(-1, view.duration_bins),
            **{name: int(packets[counter_name(view, name)][index]) for name in COUNTERS},
        )
        for index, matrix in enumerate(packets["matrix"])
    ]


def first_difference(
    views: Sequence[View], expected: Sequence[Histogram], got: Sequence[Histogram]
) -> str | None:
    """Where the firmware's histograms of one frame first depart from the reference's."""
    for view, want, have in zip(views, expected, got, strict=True):
        for name in COUNTERS:
            if getattr(have, name) != getattr(want, name):
                values = f"{getattr(have, name)}, not {getattr(want, name)}"
                return f"the counter {counter_name(view, name)} is {values}"
        for row, column in np.argwhere(have.matrix != want.matrix)[:1]:
            values = f"{have.matrix[row, column]}, not {want.matrix[row, column]}"
            return f"the {view.name} matrix at energy {row}, duration bin {column} is {values}"
    return None


def counter_name(view: View, counter: str) -> str:
    """What a packet calls one of a Histogram's counters."""
    return counter if counter in _SHARED_COUNTERS else f"{view.name}_{counter}"


def rate_code(pulses_per_sample: float | None) -> int:
    """The `known_rate` register's value."""
    if pulses_per_sample is None:
        return 0
    if not 2**-RATE_FRACTION <= pulses_per_sample < 1:
        raise PulsegateError(
            f"a known rate is in pulses a sample, above 0 and below 1, not {pulses_per_sample:g}: "
            "multiply counts a second by the sample period"
        )
    return min(round(pulses_per_sample * 2**RATE_FRACTION), 2**RATE_FRACTION - 1)
