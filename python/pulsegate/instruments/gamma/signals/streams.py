"""A recording as the spectrometer sees it: one continuous stream of codes, cut into frames."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from pulsegate.designs import Design
from pulsegate.errors import PulsegateError
from pulsegate.files.inputs import Source
from pulsegate.files.recordings import Recording, open_recording
from pulsegate.parallel import in_order

from ..config import MAX_FRAME_SAMPLES, Adc, Config
from .compatibility import CHECKED_SAMPLES, check_recording_fits, check_units, misfit

T = TypeVar("T")

log = logging.getLogger(__name__)

# Pile-up may take a float signal past the ADC's range, where it clips, but never this many times.
_ABSURD_RANGES = 100
_MOST_OFFSET = 1000  # codes from the baseline to the foot of a generated stream


@dataclass(frozen=True)
class SampleStream:
    name: str
    samples: int
    sample_period_s: float
    codes: Callable[[slice], np.ndarray]
    misfit: str | None = None  # what `--force` overrode

    @classmethod
    def of_codes(cls, name: str, codes: np.ndarray, config: Config) -> "SampleStream":
        return cls(name, len(codes), config.sample_period_s, codes.__getitem__)

    def map_frames(
        self, work: Callable[[np.ndarray], T], frame_samples: int, jobs: int | None = None
    ) -> Iterator[T]:
        """`work` of each frame, in order, on `jobs` threads. The last frame may be short."""
        if not 1 <= frame_samples <= MAX_FRAME_SAMPLES:
            raise PulsegateError(f"a frame has 1 to {MAX_FRAME_SAMPLES:,} samples")
        frames = (
            slice(start, start + frame_samples) for start in range(0, self.samples, frame_samples)
        )
        return in_order(lambda rows: work(self.codes(rows)), frames, jobs)


def open_stream(
    design: Design[Config], path: Source, channel: str | int | None = None, force: bool = False
) -> SampleStream:
    return stream_of(design, open_recording(path, channel=channel), path, force)


def stream_of(
    design: Design[Config], recording: Recording, path: Source, force: bool
) -> SampleStream:
    """Refuses triggered records and, unless forced, a signal that the design was not made for."""
    if recording.triggered:
        records, length = recording.samples.shape
        if records > 1:
            raise PulsegateError(
                f"{path} holds {records:,} triggered records of {length:,} samples, and the "
                "spectrometer needs one continuous stream: joining them would invent a count "
                f"rate. `pulsegate train {design.name} --data` can learn the detector from them"
            )
        recording = replace(recording, samples=recording.samples[0])
    codes, period = code_reader(design, recording), recording.sample_period_s
    fault = overridden_misfit(design, codes(slice(CHECKED_SAMPLES)), str(path), period, force)
    period = period or design.config.sample_period_s
    return SampleStream(path.name, len(recording.samples), period, codes, fault)


def overridden_misfit(
    design: Design[Config], head: np.ndarray, name: str, sample_period_s: float | None, force: bool
) -> str | None:
    """Raises if a recording that starts like this does not fit the design, unless it is forced."""
    if not force:
        check_recording_fits(design, head, name, sample_period_s)
    elif fault := misfit(design, head, sample_period_s):
        log.warning(f"{name}: --force took it, though it does not fit {design.name}: {fault}")
        return fault
    return None


def holds_codes(recording: Recording) -> bool:
    """Integers are ADC codes, and so are floats that hold the same."""
    if recording.samples.dtype.kind != "f":
        return True
    head = _head(recording)
    return bool((head == np.rint(head)).all() and np.ptp(head) > 0 and np.abs(head).max() < 1 << 16)


def _head(recording: Recording) -> np.ndarray:
    return np.asarray(recording.samples[next(recording.slices())].ravel()[:CHECKED_SAMPLES])


def _in_units_of_training(design: Design[Config], recording: Recording) -> bool:
    """Whether whole numbers are on the scale of the floats that the design was trained on.

    Such a design's own codes are on a scale that `train` chose, and only `generate` writes them.
    """
    if not (design.trained_config or design.config).adc.maps_floats:
        return False
    adc, head = design.config.adc, _head(recording)
    as_codes, as_floats = (
        abs(np.quantile(head, 0.5 - 0.499 * np.sign(scale)) - baseline)
        for baseline, scale in ((adc.baseline, adc.sign), (adc.float_baseline, adc.units_per_float))
    )
    return bool(as_codes > min(as_floats, _MOST_OFFSET))


def code_reader(design: Design[Config], recording: Recording) -> Callable[[slice], np.ndarray]:
    """A function from the recording's rows to the design's codes. Refuses floats in other units."""
    adc = design.config.adc
    if scaled := not holds_codes(recording) or _in_units_of_training(design, recording):
        head = _head(recording)
        check_units(design, head, str(recording.path))
        if design.config.filters and not adc.maps_floats:
            # Codes that were averaged or scaled lie nearer to the baseline than to zero.
            level = float(np.quantile(head, 0.5 - 0.45 * adc.sign))
            if abs(level - adc.baseline) < abs(level):
                adc = adc.model_copy(
                    update={
                        "float_baseline": adc.baseline,
                        "units_per_float": adc.sign / adc.codes_per_unit,
                    }
                )
    return lambda rows: adc_codes(recording, rows, adc, scaled)


def adc_codes(recording: Recording, rows: slice, adc: Adc, scaled: bool) -> np.ndarray:
    if scaled:
        codes = recording.codes(
            rows, signed=adc.signed, scale=adc.float_scale, offset=adc.float_offset, clip=True
        )
        if codes.min() <= adc.lowest or codes.max() >= adc.highest:
            _refuse_absurd_floats(recording, rows, adc)
        return np.clip(codes, adc.lowest, adc.highest, out=codes)
    codes = recording.codes(rows, signed=adc.signed)
    if adc.bits < 16 and (codes.min() < adc.lowest or codes.max() > adc.highest):
        first = int(((codes < adc.lowest) | (codes > adc.highest)).argmax())
        raise PulsegateError(
            f"{recording.path}: sample {(rows.start or 0) + first} is {codes[first]}, beyond the "
            f"range of the design's {adc.bits}-bit ADC ({adc.lowest} to {adc.highest})"
        )
    return codes


def _refuse_absurd_floats(recording: Recording, rows: slice, adc: Adc) -> None:
    values = recording.samples[rows].ravel()
    ends = sorted((code - adc.float_offset) / adc.float_scale for code in (adc.lowest, adc.highest))
    margin = np.float64(_ABSURD_RANGES * (ends[1] - ends[0]))
    for index in (values.argmin(), values.argmax()):
        if not ends[0] - margin <= values[index] <= ends[1] + margin:
            raise PulsegateError(
                f"{recording.path}: sample {(rows.start or 0) + index} is {values[index]:g}, far "
                f"beyond the range of the design's ADC ({ends[0]:g} to {ends[1]:g})"
            )
