"""The spectrometer as an IP core, and the parts of it that can be built alone."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from pulsegate.designs import Design
from pulsegate.errors import PulsegateError
from pulsegate.firmware.core import Core, Field, Kernel, Stream
from pulsegate.firmware.plumbing import fork

from ..config import SPECTRUM_BINS, Config
from . import back_end
from .front_end import (
    RATE_FRACTION,
    SEGMENT,
    Counters,
    add_collector,
    add_front_end,
    add_histogram,
    add_matrix_port,
    add_port,
    add_segmenters,
    frame_clocks,
    startup_clocks,
)

# Layers on either side of a dense one cannot overlap, so each gets this share of a frame's time.
NETWORK_SHARE = 0.4
_HEADER_CLOCKS = 256  # for a packet's counters, and the pipelines on its way

_RESULT_FIELDS = (
    Field("estimated_rate", "pulses a sample; 0 with no isolated pulse", scale=2**-RATE_FRACTION),
    Field(
        "counts",
        "the spectrum, corrected for pile-up",
        count=SPECTRUM_BINS,
        scale=2**-back_end.COUNT_FRACTION,
    ),
)


def build_core(design: Design[Config], *, emulation: bool = False) -> Core:
    from pulsegate.network import load_network

    config, network = design.config, load_network(design.quantized_model)
    core = _empty_core(config, "gamma", "Gamma spectrometer that corrects pile-up", emulation)

    counters, matrices = add_front_end(core, config)
    for_network, for_rate, for_results, *for_host = _copies(core, counters, 3 + len(matrices))
    scaled = []
    for index, (view, matrix) in enumerate(zip(config.views, matrices, strict=True)):
        to_network, to_host = fork(core, matrix, 2)
        # These branches never meet again, so the host's need not run ahead through a deep FIFO.
        core.kernels[-1].fork = False
        add_matrix_port(core, view, for_host[index], to_host)
        scaled.append(back_end.add_matrix_scaler(core, view, to_network, network.inputs[index]))
    scaled.append(back_end.add_counter_scaler(core, config, for_network, network.inputs[-1]))

    logits, correction = network.attach(
        core, scaled, clocks=int(NETWORK_SHARE * frame_clocks(config))
    )
    logit_fraction, correction_fraction = (tensor.fraction for tensor in network.outputs)
    rate = back_end.add_rate(core, config, for_rate, correction, correction_fraction)
    spectrum = back_end.add_spectrum(core, logits, logit_fraction, rate)
    add_port(core, "results", 64, for_results, spectrum, _RESULT_FIELDS)
    return core


def front_end_core(config: Config, *, emulation: bool = False) -> Core:
    """Samples in, and every view's matrix out. It needs no weights."""
    core = _empty_core(config, "gamma_front_end", "Segmenters and histograms", emulation)
    counters, matrices = add_front_end(core, config)
    copies = _copies(core, counters, len(matrices))
    for view, copy, matrix in zip(config.views, copies, matrices, strict=True):
        add_matrix_port(core, view, copy, matrix)
    return core


def segmenter_core(config: Config) -> Core:
    """Samples in, and the first view's segments out, as `histogram_core` takes them."""
    core = _empty_core(config, "gamma_segmenter", "Energy and duration of every segment")
    (*counted, (field, energy)), [found] = add_segmenters(core, config, config.views[:1])
    port = Stream("segments", SEGMENT, framed=True)
    core.add(Kernel("sender", "pg::segment_sender", "gamma/segment_ports.hpp", [found], [port]))
    add_port(core, "totals", 64, add_collector(core, counted), energy, [field])
    return core


def histogram_core(config: Config) -> Core:
    """The first view's segments in, and its matrix out."""
    view = config.views[0]
    core = _empty_core(config, "gamma_histogram", "Double-buffered energy-duration matrix")
    port = Stream("segments", SEGMENT, framed=True, item_beats=config.frame_samples)
    found = Stream(f"{view.name}_segments", SEGMENT)
    core.add(Kernel("receiver", "pg::segment_receiver", "gamma/segment_ports.hpp", [port], [found]))
    counted, matrix = add_histogram(core, config, view, found)
    add_matrix_port(core, view, add_collector(core, counted), matrix)
    return core


PARTS: dict[str, Callable[[Design[Config]], Core]] = {
    "front-end": lambda design: front_end_core(design.config),
    "segmenter": lambda design: segmenter_core(design.config),
    "histogram": lambda design: histogram_core(design.config),
}


def _empty_core(config: Config, top: str, summary: str, emulation: bool = False) -> Core:
    readout, clocks = startup_clocks(config) + _HEADER_CLOCKS, frame_clocks(config)
    if not emulation and clocks < readout:
        raise PulsegateError(
            f"frame_samples: a frame lasts {clocks:,} clocks, and reading out its matrix "
            f"takes {readout:,}; lengthen the frame or lower duration_bins"
        )
    core = Core(top, config.target, summary, emulation, item_samples=config.frame_samples)
    core.startup_clocks = startup_clocks(config)
    return core


def _copies(core: Core, counters: Counters, count: int) -> Sequence[Counters]:
    return [replace(counters, stream=copy) for copy in fork(core, counters.stream, count)]
