"""`run`: the firmware's spectrum of every frame of a recording."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from pulsegate.designs import Design
from pulsegate.designs.store import QUANTIZED_FILE
from pulsegate.errors import PulsegateError
from pulsegate.files.inputs import Source
from pulsegate.files.recordings import open_recording
from pulsegate.files.spectra import Spectrum, spectra_columns, write_spectra
from pulsegate.firmware.packets import decode
from pulsegate.parallel import in_order

from ..config import Config
from ..firmware.core import build_core
from ..firmware.emulation import Spectrometer, front_end, rate_code
from ..firmware.frames import FLAGS, Frame, frames_in
from ..firmware.front_end import COUNTERS, counter_name
from ..firmware.processor import Processor
from ..signals.compatibility import check_rails
from ..signals.streams import SampleStream, stream_of
from ..signals.tuning import tuning_of
from ..systematic import leftover_of
from .baselines import METHODS
from .listing import Listing, event_table, require_list_mode
from .triggered import run_records

NETWORK, CLASSICAL = "network", "classical"
_NAMED_FRAMES = 8  # in a message; the summary has them all

log = logging.getLogger(__name__)


def run(
    design: Design[Config],
    file: Source,
    out: Path | None,
    *,
    channel: str | None = None,
    jobs: int | None = None,
    method: str | None = None,
    known_rate: float | None = None,
    frame_samples: int | None = None,
    summed: bool = False,
    force: bool = False,
    events: Path | None = None,
) -> dict[str, object]:
    """Write each frame's spectrum to `out`, its counters beside it, and the events to `events`."""
    config, method = design.config, checked_method(design.config, method, known_rate)
    if config.filters and method == NETWORK:  # the design's own core may hold none
        config = config.with_filters(method=NETWORK)
    framed = replace(design, config=config.with_frame(frame_samples))
    length, recording = framed.config.frame_samples, open_recording(file, channel=channel)
    with event_table(config, events, out, [file], kept=not out) as table:
        if config.filters and recording.triggered and len(recording.samples) > 1:
            summary = run_records(design, recording, file, out, table, force)
        else:
            stream = stream_of(design, recording, file, force)
            listing = Listing(config, stream.sample_period_s, table)
            if config.filters or table:
                frames = _in_order(framed, design, stream, method, known_rate, listing)
            else:
                frames = stream.map_frames(
                    _estimator(design, method, known_rate, length), length, jobs
                )
            options = {"summed": summed, "force": force}
            summary = record(
                design, frames, out, stream.name, stream.sample_period_s, [file], **options
            )
            summary |= {"method": method, **listing.summary(stream.name)}
            summary |= {"overridden_misfit": stream.misfit} if stream.misfit else {}
            if (rest := stream.samples % length) and not config.filters:
                log.warning(
                    f"{stream.name}: the last frame is short, {rest:,} samples of {length:,}"
                )
        return summary | (
            {"event_columns": table.summary["columns"]} if table and not events else {}
        )


def checked_method(config: Config, method: str | None, known_rate: float | None) -> str:
    choices = [NETWORK, CLASSICAL] if config.filters else [NETWORK, *METHODS]
    method = method or (config.filters.method if config.filters else NETWORK)
    if method not in choices:
        raise PulsegateError(f"no method {method}: choose from {', '.join(choices)}")
    if known_rate is not None and config.filters:
        raise PulsegateError(
            "a design with filters measures its live time, and takes no known rate"
        )
    if known_rate is not None and method != NETWORK:
        raise PulsegateError(f"the {method} method takes no known rate")
    rate_code(known_rate)  # refuses a bad rate before the build
    return method


def _in_order(
    framed: Design[Config],
    design: Design[Config],
    stream: SampleStream,
    method: str,
    known_rate: float | None,
    listing: Listing,
) -> Iterator[Frame]:
    """Filters and times run on from frame to frame. They have a thread, and writing another."""
    config, end = framed.config, 0
    if config.filters:
        processor, tuning = Processor.whole(framed), None
        settings = {"corrected": int(method == NETWORK)}
    else:
        if method != NETWORK:
            raise PulsegateError(f"the {method} method measures no single pulses for --events")
        framed.trained_file(QUANTIZED_FILE)  # refuses too long a frame
        require_list_mode(core := build_core(design))
        processor, tuning = Processor(config, core), tuning_of(design)
        settings = {"known_rate": rate_code(known_rate)}
    feed, port = processor.start((), **settings), processor.core.stream("results")
    pieces = stream.map_frames(
        lambda codes: check_rails(codes, config, stream.name), config.frame_samples, 1
    )
    whole = (codes for codes in pieces if len(codes) >= processor.lanes)
    for samples, beats in in_order(lambda codes: (len(codes), feed(codes)), whole, jobs=1):
        frames, end = frames_in(config, tuning, decode(port, beats["results"])), end + samples
        listing.add(beats, end, frames)
        yield from frames


