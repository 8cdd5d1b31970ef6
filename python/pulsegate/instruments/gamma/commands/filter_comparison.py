"""`compare` for a design with filters: the firmware beside NumPy and the float model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from pulsegate.designs import Design

from .. import filter_reference, metrics
from .. import filter_settings as fixed
from ..config import Config
from ..firmware.filter_emulation import EVIDENCE, Evidence, Processor
from ..firmware.filter_frames import frames_in
from ..firmware.frames import Frame
from ..reference import Histogram
from ..signals.streams import SampleStream
from .filter_running import refuse_known_rate
from .generation import Truth, generated_stream
from .report import FIXED, FLOAT, UNCORRECTED, Comparison

CHECKED_SAMPLES = 1 << 19  # NumPy takes thirty times as long as the firmware
_BATCH_FRAMES = 32


def generated_inputs(design: Design[Config]) -> list[tuple[SampleStream, Truth | None]]:
    """A frame at a low rate, and one at a high rate that the detector's range still holds."""
    config, readout = design.config, design.config.readout
    assert readout
    high = config.training.highest_rate / 4
    if readout.kind == "rc" and readout.decay_samples:
        filters = fixed.filters_of(config)
        room = abs(filters.ceiling - config.adc.baseline)
        high = min(high, 2 * room / filters.full_scale_codes / readout.decay_samples)
    inputs: list[tuple[SampleStream, Truth | None]] = []
    for seed, rate in enumerate((high / 10, high)):
        codes, spectrum = generated_stream(design, rate=rate, seed=seed)
        name = f"Generated at {rate / config.sample_period_s:,.0f} counts a second"
        inputs.append((SampleStream.of_codes(name, codes, config), Truth(spectrum, rate)))
    return inputs


def numpy_fault(processor: Processor, codes: np.ndarray) -> str | None:
    """Where the firmware's events first depart from NumPy's, at the start of a stream."""
    codes = codes[: min(CHECKED_SAMPLES, len(codes) - len(codes) % processor.lanes)]
    [found] = processor.evidence([codes], hold_gain=0)
    expected = filter_reference.events(codes, processor.config)
    return filter_reference.first_difference(expected, found.events)


def compare_streams(
    design: Design[Config],
    inputs: Sequence[tuple[SampleStream, Truth | None]],
    baselines: bool,
    known_rate: float | None,
    force: bool,
) -> list[Comparison]:
    """Of generated streams, if there are no `inputs`."""
    refuse_known_rate(known_rate)
    processor = Processor.whole(design)
    return [
        _compare_stream(design, processor, stream, truth, baselines, force)
        for stream, truth in inputs or generated_inputs(design)
    ]


def _compare_stream(
    design: Design[Config],
    processor: Processor,
    stream: SampleStream,
    truth: Truth | None,
    baselines: bool,
    force: bool,
) -> Comparison:
    from ..training.model import predict_from

    config, result = design.config, Comparison(stream, truth)
    result.front_end_fault = numpy_fault(processor, stream.codes(slice(CHECKED_SAMPLES)))
    frames = _frames(processor, stream)
    while batch := list(islice(frames, _BATCH_FRAMES)):
        inputs = [filter_reference.network_inputs(e.matrix, e.counters) for _, e in batch]
        for (frame, found), *factors in zip(
            batch, *predict_from(design.float_model, inputs), strict=True
        ):
            methods = {"classical": found.sums.counts(), "network": found.sums.counts(*factors)}
            floating = methods[fixed.filters_of(config).method]
            lone = found.events.channel[found.events.reasons == 0]
            plain = np.histogram(lone, config.channels, (0, config.channels))[0].astype(float)
            spectra = {FIXED: frame.counts, FLOAT: floating, UNCORRECTED: plain}
            result.add(
                frame, spectra | (methods if baselines else {}), bool(frame.flags) and not force
            )
            result.kl.append(metrics.kl(floating, frame.counts))
            result.rate_gaps.append(
                abs(frame.counts.sum() - floating.sum()) / max(floating.sum(), 1)
            )
    return result


def _frames(processor: Processor, stream: SampleStream) -> Iterator[tuple[Frame, Evidence]]:
    config, feed, end = processor.config, processor.start(EVIDENCE), 0
    for codes in stream.map_frames(lambda codes: codes, config.frame_samples, 1):
        if len(codes) < processor.lanes:
            break
        beats, end = feed(codes), end + len(codes)
        [frame], found = (
            frames_in(config, processor.core, beats["results"]),
            processor.evidence_in(beats, end),
        )
        counters = found.counters
        view = Histogram(
            found.matrix,
            samples=frame.samples,
            clipped=counters["clipped"],
            idle=counters["idle_samples"],
            isolated=counters["counted"],
            total_energy=0,
            **{
                name: counters[f"piled_{name}"]
                for name in ("segments", "out_of_range", "saturated")
            },
        )
        yield replace(frame, views=[view]), found
