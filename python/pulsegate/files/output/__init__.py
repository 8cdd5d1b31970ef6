"""Results appear whole or not at all, and replace only what pulsegate itself wrote."""

from .atomic import (
    atomic_file,
    atomic_files,
    atomic_folder,
    beside,
    is_stream,
    outdating,
    work_folder,
)
from .checkpoints import Checkpoints
from .ownership import fingerprint, is_ours

__all__ = [
    "Checkpoints",
    "atomic_file",
    "atomic_files",
    "atomic_folder",
    "beside",
    "fingerprint",
    "is_ours",
    "is_stream",
    "outdating",
    "work_folder",
]