def record(
    design: Design[Config],
    frames: Iterable[Frame],
    out: Path | None,
    name: str,
    sample_period_s: float,
    inputs: Sequence[Source] = (),
    *,
    summed: bool = False,
    force: bool = False,
    keep_flagged: bool = False,
) -> dict[str, object]:
    """Write the frames' spectra, or return their columns if `out` is None, and sum them up.

    A flagged frame is left out, unless `force` counts it. `keep_flagged` saves it apart.
    """
    totals: Counter[str] = Counter()
    flagged: dict[str, list[int]] = defaultdict(list)

    def spectra() -> Iterator[Spectrum]:
        for number, frame in enumerate(frames):
            for flag in frame.flags:
                flagged[flag].append(number)
            left_out = bool(frame.flags) and not force
            totals.update(_counted(frame, left_out))
            yield frame_spectrum(frame, design, sample_period_s, left_out)
        if totals["left_out"] == totals["frames"] > 0 and not keep_flagged:
            raise PulsegateError(
                f"{name}: the core flagged every frame: {describe_flags(flagged)}. `--force` keeps "
                f"them. For another detector, run `pulsegate train {design.name} --data "
                "LOW_RATE_RECORDING --out FOLDER`"
            )

    options = {"summed": summed, "keep_flagged": keep_flagged}
    returned = spectra_columns(spectra(), **options) if out is None else {}
    if out is not None:
        write_spectra(out, spectra(), inputs=inputs, **options)
    if flagged:
        fate = "--force kept flagged frames" if force else "flagged frames are left out"
        log.warning(f"{name}: {fate}: {describe_flags(flagged)}")
    if totals["saturated"]:
        log.warning(
            f"{name}: {totals['saturated']:,} segments found their bin full, which blunts the "
            "tallest peaks; use shorter frames"
        )
    if totals["clipped"]:
        fate = "the pulses that hold them count as above full scale"
        log.warning(
            f"{name}: {totals['clipped']:,} of {totals['samples']:,} samples clipped the ADC; "
            + ("they are left out of the live time" if design.config.filters else fate)
        )
    rate = float(totals["pulses"] / (totals["live"] or 1))
    return {
        "frames": totals["frames"],
        "empty_frames": totals["empty"],
        "left_out_frames": totals["left_out"],
        "flagged_frames": dict(flagged),
        "samples": totals["samples"],
        "real_time_s": _rounded(totals["samples"] * sample_period_s),
        "live_time_s": _rounded(totals["live"] * sample_period_s),
        "counts": round(totals["counts"]),
        "overflow_counts": round(totals["overflow"]),
        "rate_per_sample": rate,
        "rate_cps": rate / sample_period_s,
        "isolated_pulses": totals["isolated"],
        "clipped_samples": totals["clipped"],
        **returned,
    }


def describe_flags(flagged: dict[str, list[int]]) -> str:
    def named(frames: list[int]) -> str:
        more = len(frames) - _NAMED_FRAMES
        numbers = ", ".join(map(str, frames[:_NAMED_FRAMES]))
        return f"frame{'s' * (len(frames) > 1)} {numbers}{f' and {more:,} more' * (more > 0)}"

    return "; ".join(f"in {named(at)}, {FLAGS.get(flag, flag)}" for flag, at in flagged.items())


def _counted(frame: Frame, left_out: bool) -> dict[str, float]:
    counters = {key: value for key, value in frame.columns.items() if isinstance(value, int)}
    seen = {
        "frames": 1,
        "left_out": left_out,
        "samples": frame.samples,
        "clipped": counters.get("clipped", 0),
    }
    kept = {
        "live": frame.live_samples,
        "counts": frame.counts.sum(),
        "overflow": frame.overflow,
        "pulses": frame.rate * frame.live_samples,
        "empty": not frame.counts.any(),
        "isolated": counters.get("isolated_pulses", 0),
        "saturated": sum(n for key, n in counters.items() if key.endswith("_saturated")),
    }
    return {**seen} if left_out else {**seen, **kept}


def _estimator(
    design: Design[Config], method: str, known_rate: float | None, frame_samples: int
) -> Callable[[np.ndarray], Frame]:
    config = design.config
    if method == NETWORK:
        framed = config.with_frame(frame_samples)
        replace(design, config=framed).trained_file(QUANTIZED_FILE)  # refuses too long a frame
        spectrometer = Spectrometer(design)
        return lambda codes: spectrometer.results(codes, known_rate)
    histograms = front_end(config, tuning_of(design))

    def classical(codes: np.ndarray) -> Frame:
        views = histograms(codes)
        counts = METHODS[method](views, config)
        rate = float(counts.sum()) / len(codes)
        columns = {"estimated_rate_per_sample": rate, "isolated_pulses": views[-1].isolated}
        for view, histogram in zip(config.views, views, strict=True):
            columns |= {counter_name(view, name): getattr(histogram, name) for name in COUNTERS}
        return Frame(counts, None, len(codes), len(codes), rate, columns=columns)

    return classical


def frame_spectrum(
    frame: Frame, design: Design[Config], sample_period_s: float, left_out: bool
) -> Spectrum:
    config, variance, leftover = design.config, frame.variance, leftover_of(design, frame.corrected)
    columns = {
        "counts": frame.counts.sum(),
        "rate_cps": frame.rate / sample_period_s,
        "rate_per_sample": frame.rate,
        **frame.columns,
    }
    return Spectrum(
        frame.counts,
        config.edges_kev,
        _rounded(frame.live_samples * sample_period_s),
        _rounded(frame.samples * sample_period_s),
        columns={k: _rounded(v) if isinstance(v, float) else v for k, v in columns.items()},
        variance=variance,
        bias=None if variance is None else leftover.bias(config, frame.counts, variance),
        sharpened=frame.sharpened,
        left_out=left_out,
    )


def _rounded(value: float) -> float:
    """Ten digits, so that a table says 0.2048 and not 0.20479999999999998."""
    return float(f"{value:.10g}")
