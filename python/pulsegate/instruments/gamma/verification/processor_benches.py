"""`sim` for a design with filters: the C++ against NumPy and QKeras, and the RTL against it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pulsegate.designs import Design
from pulsegate.errors import PulsegateError
from pulsegate.flows.simulation import Bench, emulator_bench

from ..commands.generation import generated_inputs
from ..config import Config, filters_of
from ..firmware.lanes import as_beats
from ..firmware.processor import Processor
from ..reference.agreement import disagreement
from ..reference.processor import Reference
from ..signals.streams import open_stream
from .cases import rough_stream
from .soak import sized_core

BENCH_FRAME = 12_000  # samples; cocotb is too slow for the design's own frames
CHECKED_SAMPLES = 1 << 21  # the reference takes twenty times as long as the firmware


def reference_fault(processor: Processor, codes: np.ndarray) -> str | None:
    """How the firmware's events and spectrum depart from the reference's, for one frame."""
    codes = codes[: len(codes) - len(codes) % processor.lanes]
    [found], expected = processor.evidence([codes]), Reference(processor.config).frame(codes)
    spectra = found.sums.counts(), expected.sums.counts()
    return disagreement(filters_of(processor.config), expected, found.events, *spectra)


def benches(
    design: Design[Config], files: Sequence[Path], *, channel: str | None = None
) -> list[Bench]:
    """Check the C++ on the start of each stream, and return the bench that holds the RTL to it."""
    from pulsegate.network.diagnosis import check_against_qkeras

    config, front_end = design.config, Processor.front_end(design.config)
    given = [open_stream(design, file, channel) for file in files]
    streams = {
        stream.name: stream.codes(slice(CHECKED_SAMPLES))
        for stream in given or [stream for stream, _ in generated_inputs(design)]
    }
    rough = rough_stream(config, BENCH_FRAME, np.random.default_rng(0))
    for name, codes in streams.items():
        if fault := reference_fault(front_end, codes):
            raise PulsegateError(f"{name}, front end against NumPy: {fault}")
    if filters_of(config).method == "network":
        names, processor = ("matrix_scaled", "counters_scaled"), Processor.whole(design)
        frames = [processor.start(names)(codes) for codes in (*streams.values(), rough)]
        inputs = [np.stack([beats[name] for beats in frames]) for name in names]
        check_against_qkeras(design.quantized_model, inputs)

    core = sized_core(design)
    codes = np.concatenate([np.resize([*streams.values()][-1], BENCH_FRAME), rough])
    settings = {"frame_samples": BENCH_FRAME, "corrected": 1, "results_lossless": 1}
    beats = {"samples": as_beats(codes, config.samples_per_beat)}
    return [emulator_bench("gamma", core, beats, settings=settings)]
