"""`compare`: the firmware's spectra beside the float model's, and the truth where it is known."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from pulsegate.designs import Design
from pulsegate.files.inputs import Source
from pulsegate.files.output import atomic_folder
from pulsegate.files.reports import REPORT_FILES

from .. import metrics, reference
from ..config import SPECTRUM_BINS, Config
from ..firmware.emulation import Frame, Spectrometer, first_difference
from ..signals.streams import SampleStream, open_stream
from .baselines import METHODS
from .generation import Truth, generated_stream, read_truth
from .report import FIXED, FLOAT, UNCORRECTED, Comparison, report_page

# Sources, and rates as shares of the highest that the design was trained for.
GENERATED = (("Cs-137+Co-60", 0.055 / 0.3), ("Eu-152", 0.5), ("Ba-133+Na-22", 0.295 / 0.3))
_BATCH_FRAMES = 256  # for the float model; bounds the memory


def compare(
    design: Design[Config],
    files: Sequence[Source],
    out: Path,
    *,
    channel: str | None = None,
    baselines: bool = False,
    known_rate: float | None = None,
    force: bool = False,
) -> dict[str, Any]:
    """Write index.html and summary.json, which is also returned."""
    config = design.config
    methods = list(METHODS) if baselines else [UNCORRECTED]
    with atomic_folder(out, "compare", writes=REPORT_FILES, inputs=files) as folder:
        inputs = [(open_stream(design, f, channel, force), read_truth(f)) for f in files]
        spectrometer = Spectrometer(design)
        comparisons = [
            _compare_stream(design, spectrometer, stream, truth, methods, known_rate)
            for stream, truth in inputs or generated_inputs(design)
        ]
        summary = _summary(config, comparisons)
        report_page(design, comparisons, summary).write(folder, summary)
    return summary


def float_results(
    design: Design[Config], frames: Sequence[Frame], known_rate: float | None = None
) -> list[Frame]:
    """What the float pipeline makes of the same matrices and counters."""
    from ..training.model import predict

    results = []
    outputs = predict(design.float_model, [frame.views for frame in frames])
    for frame, logits, correction in zip(frames, *outputs, strict=True):
        estimate = min(reference.estimate_rate(frame.views, float(correction)), 1.0)
        rate = known_rate or estimate
        results.append(
            Frame(frame.views, estimate, rate, reference.counts(frame.views, logits, rate))
        )
    return results


def differences(fixed: Frame, floating: Frame) -> tuple[float, float]:
    """The two figures that `tolerance` bounds: the spectra's KL, and the rates' relative gap."""
    gap = abs(fixed.estimated_rate - floating.estimated_rate) / (floating.estimated_rate or 1)
    return metrics.kl(floating.counts, fixed.counts), gap


def generated_inputs(design: Design[Config]) -> list[tuple[SampleStream, Truth | None]]:
    inputs: list[tuple[SampleStream, Truth | None]] = []
    for seed, (source, share) in enumerate(GENERATED):
        rate = share * design.config.training.highest_rate
        codes, spectrum = generated_stream(design, source=source, rate=rate, frames=1, seed=seed)
        name = f"Generated {source} at {rate:.3g} pulses a sample"
        inputs.append((SampleStream.of_codes(name, codes, design.config), Truth(spectrum, rate)))
    return inputs


def _compare_stream(
    design: Design[Config],
    spectrometer: Spectrometer,
    stream: SampleStream,
    truth: Truth | None,
    methods: Sequence[str],
    known_rate: float | None,
) -> Comparison:
    config = design.config
    result = Comparison(
        stream,
        truth,
        spectra={name: np.zeros(SPECTRUM_BINS) for name in (FIXED, FLOAT, *methods)},
        matrices=[np.zeros((config.energy_bins, v.duration_bins), np.int64) for v in config.views],
    )
    frames = stream.map_frames(lambda c: spectrometer.frame(c, known_rate), config.frame_samples)
    while batch := list(islice(frames, _BATCH_FRAMES)):
        if not result.kl:  # NumPy takes ten times as long as the firmware, so one frame has to do
            expected = reference.histograms(stream.codes(slice(config.frame_samples)), config)
            result.front_end_fault = first_difference(config.views, expected, batch[0].views)
        for fixed, floating in zip(batch, float_results(design, batch, known_rate), strict=True):
            kl, rate_gap = differences(fixed, floating)
            result.kl.append(kl)
            result.rate_gaps.append(rate_gap)
            result.estimated_pulses += fixed.estimated_rate * fixed.views[0].samples
            result.isolated += fixed.views[-1].isolated
            result.clipped += fixed.views[-1].clipped
            result.spectra[FIXED] += fixed.counts
            result.spectra[FLOAT] += floating.counts
            for method in methods:
                result.spectra[method] += METHODS[method](fixed.views, config)
            for total, view in zip(result.matrices, fixed.views, strict=True):
                total += view.matrix
    return result


def _summary(config: Config, comparisons: Sequence[Comparison]) -> dict[str, Any]:
    worst_kl = max(max(c.kl) for c in comparisons)
    worst_gap = max(max(c.rate_gaps) for c in comparisons)
    exact = not any(c.front_end_fault for c in comparisons)
    tolerance = config.tolerance
    return {
        "passed": exact
        and worst_kl <= tolerance.spectrum_kl
        and worst_gap <= tolerance.rate_fraction,
        "frames": sum(len(c.kl) for c in comparisons),
        "front_end_exact": exact,
        "worst_spectrum_kl": worst_kl,
        "worst_rate_fraction": worst_gap,
        "tolerance": tolerance.model_dump(),
        "streams": [_stream_summary(config, c) for c in comparisons],
    }


def _stream_summary(config: Config, comparison: Comparison) -> dict[str, Any]:
    """Errors are from the truth where it is known, and else from the float spectrum."""
    truth, spectra = comparison.truth, comparison.spectra
    standard = truth.spectrum if truth else spectra[FLOAT]
    return {
        "name": comparison.stream.name,
        "frames": len(comparison.kl),
        "estimated_rate_per_sample": comparison.estimated_pulses / comparison.stream.samples,
        "true_rate_per_sample": truth.rate if truth else None,
        "isolated_pulses": comparison.isolated,
        "measured_against": "truth" if truth else FLOAT,
        "methods": {
            name: {
                "counts": float(counts.sum()),
                "kl": metrics.kl(standard, counts),
                "mse_1e-7": metrics.mse(standard, counts),
                "peaks": [asdict(p) for p in metrics.peaks(standard, counts, config.kev_per_bin)],
            }
            for name, counts in spectra.items()
        },
    }
