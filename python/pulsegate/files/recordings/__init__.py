"""Waveform files. Each format is a module with `SUFFIXES`, `recognises` and `read`."""

from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from types import ModuleType

from pulsegate.errors import PulsegateError
from pulsegate.files.inputs import Arrays, Source, log_notes, user_file

from . import npy, wavedump
from .ljh import copy_records, write_ljh
from .reading import sidecar_path
from .recording import Recording

__all__ = ["Recording", "copy_records", "open_recording", "waveform_suffixes", "write_ljh"]

# The first to recognise a file reads it, so those with the surest signs come first.
FORMATS = (
    "npy",
    "hdf5",
    "ljh",
    "raw",
    "wav",
    "root",
    "redpitaya",
    "compass",
    "wavedump_text",
    "wavedump",
    "text",
)


def _readers() -> Iterator[ModuleType]:
    """Each is imported when its turn comes, which spares a binary file the text readers."""
    return (import_module(f".{name}", __name__) for name in FORMATS)


def waveform_suffixes() -> set[str]:
    return {suffix for reader in _readers() for suffix in reader.SUFFIXES}


def open_recording(path: str | Source, channel: str | int | None = None) -> Recording:
    """Open one channel of a waveform file or an array. It holds at least one record or sample."""
    if isinstance(path, Arrays):
        return npy.read_given(path, None if channel is None else str(channel))
    path = Path(path)
    with user_file(path) as head:
        reader = next((reader for reader in _readers() if reader.recognises(path, head)), None)
        if reader is None:
            raise PulsegateError(
                "not LJH, .npy, HDF5, WAV, ROOT, WaveDump with headers, CoMPASS, Red Pitaya's BIN "
                f"or text. If it is bare samples, describe them in {sidecar_path(path).name}, such "
                "as `dtype: uint16` and, for triggered records, `record_samples: 1024`"
            )
        recording = reader.read(path, None if channel is None else str(channel))
        if sidecar_path(path).exists():
            from .sidecar import apply_sidecar  # pydantic is slow to import

            recording = apply_sidecar(recording)
        elif wavedump.has_its_name(path) and not recording.triggered:
            raise PulsegateError(
                "WaveDump records saved without headers would run together: put `record_samples: "
                f"N` in {sidecar_path(path).name}, with 0 for N if this is one stream"
            )
    log_notes(path, recording.notes)
    return recording
