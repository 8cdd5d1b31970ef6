"""The records of several files, or generated ones, numbered straight through."""

from collections.abc import Iterator, Sequence

import numpy as np

from pulsegate.designs import Design
from pulsegate.files.inputs import Source
from pulsegate.files.recordings import Recording

from ..config import Config
from ..settings import Settings
from .records import CHUNK_SAMPLES, UNSEEN_SEED, generated_recording, open_for_design

_GENERATED_RECORDS = 2000


class RecordSource:
    def __init__(
        self, design: Design[Config], files: Sequence[Source], channel: str | int | None
    ) -> None:
        self.signed = Settings.of(design).digitizer.signed
        self.recordings = [open_for_design(design, file, channel) for file in files]
        if not files:
            self.recordings = [generated_recording(design, _GENERATED_RECORDS, UNSEEN_SEED)]
        self.firsts = np.cumsum([0, *(len(r.samples) for r in self.recordings)])

    def chunks(self) -> Iterator[np.ndarray]:
        for recording in self.recordings:
            for rows in recording.slices(CHUNK_SAMPLES // recording.samples.shape[1]):
                yield recording.codes(rows, signed=self.signed)

    def times_s(self) -> np.ndarray | None:
        """Of every record, if all have one."""
        times = [r.read_timestamps_s(slice(None)) for r in self.recordings if r.read_timestamps_s]
        return np.concatenate(times) if len(times) == len(self.recordings) else None

    def locate(self, number: int) -> tuple[Recording, int]:
        index = int(np.searchsorted(self.firsts, number, side="right")) - 1
        return self.recordings[index], int(number - self.firsts[index])

    def name(self, number: int) -> str:
        recording, row = self.locate(number)
        return f"record {row}" + (f" of {recording.path.name}" if len(self.firsts) > 2 else "")

    def codes(self, numbers: np.ndarray) -> np.ndarray:
        places = map(self.locate, numbers)
        rows = [r.codes(slice(row, row + 1), signed=self.signed)[0] for r, row in places]
        return np.reshape(rows, (len(numbers), self.recordings[0].samples.shape[1]))
