"""Results appear whole or not at all, and replace only what pulsegate itself wrote."""

from .atomic import atomic_file, atomic_folder, beside, is_stream, work_folder
from .ownership import fingerprint, is_ours

__all__ = [
    "atomic_file",
    "atomic_folder",
    "beside",
    "fingerprint",
    "is_ours",
    "is_stream",
    "work_folder",
]
