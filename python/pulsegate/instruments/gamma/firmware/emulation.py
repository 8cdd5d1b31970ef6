"""The firmware on a CPU, a frame at a time. Frames are independent, so threads can share them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from pulsegate.designs import Design
from pulsegate.errors import PulsegateError
from pulsegate.firmware.core import Core
from pulsegate.firmware.emulator import Emulator
from pulsegate.firmware.packets import decode

from ..config import Config, View
from ..reference import Analysed, Histogram
from ..settings import VARIANCE_FRACTION, WEIGHT_FRACTION, Tuning
from ..signals.tuning import tuning_of
from .back_end import SHARE_FRACTION, pair_scale
from .core import build_core, front_end_core
from .frames import Frame, frames_in
from .front_end import COUNTERS, RATE_FRACTION, counter_name, matrix_port, settings
from .lanes import sample_beats


class Spectrometer:
    """The whole core, compiled for this CPU."""

    def __init__(self, design: Design[Config]) -> None:
        self.config, self.tuning = design.config, tuning_of(design)
        self.core = build_core(design, emulation=True)
        self.emulator, self._results = Emulator(self.core), self.core.stream("results")

    def results(self, codes: np.ndarray, known_rate: float | None = None) -> Frame:
        """What the `results` port says of one frame, whose length is that of `codes`."""
        return self._decoded(self.streams(codes, {"known_rate": rate_code(known_rate)}))

    def frame(self, codes: np.ndarray, known_rate: float | None = None) -> Frame:
        """The same, with the matrices and with what the network and the analyser each gave."""
        taps = ("shares", "measured", "measured_overflow", "response", "pair_chance", "trust")
        streams = self.streams(codes, {"known_rate": rate_code(known_rate)}, taps)
        analysed = Analysed(
            counts=streams["measured"].astype(np.int32) / 2**WEIGHT_FRACTION,
            variance=(streams["measured"] >> 32).astype(np.uint32) / 2**VARIANCE_FRACTION,
            overflow=int(streams["measured_overflow"][0]) / 2**WEIGHT_FRACTION,
            response=streams["response"].astype(np.int32).clip(0),
            pair_chance=int(streams["pair_chance"][0]) / pair_scale(self.tuning),
            trust=int(streams["trust"][0]) / 4,
        )
        [views] = histograms_in(self.core, self.config, streams)
        network = streams["shares"] / 2**SHARE_FRACTION
        return replace(self._decoded(streams), views=views, network=network, analysed=analysed)

    def _decoded(self, streams: Mapping[str, np.ndarray]) -> Frame:
        packets = decode(self._results, streams["results"])
        return frames_in(self.config, self.tuning, packets)[0]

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
        inputs = {"samples": sample_beats(self.core, codes)}
        return self.emulator.run(inputs, settings=registers, taps=list(taps)).streams


def front_end(
    config: Config, tuning: Tuning | None = None
) -> Callable[[np.ndarray], list[Histogram]]:
    """A function from one frame of codes, of any length, to each view's matrix and counters."""
    core = front_end_core(config, tuning, emulation=True)
    emulator, designed = Emulator(core), settings(config)

    def histograms(codes: np.ndarray) -> list[Histogram]:
        registers = designed | {"frame_samples": len(codes)}
        run = emulator.run({"samples": sample_beats(core, codes)}, settings=registers)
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
