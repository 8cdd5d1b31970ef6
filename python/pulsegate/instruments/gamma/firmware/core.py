"""The spectrometer as an IP core, and the parts of it that can be built alone."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from pulsegate.designs import Design
from pulsegate.errors import PulsegateError
from pulsegate.firmware.core import Core, Kernel, Stream
from pulsegate.firmware.plumbing import fork

from ..config import MAX_DURATION, Config
from ..settings import MOST_LANES, Tuning
from ..signals.tuning import tuning_of
from . import back_end, processor_core
from .front_end import (
    SEGMENT,
    AnalyserFeed,
    Counters,
    add_collector,
    add_front_end,
    add_histogram,
    add_matrix_port,
    add_port,
    add_segmenters,
    frame_clocks,
    read_out_clocks,
    startup_clocks,
)

if TYPE_CHECKING:
    from pulsegate.network import Network

# Layers on either side of a dense one cannot overlap, so each gets this share of a frame's time.
NETWORK_SHARE = 0.4
_MOST_MSPS = (
    1400  # beyond it, the tracker's pipeline outlasts `findings_delay` in baseline_loop.hpp
)
_HEADER_CLOCKS = 272  # for a packet's counters, and the pipelines on its way


def build_core(design: Design[Config], *, emulation: bool = False) -> Core:
    from pulsegate.network import load_network

    if design.config.filters:
        return processor_core.build_core(design, emulation=emulation)
    config, network = design.config, _only_logits(load_network(design.quantized_model))
    core = _empty_core(config, "gamma", "Gamma spectrometer that corrects pile-up", emulation)
    tuning, analyser = tuning_of(design), AnalyserFeed.of(core, config)

    counters, matrices = add_front_end(core, config, tuning, [analyser])
    for_network, for_results, *for_host = _copies(core, counters, 2 + len(matrices))
    scaled = []
    for index, (view, matrix) in enumerate(zip(config.views, matrices, strict=True)):
        to_network, to_host = fork(core, matrix, 2)
        # These branches never meet again, so the host's need not run ahead through a deep FIFO.
        core.kernels[-1].fork = False
        add_matrix_port(core, view, for_host[index], to_host)
        scaled.append(back_end.add_matrix_scaler(core, view, to_network, network.inputs[index]))
    scaled.append(back_end.add_counter_scaler(core, config, for_network, network.inputs[-1]))

    clocks, fraction = frame_clocks(config), network.outputs[0].fraction
    [logits] = network.attach(core, scaled, clocks=int(NETWORK_SHARE * clocks))
    spectrum = back_end.add_spectrum(core, tuning, analyser, logits, fraction, clocks)
    core.notes += config.calibration_note
    add_port(core, "results", 64, for_results, spectrum, back_end.RESULT_FIELDS)
    return core


def front_end_core(
    config: Config, tuning: Tuning | None = None, *, emulation: bool = False
) -> Core:
    """Samples in, and every view's matrix out. It needs no weights, and tracks if it is tuned."""
    core = _empty_core(config, "gamma_front_end", "Segmenters and histograms", emulation)
    counters, matrices = add_front_end(core, config, tuning)
    copies = _copies(core, counters, len(matrices))
    for view, copy, matrix in zip(config.views, copies, matrices, strict=True):
        add_matrix_port(core, view, copy, matrix)
    return core


def segmenter_core(config: Config, tuning: Tuning | None = None) -> Core:
    """Samples in, and the first view's segments out, as `histogram_core` takes them."""
    core = _empty_core(config, "gamma_segmenter", "Energy and duration of every segment")
    _require_one_lane(config)
    counters, [found] = add_segmenters(core, config, tuning, config.views[:1], (), MAX_DURATION)
    *counted, (field, energy) = counters
    port = Stream("segments", SEGMENT, framed=True)
    core.add(Kernel("sender", "pg::segment_sender", "gamma/segment_ports.hpp", [found], [port]))
    add_port(core, "totals", 64, add_collector(core, counted), energy, [field])
    return core


def histogram_core(config: Config) -> Core:
    """The first view's segments in, and its matrix out."""
    view = config.views[0]
    core = _empty_core(config, "gamma_histogram", "Double-buffered energy-duration matrix")
    _require_one_lane(config)
    port = Stream("segments", SEGMENT, framed=True, item_beats=config.frame_samples)
    found = Stream(f"{view.name}_segments", SEGMENT)
    core.add(Kernel("receiver", "pg::segment_receiver", "gamma/segment_ports.hpp", [port], [found]))
    counted, matrix = add_histogram(core, config, view, found)
    add_matrix_port(core, view, add_collector(core, counted), matrix)
    return core


PARTS: dict[str, Callable[[Design[Config]], Core]] = {
    "front-end": lambda design: (
        processor_core.front_end_core(design.config)
        if design.config.filters
        else front_end_core(design.config, tuning_of(design))
    ),
    "segmenter": lambda design: segmenter_core(
        design.config, None if design.config.filters else tuning_of(design)
    ),
    "histogram": lambda design: histogram_core(design.config),
}


def _empty_core(config: Config, top: str, summary: str, emulation: bool = False) -> Core:
    if not emulation:
        _check_pace(config)
    core = Core(top, config.target, summary, emulation, item_samples=config.frame_samples)
    core.startup_clocks = startup_clocks(config)
    return core


def _check_pace(config: Config) -> None:
    if (lanes := config.samples_per_beat) > MOST_LANES:
        raise PulsegateError(
            f"target.sample_rate_hz: the core takes at most {MOST_LANES} samples a clock"
        )
    if lanes * config.target.clock_mhz > _MOST_MSPS:
        raise PulsegateError(
            f"target.clock_mhz: with {lanes} samples a clock, the tracker's loop closes at up to "
            f"{_MOST_MSPS // lanes} MHz"
        )
    if config.frame_samples % lanes:
        raise PulsegateError(
            f"frame_samples: with {lanes} samples a clock, it must be a multiple of {lanes}"
        )
    if (clocks := frame_clocks(config)) < (least := read_out_clocks(config) + _HEADER_CLOCKS):
        raise PulsegateError(
            f"frame_samples: a frame lasts {clocks:,} clocks, and reading out its matrix "
            f"takes {least:,}; lengthen the frame or lower duration_bins"
        )


def _require_one_lane(config: Config) -> None:
    if config.samples_per_beat > 1:
        raise PulsegateError(
            "the `segments` port holds one segment a beat, so this part takes one sample a clock: "
            "lower target.sample_rate_hz, or build `--only front-end`"
        )


def _only_logits(network: "Network") -> "Network":
    """The second output, a correction to the rate, serves training; the analyser measures it."""
    needed, stages = {network.outputs[0].name}, []
    for stage in reversed(network.stages):
        if stage.output.name in needed:
            stages.append(stage)
            needed |= {tensor.name for tensor in stage.inputs}
    return replace(network, outputs=network.outputs[:1], stages=stages[::-1])


def _copies(core: Core, counters: Counters, count: int) -> Sequence[Counters]:
    return [replace(counters, stream=copy) for copy in fork(core, counters.stream, count)]
