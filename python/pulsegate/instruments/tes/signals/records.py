"""Open the records that a command works on: a user's files, or generated ones."""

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
from ..training.selection import goes_negative
from .simulator import Detector, Simulated

UNSEEN_SEED = 1_000_003  # for generated test records; not a seed that anyone trains with
_CHUNK_SAMPLES = 1 << 20
_PLAIN_POLARITY = 3.0  # a pulse goes this much further one way than the other; noise does not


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
    """Open a file whose record length and polarity are the design's."""
    settings = Settings.of(design)
    recording = open_records(file, channel)
    remedy = retraining_advice(design, file)
    if recording.samples.shape[1] != settings.record_samples:
        raise PulsegateError(
            f"{file} has records of {recording.samples.shape[1]} samples, and {design.name} "
            f"takes {settings.record_samples}: {remedy}"
        )
    digitizer = settings.digitizer
    codes = recording.codes(spread_rows(len(recording.samples), 64), signed=digitizer.signed)
    pulses = digitizer.pulses(codes[digitizer.scorable(codes)])
    if len(pulses) >= 8 and goes_negative(pulses, _PLAIN_POLARITY):
        raise PulsegateError(
            f"the pulses in {file} go {'up' if digitizer.negative else 'down'}, unlike those of "
            f"{design.name}: set adc.polarity, or {remedy}"
        )
    return recording


def retraining_advice(design: Design[Config], file: Source) -> str:
    if isinstance(file, Arrays):
        return "train a design on it, and use that folder"
    command = shlex.join(["pulsegate", "train", design.name, "--data", str(file)])
    return f"run `{command} --out FOLDER` and use that folder"


def spread_rows(records: int, most: int) -> np.ndarray:
    """At most `most` record numbers, evenly spaced."""
    return np.linspace(0, records - 1, min(records, most)).round().astype(np.intp)


def detector_for(design: Design[Config]) -> Detector:
    """The simulated detector, with a trained design's record length."""
    generator = design.config.generator
    if design.folder is not None:
        length = Settings.of(design).record_samples
        generator = generator.model_copy(update={"record_samples": length})
    return Detector(generator)


def generated(design: Design[Config], count: int, seed: int) -> Iterator[Simulated]:
    """Chunks of simulated records, with the design's polarity and signedness."""
    detector, rng = detector_for(design), np.random.default_rng(seed)
    negative, signed = design.config.adc.polarity == "negative", False
    if design.folder is not None:
        digitizer = Settings.of(design).digitizer
        negative, signed = digitizer.negative, digitizer.signed
    chunk = _CHUNK_SAMPLES // detector.samples
    for start in range(0, count, chunk):
        batch = detector.records(min(chunk, count - start), rng)
        codes = ~batch.codes if negative else batch.codes
        if signed:
            codes = (codes ^ 0x8000).view(np.int16)
        yield Simulated(codes, batch.energy_ev, batch.fault)


def sample_codes(
    design: Design[Config], files: Sequence[Path], channel: str | int | None, count: int, seed: int
) -> np.ndarray:
    """About `count` records from across the files, or generated if there are none."""
    if not files:
        return np.concatenate([batch.codes for batch in generated(design, count, seed)])
    signed = Settings.of(design).digitizer.signed
    recordings = [open_for_design(design, file, channel) for file in files]
    each = -(-count // len(files))
    return np.concatenate(
        [r.codes(spread_rows(len(r.samples), each), signed=signed) for r in recordings]
    )
