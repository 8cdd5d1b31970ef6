"""`run`: the firmware's spectrum of every frame of a recording."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from pulsegate.designs import Design
from pulsegate.designs.store import QUANTIZED_FILE
from pulsegate.errors import PulsegateError
from pulsegate.files.inputs import Source
from pulsegate.files.spectra import Spectrum, spectra_columns, write_spectra

from ..config import Config
from ..firmware.emulation import COUNTERS, Frame, Spectrometer, counter_name, front_end, rate_code
from ..signals.streams import open_stream
from .baselines import METHODS

NETWORK = "network"

log = logging.getLogger(__name__)


def run(
    design: Design[Config],
    file: Source,
    out: Path | None,
    *,
    channel: str | None = None,
    jobs: int | None = None,
    method: str = NETWORK,
    known_rate: float | None = None,
    frame_samples: int | None = None,
    summed: bool = False,
    force: bool = False,
) -> dict[str, object]:
    """Write each frame's spectrum to `out`, and its counters and rate to a table beside it."""
    config = design.config
    length = config.frame_samples if frame_samples is None else frame_samples
    stream = open_stream(design, file, channel, force)
    totals: Counter[str] = Counter()

    def spectra() -> Iterator[Spectrum]:
        for frame in stream.map_frames(
            _estimator(design, method, known_rate, length), length, jobs
        ):
            last = frame.views[-1]
            totals.update(frames=1, isolated=last.isolated, clipped=last.clipped)
            totals.update(saturated=sum(view.saturated for view in frame.views))
            totals.update(counts=frame.counts.sum(), empty=not frame.counts.any())
            yield _spectrum(frame, config, stream.sample_period_s)

    returned = spectra_columns(spectra(), summed=summed) if out is None else {}
    if out is not None:
        write_spectra(out, spectra(), summed=summed, inputs=[file])
    if rest := stream.samples % length:
        log.warning(f"{stream.name}: the last frame is short, {rest:,} samples of {length:,}")
    if totals["saturated"]:
        log.warning(
            f"{stream.name}: {totals['saturated']:,} segments found their bin full, which lowers "
            "the tallest peaks; use shorter frames"
        )
    if totals["clipped"]:
        log.warning(
            f"{stream.name}: {totals['clipped']:,} of {stream.samples:,} samples clipped the ADC; "
            "the segments that hold them are left out of the matrices"
        )
    real_time_s = _rounded(stream.samples * stream.sample_period_s)
    return {
        "frames": totals["frames"],
        "empty_frames": totals["empty"],
        "samples": stream.samples,
        "real_time_s": real_time_s,
        "counts": round(totals["counts"]),
        "rate_per_sample": float(totals["counts"] / stream.samples),
        "rate_cps": float(totals["counts"] / real_time_s),
        "isolated_pulses": totals["isolated"],
        "clipped_samples": totals["clipped"],
        **returned,
    }


def _estimator(
    design: Design[Config], method: str, known_rate: float | None, frame_samples: int
) -> Callable[[np.ndarray], Frame]:
    if method == NETWORK:
        rate_code(known_rate)  # refuses a bad rate before the build
        framed = design.config.model_copy(update={"frame_samples": frame_samples})
        replace(design, config=framed).trained_file(QUANTIZED_FILE)  # refuses too long a frame
        spectrometer = Spectrometer(design)
        return lambda codes: spectrometer.frame(codes, known_rate)
    if method not in METHODS:
        raise PulsegateError(f"no method {method}: choose from {', '.join([NETWORK, *METHODS])}")
    if known_rate is not None:
        raise PulsegateError(f"the {method} method takes no known rate")
    histograms = front_end(design.config)

    def classical(codes: np.ndarray) -> Frame:
        views = histograms(codes)
        counts = METHODS[method](views, design.config)
        rate = float(counts.sum()) / len(codes)
        return Frame(views, rate, rate, counts)

    return classical


def _spectrum(frame: Frame, config: Config, sample_period_s: float) -> Spectrum:
    columns: dict[str, object] = {
        "counts": _rounded(frame.counts.sum()),
        "rate_cps": _rounded(frame.rate / sample_period_s),
        "rate_per_sample": _rounded(frame.rate),
        "estimated_rate_per_sample": _rounded(frame.estimated_rate),
        "isolated_pulses": frame.views[-1].isolated,
    }
    for view, histogram in zip(config.views, frame.views, strict=True):
        columns |= {counter_name(view, name): getattr(histogram, name) for name in COUNTERS}
    # The core has no dead time, so the live time is the real time.
    time_s = _rounded(frame.views[0].samples * sample_period_s)
    return Spectrum(frame.counts, config.edges_kev, time_s, time_s, columns=columns)


def _rounded(value: float) -> float:
    """Ten digits, so that a table says 0.2048 and not 0.20479999999999998."""
    return float(f"{value:.10g}")
