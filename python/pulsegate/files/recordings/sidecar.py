"""FILE.yaml beside a recording: what the file does not say about itself."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from pydantic import Field

from pulsegate.errors import PulsegateError
from pulsegate.files.keys import Section, read_keys, validated
from pulsegate.files.spooling import spool

from .reading import MAX_RECORD_SAMPLES, RAW_FORMAT, cut_off_note, sidecar_path
from .recording import Recording

_RAW_KEYS = {"header_bytes", "record_header_bytes", "channels"}


class Sidecar(Section):
    dtype: str | None = Field(
        None, description="raw binary: a NumPy type, such as `int16`, or `'>i2'` for big-endian"
    )
    header_bytes: int = Field(
        0, ge=0, le=1 << 30, description="raw binary: skipped at the start of the file"
    )
    record_header_bytes: int = Field(
        0, ge=0, le=1 << 20, description="raw binary: skipped before each record"
    )
    channels: int = Field(
        1, ge=1, le=1024, description="raw binary: channels interleaved sample by sample"
    )
    record_samples: int | None = Field(
        None,
        ge=0,
        le=MAX_RECORD_SAMPLES,
        description="cuts the samples into records of this length; 0 means a stream",
    )
    sample_rate_hz: float | None = Field(None, gt=0, le=1e12, description="replaces the file's")
    presamples: int | None = Field(None, ge=0, description="samples before the trigger")
    codes_per_unit: float | None = Field(
        None, gt=0, description="turns volts into ADC codes: each sample is multiplied and rounded"
    )


def read_sidecar(path: Path) -> Sidecar:
    source = sidecar_path(path)
    return (
        validated(Sidecar, read_keys(source), Path(source.name)) if source.exists() else Sidecar()
    )


def apply_sidecar(recording: Recording) -> Recording:
    sidecar = read_sidecar(recording.path)
    misplaced = _RAW_KEYS & sidecar.model_dump(exclude_defaults=True).keys()
    if misplaced and recording.format != RAW_FORMAT:
        raise PulsegateError(
            f"`{min(misplaced)}` is for raw binary, and this is {recording.format}"
        )
    if sidecar.record_samples is not None:
        recording = _cut_into_records(recording, sidecar.record_samples)
    if sidecar.sample_rate_hz:
        recording = replace(recording, sample_period_s=1 / sidecar.sample_rate_hz)
    if sidecar.presamples is not None:
        if not recording.triggered or sidecar.presamples >= recording.samples.shape[1]:
            raise PulsegateError("`presamples` needs records that are longer than it")
        recording = replace(recording, presamples=sidecar.presamples)
    if scale := sidecar.codes_per_unit:
        low, high = recording.value_range
        if max(-low, high) * scale > np.iinfo(np.uint16).max:
            raise PulsegateError(f"`codes_per_unit` takes {max(low, high, key=abs):g} past 16 bits")
        parts = (recording.samples[rows].astype(float) for rows in recording.slices())
        codes = spool(np.rint(part * scale).astype(np.int32) for part in parts)
        recording = replace(recording, samples=codes)
    return recording


def _cut_into_records(recording: Recording, length: int) -> Recording:
    samples = recording.samples
    if recording.triggered and samples.shape[1] != length:
        raise PulsegateError(
            f"it holds records of {samples.shape[1]} samples, but `record_samples` is {length}"
        )
    if recording.triggered or not length:
        return recording
    count, extra = divmod(len(samples), length)
    if not count:
        raise PulsegateError(f"no whole records: it holds {extra} samples, and one takes {length}")
    notes = (*recording.notes, cut_off_note(count)) if extra else recording.notes
    return replace(recording, samples=samples[: count * length].reshape(count, length), notes=notes)
