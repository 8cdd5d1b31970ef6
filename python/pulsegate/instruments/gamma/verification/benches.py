"""`sim`: the cocotb benches, and the checks that tie the C++ to NumPy, QKeras and float."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pulsegate.designs import Design
from pulsegate.errors import PulsegateError
from pulsegate.firmware.depths import size_fifos
from pulsegate.flows.simulation import Bench, emulator_bench

from ..commands.comparison import differences, float_results, numpy_fault
from ..commands.generation import generated_inputs
from ..config import Config
from ..firmware.core import build_core, front_end_core, histogram_core, segmenter_core
from ..firmware.emulation import Spectrometer
from ..firmware.front_end import settings
from ..firmware.lanes import sample_beats
from ..signals.streams import SampleStream, open_stream
from .cases import disturbed, miniature

BENCH_FRAME = 4096  # samples; cocotb is too slow for the design's own frames


def benches(
    design: Design[Config], files: Sequence[Path], *, channel: str | None = None
) -> list[Bench]:
    """Check the C++ on each stream's first frame, and return the benches that hold RTL to it."""
    config = design.config
    streams = [open_stream(design, file, channel) for file in files] or _generated(design)
    spectrometer = Spectrometer(design)
    check_firmware(design, spectrometer, streams)

    core, lanes, tuning = build_core(design), config.samples_per_beat, spectrometer.tuning
    narrow, small = miniature(config), miniature(config, lanes)
    front = {"config": small, "tracking": tuning.tracking}
    parts = [
        Bench("gamma_segmenter", segmenter_core(narrow), "gamma_segmenter", {"config": narrow}),
        Bench("gamma_histogram", histogram_core(narrow), "gamma_histogram", {"config": narrow}),
        Bench("gamma_front_end", front_end_core(small, tuning), "gamma_front_end", front),
    ]
    for built in (core, *(bench.core for bench in parts)):
        size_fifos(built)
    length = min(BENCH_FRAME, *(stream.samples for stream in streams)) // lanes * lanes
    frames = [streams[0].codes(slice(length)), disturbed(streams[-1].codes(slice(length)), config)]
    registers = settings(config) | {"frame_samples": length}
    results = [spectrometer.streams(frame)["results"] for frame in frames]
    beats = [sample_beats(core, frame) for frame in frames]
    whole = {"config": config, "frames": beats, "frame_samples": length, "results": results}
    return [
        *parts,
        emulator_bench("gamma", core, {"samples": np.concatenate(beats)}, settings=registers),
        Bench("gamma_core", core, "gamma_core", whole),
    ]


def check_firmware(
    design: Design[Config], spectrometer: Spectrometer, streams: Sequence[SampleStream]
) -> None:
    """The front end equals NumPy, the network equals QKeras, and the spectrum is near float's."""
    from pulsegate.network.diagnosis import check_against_qkeras

    config = design.config
    codes = [stream.codes(slice(config.frame_samples)) for stream in streams]
    frames = [spectrometer.frame(frame) for frame in codes]
    for stream, samples, frame in zip(streams, codes, frames, strict=True):
        if fault := numpy_fault(config, spectrometer.tuning, samples, frame):
            raise PulsegateError(f"{stream.name}, frame 0, front end against NumPy: {fault}")

    inputs = zip(*map(spectrometer.network_inputs, codes), strict=True)
    check_against_qkeras(design.quantized_model, [np.stack(rows) for rows in inputs])

    tolerance, floats = config.tolerance, float_results(design, spectrometer.tuning, frames)
    for stream, fixed, floating in zip(streams, frames, floats, strict=True):
        kl, rate_gap = differences(fixed, floating)
        if kl > tolerance.spectrum_kl or rate_gap > tolerance.rate_fraction:
            raise PulsegateError(
                f"{stream.name}, frame 0, fixed point against float: the spectra differ by a KL "
                f"of {kl:.3g} (tolerance.spectrum_kl is {tolerance.spectrum_kl:g}) and the rates "
                f"by {rate_gap:.3g} (tolerance.rate_fraction is {tolerance.rate_fraction:g})"
            )


def _generated(design: Design[Config]) -> list[SampleStream]:
    return [stream for stream, _ in generated_inputs(design)]
