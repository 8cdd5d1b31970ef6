"""An array's continuous stream, as frames x channels: a user's file, or a generated one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from pulsegate.designs import Design
from pulsegate.errors import PulsegateError
from pulsegate.files.inputs import Source
from pulsegate.files.recordings import Recording, open_recording
from pulsegate.files.recordings.channels import ALL_CHANNELS

from ..channels import channel_designs, shared_layout
from ..config import Config
from ..settings import Settings
from .photons import Photons
from .records import CHUNK_SAMPLES, as_digitized, check_timing, detector_for
from .simulator import BASELINE_CODES, Detector

_PULSE_RECORDS = 2  # after so many records' lengths a pulse is far below one code


def open_array_data(file: Source) -> Recording:
    """Whatever the file holds, with a few columns left as they are and not taken for a choice."""
    try:
        return open_recording(file)
    except PulsegateError as error:
        try:
            return open_recording(file, ALL_CHANNELS)
        except PulsegateError:
            raise error from None


def holds_records(design: Design[Config], recording: Recording) -> bool:
    """Whether an array's design was given one channel's triggered records."""
    columns, channels = recording.samples[0].size, len(channel_designs(design))
    if not recording.triggered or design.channels:
        return False
    return (
        recording.presamples is not None
        or channels != columns == Settings.of(design).record_samples
    )


def as_frames(design: Design[Config], recording: Recording) -> Recording:
    """The stream with a row for each frame."""
    designs, samples = channel_designs(design), recording.samples
    channels = len(designs)
    shared_layout(design)
    if recording.presamples is not None:
        raise PulsegateError(
            f"{recording.path} holds triggered records, and its name has no chanN by which to "
            f"choose one of the designs in {design.name}"
        )
    if samples[0].size != channels if recording.triggered else len(samples) % channels:
        raise PulsegateError(
            f"{recording.path} has the shape {samples.shape}, and {design.name} takes whole frames "
            f"of {channels} channels: frames x {channels}, or one column with them interleaved"
        )
    for own in design.channels.values() or [design]:
        check_timing(recording, own.name, Settings.of(own).learned.sample_period_s, None)
    return replace(recording, samples=samples.reshape(-1, channels))


@dataclass(frozen=True)
class Frames:
    """Some frames, and the truth about the pulses that start in them, in order of time."""

    codes: np.ndarray
    channel: np.ndarray  # the N of chanN
    start: np.ndarray  # in frames from the stream's beginning
    energy_ev: np.ndarray


def generated_frames(design: Design[Config], frames: int, seed: int) -> Iterator[Frames]:
    """Pulses come at random times, so pile-up and tails arise by themselves."""
    designs, rng = channel_designs(design), np.random.default_rng(seed)
    pixels = [_Pixel(detector_for(own, number), frames, rng) for number, own in designs.items()]
    length = pixels[0].detector.samples
    chunk = length * max(4 * CHUNK_SAMPLES // (length * len(pixels)), _PULSE_RECORDS)
    for first in range(0, frames, chunk):
        count = min(chunk, frames - first)
        codes, starts, energies = zip(*(pixel.next(chunk) for pixel in pixels), strict=True)
        columns = list(map(as_digitized, designs.values(), codes))
        channel = np.repeat(list(designs), [len(own) for own in starts])
        start, energy_ev = np.concatenate(starts), np.concatenate(energies)
        order = np.argsort(start)[: np.sum(start < count)]
        yield Frames(
            np.stack(columns, axis=1)[:count],
            channel[order],
            first + start[order],
            energy_ev[order],
        )


class _Pixel:
    """One channel, which carries its last photons and its noise on from one stretch to the next."""

    def __init__(self, detector: Detector, run_frames: int, rng: np.random.Generator) -> None:
        self.detector, self._rng, self._run_frames, self._frame = detector, rng, run_frames, 0
        self._reach = _PULSE_RECORDS * detector.samples
        self._earlier = np.zeros((3, 0))  # their times, energies and slow shares
        self._white = rng.standard_normal(self._reach, np.float32)
        self._baseline = BASELINE_CODES + rng.normal(0, 5 * detector.config.noise_codes)

    def next(self, frames: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        detector, rng, reach = self.detector, self._rng, self._reach
        count = rng.poisson(detector.config.pulses_per_record * frames / detector.samples)
        starts, energy_ev = rng.uniform(0, frames, count), detector.energies(count, rng)
        new = detector.photons(np.zeros(count, int), starts, energy_ev, rng)
        photons = np.c_[self._earlier, [new.time, new.energy_ev, new.slow_share]]
        bath = (self._frame + np.array([[0, frames]])) / self._run_frames
        on_one_trace = Photons(np.zeros(photons.shape[1], int), *photons)
        [signal] = detector.signal(on_one_trace, bath * detector.config.bath_drift, frames)
        self._earlier = photons[:, photons[0] >= frames - reach] - [[frames], [0], [0]]
        white = np.r_[self._white, rng.standard_normal(frames, np.float32)]
        self._white, self._frame = white[frames:], self._frame + frames
        # The ends of a circular filter are wrong, so each stretch overlaps its neighbours.
        signal += detector.coloured(white)[reach // 2 :][:frames] + np.float32(self._baseline)
        return np.rint(signal).clip(0, 65535).astype(np.uint16), starts, energy_ev
