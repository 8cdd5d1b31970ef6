"""Open the records that a command works on: a user's files, or generated ones."""

import math
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from pulsegate.designs import Design
from pulsegate.errors import PulsegateError
from pulsegate.files.inputs import Arrays, Source
from pulsegate.files.recordings import Recording, open_recording

from ..config import LONGEST_RECORD, SHORTEST_RECORD, Config
from ..settings import Settings
from .simulator import Detector, Simulated

UNSEEN_SEED = 1_000_003  # for generated test records; not a seed that anyone trains with
CHUNK_SAMPLES = 1 << 20
_PERIOD_TOLERANCE = 1e-3  # headers round it
_PLAIN_POLARITY = 3.0  # a pulse goes this much further one way than the other; noise does not


def goes_negative(codes: np.ndarray, margin: float = 1.0) -> bool:
    """Whether most records reach `margin` times further below their first samples than above."""
    start = np.median(codes[:, :3], axis=1)
    return bool(np.median((start - codes.min(1)) - margin * (codes.max(1) - start)) > 0)


def open_records(file: Source, channel: str | int | None) -> Recording:
    recording = open_recording(file, channel)
    if not recording.triggered:
        raise PulsegateError(
            f"{file} is a continuous stream; the TES tagger needs triggered records "
            "(an array of records x samples)"
        )
    samples = recording.samples.shape[1]
    if not SHORTEST_RECORD <= samples <= LONGEST_RECORD:
        raise PulsegateError(
            f"{file} has records of {samples} samples; the TES tagger takes "
            f"{SHORTEST_RECORD} to {LONGEST_RECORD}"
        )
    return recording


def open_for_design(design: Design[Config], file: Source, channel: str | int | None) -> Recording:
    """Open a file whose record length, timing and polarity are the design's."""
    settings = Settings.of(design)
    recording = open_records(file, channel)
    remedy = retraining_advice(design, file)
    if recording.samples.shape[1] != settings.record_samples:
        refuse_array_stream(design, recording)
        raise PulsegateError(
            f"{file} has records of {recording.samples.shape[1]} samples, and {design.name} "
            f"takes {settings.record_samples}: {remedy}"
        )
    learned, digitizer = settings.learned, settings.digitizer
    check_timing(recording, design.name, learned.sample_period_s, learned.presamples, f": {remedy}")
    codes = recording.codes(spread_rows(len(recording.samples), 64), signed=digitizer.signed)
    pulses = digitizer.pulses(codes[digitizer.scorable(codes)])
    if len(pulses) >= 8 and goes_negative(pulses, _PLAIN_POLARITY):
        raise PulsegateError(
            f"the pulses in {file} go {'up' if digitizer.negative else 'down'}, unlike those of "
            f"{design.name}: set adc.polarity, or {remedy}"
        )
    return recording


def refuse_array_stream(design: Design[Config], recording: Recording) -> None:
    if recording.presamples is None and recording.samples.shape[1] == design.config.array.channels:
        raise PulsegateError(
            f"{recording.path} has a column for each channel, like an array's stream, which only "
            "`run` and `acquire` take: give triggered records, in a file for each channel"
        )


def check_timing(
    recording: Recording, other: str, period_s: float | None, presamples: int | None, then: str = ""
) -> None:
    """Refuse a sample period or a pre-trigger length unlike the other's, where both are known."""
    own_s, own = recording.sample_period_s, recording.presamples
    if own_s and period_s and not math.isclose(own_s, period_s, rel_tol=_PERIOD_TOLERANCE):
        raise PulsegateError(
            f"{recording.path} has a sample period of {own_s:g} s, and {other} of "
            f"{period_s:g} s{then}"
        )
    if own is not None and presamples is not None and own != presamples:
        raise PulsegateError(
            f"{recording.path} has a pre-trigger length of {own} samples (presamples), and "
            f"{other} of {presamples}{then}"
        )


def retraining_advice(design: Design[Config], file: Source) -> str:
    if isinstance(file, Arrays):
        return "train a design on it, and use that folder"
    command = shlex.join(["pulsegate", "train", design.name, "--data", str(file)])
    return f"run `{command} --out FOLDER` and use that folder"


def spread_rows(records: int, most: int) -> np.ndarray:
    """At most `most` record numbers, evenly spaced."""
    return np.linspace(0, records - 1, min(records, most)).round().astype(np.intp)


def detector_for(design: Design[Config], channel: int = 1) -> Detector:
    """The simulated detector, with a trained design's record length and timing."""
    generator = design.config.generator
    if design.folder is None:
        return Detector(generator, channel)
    learned = Settings.of(design).learned
    period_s = learned.sample_period_s or generator.sample_period_s
    keys = {"record_samples": learned.record_samples, "sample_period_s": period_s}
    presamples = learned.presamples
    if presamples is None and learned.blocks:
        presamples = learned.blocks.presamples
    return Detector(generator.model_copy(update=keys), channel, presamples)


def as_digitized(design: Design[Config], codes: np.ndarray) -> np.ndarray:
    """Simulated codes with the design's polarity and signedness."""
    negative, signed = design.config.adc.polarity == "negative", False
    if design.folder is not None:
        digitizer = Settings.of(design).digitizer
        negative, signed = digitizer.negative, digitizer.signed
    codes = ~codes if negative else codes
    return (codes ^ 0x8000).view(np.int16) if signed else codes


def generated(
    design: Design[Config], count: int, seed: int, channel: int = 1
) -> Iterator[Simulated]:
    """Chunks of simulated records."""
    detector, rng = detector_for(design, channel), np.random.default_rng(seed)
    chunk = CHUNK_SAMPLES // detector.samples
    for start in range(0, count, chunk):
        stop = min(start + chunk, count)
        batch = detector.records(stop - start, rng, (start / count, stop / count))
        yield Simulated(as_digitized(design, batch.codes), batch.energy_ev, batch.fault)


def generated_recording(
    design: Design[Config], count: int, seed: int, channel: int = 1
) -> Recording:
    codes = np.concatenate([batch.codes for batch in generated(design, count, seed, channel)])
    detector = detector_for(design)
    timing = detector.config.sample_period_s, detector.presamples
    return Recording(Path("generated records"), "generated", codes, *timing)


def sample_codes(
    design: Design[Config], files: Sequence[Path], channel: str | int | None, count: int, seed: int
) -> np.ndarray:
    """About `count` records from across the files, or generated if there are none."""
    if not files:
        return generated_recording(design, count, seed).samples
    signed = Settings.of(design).digitizer.signed
    recordings = [open_for_design(design, file, channel) for file in files]
    each = -(-count // len(files))
    return np.concatenate(
        [r.codes(spread_rows(len(r.samples), each), signed=signed) for r in recordings]
    )
