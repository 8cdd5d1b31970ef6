"""The records that `train` learns from, and what they say about the digitizer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pulsegate.designs import Design
from pulsegate.errors import PulsegateError
from pulsegate.files.inputs import Source

from ..config import Config, Polarity
from ..settings import Digitizer
from ..signals.records import generated, open_records, spread_rows
from .selection import goes_negative, typical_records

_FEWEST_RECORDS = 40
_MOST_SAMPLES = 1 << 24  # training holds a few copies of them in float64
_HELD_OUT_EVERY = 4
_LEAST_PULSE_SIGMAS = 5.0
_FLAT_SIGMAS = 15.0  # of a short stretch, whose spread understates coloured noise


@dataclass(frozen=True)
class TrainingSet:
    source: str
    records_read: int
    signed: bool
    polarity: Polarity
    pulses: np.ndarray  # positive-going, and neither constant nor clipped
    good: np.ndarray  # the rows that look like one good pulse

    @property
    def held_out(self) -> np.ndarray:
        return self.good[_HELD_OUT_EVERY - 1 :: _HELD_OUT_EVERY]

    @property
    def fitted(self) -> np.ndarray:
        return np.setdiff1d(self.good, self.held_out)

    @property
    def flat_span_codes(self) -> int:
        """Above the span of noise alone, which would score low, and well below small pulses'."""
        good = self.pulses[self.good]
        return int(min(_FLAT_SIGMAS * _noise(good), np.quantile(np.ptp(good, axis=1), 0.1) / 2))


def training_set(
    design: Design[Config], data: Sequence[Source], channel: str | int | None, seed: int
) -> TrainingSet:
    codes, adc = _codes(replace(design, folder=None), data, channel, seed), design.config.adc
    polarity: Polarity = adc.polarity or ("negative" if goes_negative(codes) else "positive")
    digitizer = Digitizer.of(adc, codes.dtype == np.int16, polarity, 0)
    source = ", ".join(file.name for file in data) or "generated records"
    pulses = digitizer.pulses(codes[digitizer.scorable(codes)])
    good = _good_rows(pulses, source)
    return TrainingSet(source, len(codes), digitizer.signed, polarity, pulses, good)


def _codes(
    design: Design[Config], data: Sequence[Source], channel: str | int | None, seed: int
) -> np.ndarray:
    most = design.config.training.records
    if not data:
        most = min(most, _MOST_SAMPLES // design.config.generator.record_samples)
        return np.concatenate([batch.codes for batch in generated(design, most, seed)])
    recordings = [open_records(file, channel) for file in data]
    lengths = {recording.samples.shape[1]: recording.path for recording in recordings}
    if len(lengths) > 1:
        listed = ", ".join(f"{length} samples in {path}" for length, path in lengths.items())
        raise PulsegateError(f"the files' records differ in length: {listed}")
    signed = any(r.samples.dtype == np.int16 or r.signed for r in recordings)
    share = min(most, _MOST_SAMPLES // min(lengths)) / sum(
        len(recording.samples) for recording in recordings
    )
    return np.concatenate(
        [
            r.codes(spread_rows(len(r.samples), round(share * len(r.samples))), signed=signed)
            for r in recordings
        ]
    )


def _noise(pulses: np.ndarray) -> float:
    """The spread in the quietest sixteenth of a record, since there may be little pre-trigger."""
    return float(min(np.median(part.std(1)) for part in np.array_split(pulses, 16, axis=1)))


def _good_rows(pulses: np.ndarray, source: str) -> np.ndarray:
    rows = np.arange(len(pulses))
    if len(pulses) >= _FEWEST_RECORDS:
        if np.ptp(np.median(pulses - pulses[:, :1], axis=0)) < _LEAST_PULSE_SIGMAS * _noise(pulses):
            raise PulsegateError(f"{source}: the records hold no triggered pulse; are they noise?")
        rows = rows[typical_records(pulses)]
    if len(rows) < _FEWEST_RECORDS:
        raise PulsegateError(
            f"{source}: {len(rows)} records look like good pulses, and training needs at least "
            f"{_FEWEST_RECORDS}"
        )
    return rows
