"""Writing OFF 0.3.0, the files of per-record coefficients that Dastard writes and mass2 reads."""

import json
import os
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np

from .inputs import Source
from .output import atomic_file, atomic_files

SUFFIX = ".off"
_STATE_FILES = "*experiment_state.txt"
_STORED_AS = "float64 after the header and before the records: the projectors, then the basis"


@dataclass(frozen=True)
class OffModel:
    """Coefficients = projectors @ record, and record = basis @ coefficients, nearly.

    Readers take the first three for the mean, the derivative and the filtered height.
    """

    projectors: np.ndarray  # bases x samples
    basis: np.ndarray  # samples x bases
    description: str
    presamples: int
    frame_period_s: float
    channel: int
    subframes_per_frame: int = 1

    def header(self) -> bytes:
        """All that comes before the records."""
        bases, samples = self.projectors.shape
        keys = {
            "ChannelIndex": self.channel,
            "ChannelName": f"chan{self.channel}",
            "ChannelNumberMatchingName": self.channel,
            "MaxPresamples": self.presamples,
            "MaxSamples": samples,
            "FramePeriodSeconds": self.frame_period_s,
            "FileFormat": "OFF",
            "FileFormatVersion": "0.3.0",
            "NumberOfBases": bases,
            "ModelInfo": {
                "Projectors": {"Rows": bases, "Cols": samples, "SavedAs": _STORED_AS},
                "Basis": {"Rows": samples, "Cols": bases, "SavedAs": _STORED_AS},
                "Description": self.description,
            },
            "CreationInfo": {"SourceName": f"pulsegate {version('pulsegate')}"},
            "ReadoutInfo": {
                "NumberOfRows": self.subframes_per_frame,
                "Subframedivisions": self.subframes_per_frame,
            },
        }
        # Readers look for a line that is `}` alone, and count characters as bytes.
        text = json.dumps(keys, indent=4) + "\n"
        matrices = (np.ascontiguousarray(m, "<f8").tobytes() for m in (self.projectors, self.basis))
        return text.encode("ascii") + b"".join(matrices)

    def records(
        self,
        frames: np.ndarray,
        posix_ns: np.ndarray,
        *,
        pretrigger_mean: np.ndarray,
        pretrigger_delta: np.ndarray,
        residual_rms: np.ndarray,
        coefficients: np.ndarray,
    ) -> bytes:
        """`coefficients` is records x bases."""
        bases, samples = self.projectors.shape
        rows = np.empty(len(frames), _record(bases))
        rows["lengths"] = samples, self.presamples
        rows["times"] = np.c_[frames, posix_ns]
        rows["values"] = np.c_[pretrigger_mean, pretrigger_delta, residual_rms, coefficients]
        return rows.tobytes()


@contextmanager
def channel_files(
    out: Path, models: Sequence[OffModel], inputs: Sequence[Source]
) -> Iterator[Callable[[int, bytes], None]]:
    """NAME.off stands for NAME_chanN.off. Yields what adds records to the file of one model."""
    names = [f"{out.stem}_chan{model.channel}{out.suffix}" for model in models]

    def add(place: int, records: bytes) -> None:
        with files[place].open("ab") as file:
            file.write(records)

    with atomic_files(out, names, files_of_run(out), inputs=inputs) as files:
        for file, model in zip(files, models, strict=True):
            file.write_bytes(model.header())
        yield add


def read_coefficients(path: Path) -> np.ndarray:
    """Records x bases, of a file that `OffModel` wrote."""
    with path.open("rb") as file:
        header = json.loads(b"".join(iter(file.readline, b"}\n")) + b"}")
        bases = header["NumberOfBases"]
        file.seek(2 * 8 * bases * header["MaxSamples"], os.SEEK_CUR)
        return np.fromfile(file, _record(bases))["values"][:, 3:]


def _record(bases: int) -> np.dtype:
    return np.dtype([("lengths", "<i4", 2), ("times", "<i8", 2), ("values", "<f4", 3 + bases)])


def files_of_run(out: Path) -> list[Path]:
    """The NAME_chanN.off that are there. Readers open them all as one run."""
    name = re.compile(rf"{re.escape(out.stem)}_chan\d+{re.escape(out.suffix)}")
    return [file for file in out.parent.glob("*_chan*") if name.fullmatch(file.name)]


def copy_experiment_states(source: Path, results: Path) -> None:
    """mass2 looks for a run's states beside its OFF files."""
    if source.samefile(results):
        return
    for state in source.glob(_STATE_FILES):
        with atomic_file(results / state.name) as copy:
            shutil.copyfile(state, copy)
