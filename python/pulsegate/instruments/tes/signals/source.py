"""The records of several files, or generated ones, numbered straight through."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from pulsegate.designs import Design
from pulsegate.files.inputs import Source
from pulsegate.files.recordings import Recording

from ..config import Config
from ..firmware.tagging import CHUNK_SAMPLES
from ..settings import Settings
from .records import UNSEEN_SEED, generated, open_for_design

_GENERATED_RECORDS = 2000


class RecordSource:
    def __init__(
        self, design: Design[Config], files: Sequence[Source], channel: str | int | None
    ) -> None:
        self.signed = Settings.of(design).digitizer.signed
        self.recordings = [open_for_design(design, file, channel) for file in files]
        if not files:
            batches = generated(design, _GENERATED_RECORDS, UNSEEN_SEED)
            codes = np.concatenate([batch.codes for batch in batches])
            period_s = design.config.generator.sample_period_s
            self.recordings = [Recording(Path("generated records"), "generated", codes, period_s)]
        self.firsts = np.cumsum([0, *(len(r.samples) for r in self.recordings)])

    def chunks(self) -> Iterator[np.ndarray]:
        for recording in self.recordings:
            for rows in recording.slices(CHUNK_SAMPLES // recording.samples.shape[1]):
                yield recording.codes(rows, signed=self.signed)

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
