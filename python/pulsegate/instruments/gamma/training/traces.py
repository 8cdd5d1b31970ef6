"""The recordings that `train --data` is given, as ADC codes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pulsegate.errors import PulsegateError
from pulsegate.files.recordings import Recording

from ..config import Adc
from ..signals.streams import holds_codes

FLOAT_SPAN_CODES = 8000  # a float recording's range, which leaves room for pile-up
MOST_SAMPLES = 1 << 32  # of each recording; reading stops sooner when there are enough pulses


@dataclass(frozen=True)
class Traces:
    """They are read a piece at a time, whenever they are needed."""

    recordings: Sequence[Recording]
    limits: Adc  # its range
    scale: float | None = None  # a float x is the code x * scale + offset
    offset: float = 0.0

    @classmethod
    def of(cls, recordings: Sequence[Recording], bits: int) -> "Traces":
        if len({holds_codes(recording) for recording in recordings}) > 1:
            raise PulsegateError("some hold ADC codes and some floats; give one kind")
        periods = sorted({r.sample_period_s for r in recordings if r.sample_period_s})
        if periods and periods[-1] > 1.01 * periods[0]:
            rates = " and ".join(f"{1e-6 / period:g}" for period in periods[::-1])
            raise PulsegateError(f"they have {rates} MS/s, and a design has one sample rate")
        lows, highs = zip(*(recording.value_range for recording in recordings), strict=True)
        low, high = min(lows), max(highs)
        if not holds_codes(recordings[0]):
            scale = FLOAT_SPAN_CODES / (high - low or 1)
            return cls(recordings, Adc(bits=bits), scale, -scale * (high + low) / 2)
        unsigned = any(r.samples.dtype.kind == "u" for r in recordings) or high >= 1 << bits - 1
        limits = Adc(bits=bits, signed=not unsigned)
        if low < limits.lowest or high > limits.highest:
            raise PulsegateError(f"the samples do not fit an ADC of {bits} bits (adc.bits)")
        return cls(recordings, limits)

    @property
    def sample_period_s(self) -> float | None:
        return next(filter(None, (r.sample_period_s for r in self.recordings)), None)

    @property
    def triggered(self) -> bool:
        return any(r.triggered and len(r.samples) > 1 for r in self.recordings)

    def blocks(self, recording: Recording) -> Iterator[np.ndarray]:
        """Consecutive pieces of a stream, or rows of records."""
        for rows in recording.slices():
            if rows.start * recording.samples[0].size >= MOST_SAMPLES:
                return
            codes = recording.codes(
                rows, signed=self.limits.signed, scale=self.scale, offset=self.offset
            )
            yield codes[0] if recording.triggered and len(recording.samples) == 1 else codes

    def __iter__(self) -> Iterator[np.ndarray]:
        """Each record, and each piece of a stream."""
        for recording in self.recordings:
            for block in self.blocks(recording):
                yield from np.atleast_2d(block)

    def in_file_units(self, adc: Adc) -> Adc:
        """With the keys that turn these floats into codes again."""
        if self.scale is None:
            return adc
        keys = {"float_baseline": (adc.baseline - self.offset) / self.scale}
        keys["units_per_float"] = adc.sign * self.scale / adc.codes_per_unit
        return adc.model_copy(update=keys)
