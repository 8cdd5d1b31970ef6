"""The records that `train` learns from, and what they say about the digitizer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pulsegate.designs import Design
from pulsegate.errors import PulsegateError
from pulsegate.files.inputs import Source
from pulsegate.files.recordings import Recording, open_recording, waveform_suffixes
from pulsegate.files.recordings.ljh import channel_in_name

from ..config import Config, Polarity
from ..settings import Digitizer, Learned
from ..signals.records import (
    check_timing,
    generated_recording,
    goes_negative,
    open_records,
    refuse_array_stream,
    spread_rows,
)

_FEWEST_RECORDS = 40
_FEWEST_NOISE_RECORDS = 10
_MOST_SAMPLES = 1 << 24  # training holds a few copies of them in float64
_LEAST_PULSE_SIGMAS = 5.0
_FLAT_SIGMAS = 15.0  # of a short stretch, whose spread understates coloured noise
_FLAT_SHARE = 0.25  # of the smallest pulses, below which none is in range


@dataclass(frozen=True)
class TrainingSet:
    source: str
    first: Recording  # the others have its length, period and pre-trigger
    records_read: int
    signed: bool
    polarity: Polarity
    pulses: np.ndarray  # positive-going, and neither constant nor clipped

    def require(self, good: int, lenient: bool = False) -> None:
        """Refuse data with so few good records. A `lenient` count leaves out some good ones."""
        if good < (_FEWEST_RECORDS // 3 if lenient else _FEWEST_RECORDS):
            raise PulsegateError(
                f"{self.source}: {good} records look like good pulses, and training needs at "
                f"least {_FEWEST_RECORDS}"
            )

    def learned(self, good: np.ndarray, threshold: float) -> Learned:
        """What any network stores, given the rows that hold good pulses."""
        pulses = self.pulses[good]
        # Above the span of noise alone, which would score low, and well below small pulses'.
        flat = min(_FLAT_SIGMAS * _noise(pulses), _FLAT_SHARE * np.ptp(pulses, axis=1).min())
        return Learned(
            record_samples=pulses.shape[1],
            signed=self.signed,
            polarity=self.polarity,
            flat_span_codes=int(flat),
            threshold=threshold,
            sample_period_s=self.first.sample_period_s,
            presamples=self.first.presamples,
            good_fraction=len(good) / self.records_read,
        )


def training_set(
    design: Design[Config], data: Sequence[Source], channel: str | int | None, seed: int
) -> TrainingSet:
    config = design.config
    recordings = [open_records(file, channel) for file in data]
    if not data:
        count = min(config.training.records, _MOST_SAMPLES // config.generator.record_samples)
        recordings = [generated_recording(replace(design, folder=None), count, seed)]
    first = recordings[0]
    refuse_array_stream(design, first)
    codes = _codes(recordings, config.training.records)
    polarity: Polarity = config.adc.polarity or ("negative" if goes_negative(codes) else "positive")
    digitizer = Digitizer.of(config.adc, codes.dtype == np.int16, polarity, 0)
    source = ", ".join(file.name for file in data) or "generated records"
    pulses = digitizer.pulses(codes[digitizer.scorable(codes)])
    result = TrainingSet(source, first, len(codes), digitizer.signed, polarity, pulses)
    result.require(len(pulses))
    if _holds_no_pulse(pulses):
        raise PulsegateError(f"{source}: the records hold no triggered pulse; are they noise?")
    return result


def _codes(recordings: Sequence[Recording], most: int) -> np.ndarray:
    lengths = {recording.samples.shape[1]: recording.path for recording in recordings}
    if len(lengths) > 1:
        listed = ", ".join(f"{length} samples in {path}" for length, path in lengths.items())
        raise PulsegateError(f"the files' records differ in length: {listed}")
    first = recordings[0]
    for recording in recordings[1:]:
        check_timing(recording, str(first.path), first.sample_period_s, first.presamples)
    signed = any(r.samples.dtype == np.int16 or r.signed for r in recordings)
    share = min(most, _MOST_SAMPLES // min(lengths)) / sum(len(r.samples) for r in recordings)
    return np.concatenate(
        [
            r.codes(spread_rows(len(r.samples), round(share * len(r.samples))), signed=signed)
            for r in recordings
        ]
    )


def _noise(pulses: np.ndarray) -> float:
    """The spread in the quietest sixteenth of a record, since there may be little pre-trigger."""
    return float(min(np.median(part.std(1)) for part in np.array_split(pulses, 16, axis=1)))


def _holds_no_pulse(records: np.ndarray) -> bool:
    some = records[spread_rows(len(records), 500)]
    return bool(np.ptp(np.median(some - some[:, :1], axis=0)) < _LEAST_PULSE_SIGMAS * _noise(some))


def noise_records(noise: Path, data: TrainingSet, channel: str | int | None) -> np.ndarray:
    """From a file of records or a stream; of a folder, from the file with the data's channel."""
    file = _noise_file(noise, data.first) if noise.is_dir() else noise
    recording, samples = open_recording(file, channel), data.pulses.shape[1]
    check_timing(recording, data.source, data.first.sample_period_s, None)
    most = _MOST_SAMPLES // 4
    rows = spread_rows(len(recording.samples), most // recording.samples[0].size)
    codes = recording.codes(rows if recording.triggered else slice(most), signed=recording.signed)
    if not recording.triggered:
        codes = codes[: len(codes) // samples * samples].reshape(-1, samples)
    if len(codes) < _FEWEST_NOISE_RECORDS or codes.shape[1] < 32:
        raise PulsegateError(f"{file} is too short: noise takes {_FEWEST_NOISE_RECORDS} records")
    records = codes.astype(np.float64)
    if not _holds_no_pulse(records) and np.ptp(records):
        raise PulsegateError(f"{file} holds pulses, and --noise takes records without them")
    return records


def _noise_file(folder: Path, pulses: Recording) -> Path:
    number = channel_in_name(pulses.path)
    found = [
        file
        for file in sorted(folder.glob("[!.]*"))
        if number and channel_in_name(file) == number
        if file.suffix.lower() in waveform_suffixes() and file.resolve() != pulses.path.resolve()
    ]
    named = [file for file in found if file.suffix == ".noi" or "noise" in file.name.lower()]
    if len(found := named or found) != 1:
        cause = f"several files ({', '.join(f.name for f in found)})" if found else "no noise file"
        raise PulsegateError(f"{folder} has {cause} with the chanN of {pulses.path.name}")
    return found[0]
