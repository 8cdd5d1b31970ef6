"""`compare`: the firmware's spectra beside the float model's, and the truth where it is known."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from pulsegate.designs import Design
from pulsegate.files.inputs import Source
from pulsegate.files.output import atomic_folder
from pulsegate.files.reports import REPORT_FILES
from pulsegate.files.spectra import Spectrum
from pulsegate.firmware.packets import decode

from .. import metrics, reference
from ..config import Config, filters_of
from ..firmware.emulation import Spectrometer, first_difference
from ..firmware.frames import Frame, frames_in
from ..firmware.front_end import COUNTERS
from ..firmware.list_mode import events_in
from ..firmware.processor import Processor
from ..reference import Histogram
from ..reference.agreement import disagreement, in_regions
from ..reference.sums import network_inputs
from ..settings import Tuning
from ..signals.streams import open_stream
from ..systematic import leftover_of
from .baselines import METHODS
from .generation import generated_inputs, read_truth
from .report import FIXED, FLOAT, SHARPENED, UNCORRECTED, Comparison, bin_width, report_page
from .running import CLASSICAL, checked_method, describe_flags

_VIEWS_LINE_BINS = 10  # with views a measured line is this wide at a high rate, with its tail
_BATCH_FRAMES = 256  # for the float model; bounds the memory
_FEW_EVENTS = 400  # one that the two judge differently is no gap in the rate
_FEW_PULSES = 16  # with fewer, rounding decides a frame's KL and rate

log = logging.getLogger(__name__)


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
    checked_method(config, None, known_rate)
    with atomic_folder(out, "compare", writes=REPORT_FILES, inputs=files) as folder:
        inputs = [(open_stream(design, f, channel, force), read_truth(f, config)) for f in files]
        comparisons = []
        for stream, truth in inputs or generated_inputs(design):
            comparisons.append(result := Comparison(stream, truth))
            both, corrected = _processed if config.filters else _analysed, False
            for frame, spectra in both(design, result, baselines, known_rate):
                result.add(frame, spectra, left_out=bool(frame.flags) and not force)
                corrected |= frame.corrected
            counts, leftover = result.spectra[FIXED], leftover_of(design, corrected)
            bias = leftover.bias(config, counts, result.variance)
            result.variance = result.variance + Spectrum(counts, None, bias=bias).systematic ** 2
            if result.flagged:
                fate = "--force kept flagged frames" if force else "flagged frames are left out"
                log.warning(f"{stream.name}: {fate}: {describe_flags(result.flagged)}")
        summary = _summary(config, comparisons)
        report_page(design, comparisons, summary).write(folder, summary)
    return summary


def float_results(
    design: Design[Config], tuning: Tuning, frames: Sequence[Frame], known_rate: float | None = None
) -> list[Frame]:
    """What the float network and NumPy make of the same matrices, counters and measured pulses."""
    from ..reference.spectrum import correct_sum_peaks
    from ..training.model import predict

    results = []
    outputs, _ = predict(design.float_model, [frame.views for frame in frames])
    for frame, logits in zip(frames, outputs, strict=True):
        assert frame.analysed
        network = reference.shares(logits)
        counts, sharpened, overflow = correct_sum_peaks(frame.analysed, network, tuning)
        rate = max(sharpened.sum() + overflow, 0) / (frame.live_samples or np.inf)
        scale = known_rate / rate if known_rate and rate else 1
        changes = {"counts": scale * counts, "overflow": scale * overflow, "network": network}
        changes["sharpened"] = scale * sharpened
        columns = {"estimated_rate_per_sample": rate}
        results.append(replace(frame, rate=known_rate or rate, columns=columns, **changes))
    return results


def differences(fixed: Frame, floating: Frame) -> tuple[float, float]:
    """The two figures that `tolerance` bounds: the spectra's KL, and the rates' relative gap.

    The KL is the larger of the results' and of the networks' alone.
    """
    ours, theirs = fixed.estimated_rate, floating.estimated_rate
    gap = abs(ours - theirs) / max(theirs, _FEW_PULSES / fixed.samples)
    kl = metrics.kl(floating.counts, fixed.counts) if theirs * fixed.samples > _FEW_PULSES else 0
    if fixed.sharpened is not None and floating.sharpened is not None and kl:
        kl = max(kl, metrics.kl(floating.sharpened, fixed.sharpened))
    if fixed.network is not None and floating.network is not None:
        kl = max(kl, metrics.kl(floating.network, fixed.network))
    return kl, gap


def numpy_fault(config: Config, tuning: Tuning, codes: np.ndarray, frame: Frame) -> str | None:
    """Where the firmware's matrices or measured pulses first depart from NumPy's."""
    from ..reference.analyser import analyser

    views = reference.histograms(codes, config, tuning.tracking)
    if fault := first_difference(config.views, views, frame.views):
        return fault
    expected = analyser(codes, config, tuning)
    for name in ("counts", "overflow", "response"):
        if not np.array_equal(getattr(expected, name), getattr(frame.analysed, name)):
            return f"the analyser's {name}"
    return None


Spectra = Iterator[tuple[Frame, dict[str, np.ndarray]]]


def _analysed(
    design: Design[Config], result: Comparison, baselines: bool, known_rate: float | None
) -> Spectra:
    """Each frame of a design with views. `result` gains how far it is from float."""
    config, spectrometer, stream = design.config, Spectrometer(design), result.stream
    frames = stream.map_frames(lambda c: spectrometer.frame(c, known_rate), config.frame_samples)
    while batch := list(islice(frames, _BATCH_FRAMES)):
        if not result.kl:  # NumPy takes ten times as long as the firmware, so one frame has to do
            codes = stream.codes(slice(config.frame_samples))
            result.front_end_fault = numpy_fault(config, spectrometer.tuning, codes, batch[0])
        floats = float_results(design, spectrometer.tuning, batch, known_rate)
        for fixed, floating in zip(batch, floats, strict=True):
            kl, rate_gap = differences(fixed, floating)
            result.kl.append(kl)
            result.rate_gaps.append(rate_gap)
            others = {
                m: METHODS[m](fixed.views, config)
                for m in (METHODS if baselines else [UNCORRECTED])
            }
            assert fixed.sharpened is not None
            others[SHARPENED] = fixed.sharpened
            yield fixed, {FIXED: fixed.counts, FLOAT: floating.counts, **others}


def _processed(
    design: Design[Config], result: Comparison, baselines: bool, _: float | None
) -> Spectra:
    """Likewise with filters, where the reference goes all the way from the codes by itself."""
    from ..reference.processor import Reference

    config, filters, processor = design.config, filters_of(design.config), Processor.whole(design)
    feed, floats, end = processor.start(), Reference(config), 0
    for codes in result.stream.map_frames(lambda codes: codes, config.frame_samples, 1):
        if not len(codes := codes[: len(codes) - len(codes) % processor.lanes]):
            break
        beats, expected, end = feed(codes), floats.frame(codes), end + len(codes)
        [frame] = frames_in(
            config, None, decode(processor.core.stream("results"), beats["results"])
        )
        floating = classical = expected.sums.counts()
        if frame.corrected:
            from ..training.model import predict_from

            inputs = [network_inputs(expected.matrix, expected.counters)]
            floating, _variance = expected.sums.corrected(predict_from(design.float_model, inputs))
        events = events_in(beats["events"], end)
        kl = rate_gap = 0.0
        if not frame.flags:  # the reference has none of the limits that flag a frame
            fault = disagreement(filters, expected, events, frame.counts, floating)
            result.front_end_fault = result.front_end_fault or fault
            kl = metrics.kl(
                *(in_regions(counts) + _FEW_PULSES for counts in (floating, frame.counts))
            )
            rate_gap = abs(frame.counts.sum() - floating.sum()) / max(floating.sum(), _FEW_EVENTS)
        result.kl.append(kl)
        result.rate_gaps.append(rate_gap)
        plain = np.histogram(
            events.channel[events.reasons == 0], config.channels, (0, config.channels)
        )[0]
        counted = {
            "clipped": frame.columns["clipped"],
            "isolated": frame.columns["isolated_pulses"],
        }
        view = Histogram(expected.matrix, **dict.fromkeys(COUNTERS, 0) | counted)  # type: ignore[arg-type]
        spectra = {FIXED: frame.counts, FLOAT: floating, UNCORRECTED: 1.0 * plain}
        yield replace(frame, views=[view]), spectra | ({CLASSICAL: classical} if baselines else {})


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
        "flagged_frames": comparison.flagged,
        "live_time_s": comparison.live_samples * comparison.stream.sample_period_s,
        "estimated_rate_per_sample": comparison.estimated_pulses / (comparison.live_samples or 1),
        "true_rate_per_sample": truth.rate if truth else None,
        "overflow_counts": comparison.overflow,
        "isolated_pulses": comparison.isolated,
        "measured_against": "truth" if truth else FLOAT,
        "methods": {
            name: {
                "counts": float(counts.sum()),
                "kl": metrics.kl(standard, counts),
                "mse_1e-7": metrics.mse(standard, counts),
                "peaks": [
                    asdict(peak)
                    | {
                        "energy_kev": float(
                            config.kev(np.array(peak.energy_kev / bin_width(config)))
                        )
                    }
                    | _area(comparison, name, peak, bin_width(config))
                    for peak in metrics.peaks(standard, counts, bin_width(config))
                ],
            }
            for name, counts in spectra.items()
        },
    }


def _area(
    comparison: Comparison, method: str, peak: metrics.Peak, width: float
) -> dict[str, float | None]:
    """The peak's net area. Only the firmware's method states an uncertainty, and so has a pull."""
    counts, truth = comparison.spectra[method], comparison.true_counts
    fwhm = max(peak.true_fwhm_bins, _VIEWS_LINE_BINS if SHARPENED in comparison.spectra else 0)
    region = metrics.peak_region(len(counts), int(peak.energy_kev / width), fwhm)
    area, true_area = float(region @ counts), None if truth is None else float(region @ truth)
    sigma = float(np.sqrt(region**2 @ comparison.variance)) if method in (FIXED, FLOAT) else None
    pull = (area - true_area) / sigma if sigma and true_area is not None else None
    return {"net_area": area, "net_area_sigma": sigma, "true_net_area": true_area, "pull": pull}
