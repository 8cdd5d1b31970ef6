"""Users' files mapped into memory, where another program may cut them short.

Reading a page beyond a file's new end raises SIGBUS, which would kill the process. The handler
here puts zeros in the mapping's place, so that the read finishes, and the checks then refuse
whatever was made of them.
"""

import ctypes
import mmap
import os
import signal
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pulsegate.errors import PulsegateError

_SA_SIGINFO, _MAP_FIXED = 4, 0x10
_Handler = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.POINTER(ctypes.c_size_t), ctypes.c_void_p)


class _Action(ctypes.Structure):
    """Linux's `struct sigaction`."""

    _fields_ = (
        ("handler", _Handler),
        ("mask", ctypes.c_uint64 * 16),
        ("flags", ctypes.c_int),
        ("restorer", ctypes.c_void_p),
    )


@dataclass(eq=False)
class _Mapping:
    path: Path
    status: os.stat_result
    addresses: range
    blanked: bool = False

    def require_whole(self) -> None:
        shorter = False  # a cut within the last page reads as zeros, with no signal
        with suppress(OSError):
            now = self.path.stat()
            shorter = os.path.samestat(now, self.status) and now.st_size < self.status.st_size
        if self.blanked or shorter:
            raise PulsegateError(
                f"{self.path} was cut short or overwritten while it was being read: run again "
                "when it is complete"
            )


_libc, _earlier_action = ctypes.CDLL(None), _Action()
_live: set[_Mapping] = set()
_watched: ContextVar[list[_Mapping] | None] = ContextVar("watched", default=None)


def map_bytes(path: Path) -> np.ndarray:
    """The whole file, read-only."""
    return np.frombuffer(_map(path), np.uint8)


def find_bytes(path: Path, wanted: bytes, start: int) -> int:
    return _map(path).find(wanted, start)


def _map(path: Path) -> mmap.mmap:
    with path.open("rb") as file:
        status, memory = os.fstat(file.fileno()), mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
    start = np.frombuffer(memory, np.uint8).ctypes.data
    mapping = _Mapping(path, status, range(start, start + len(memory)))
    _live.add(mapping)
    weakref.finalize(memory, _live.discard, mapping)
    if (watched := _watched.get()) is not None:
        watched.append(mapping)
    _libc.sigaction(signal.SIGBUS, ctypes.byref(_ACTION), ctypes.byref(replaced := _Action()))
    if bytes(replaced)[:8] != bytes(_ACTION)[:8]:  # not this handler again
        ctypes.pointer(_earlier_action)[0] = replaced
    return memory


def map_array(
    path: Path, dtype: np.dtype, offset: int, shape: tuple[int, ...], fortran_order: bool = False
) -> np.ndarray:
    try:
        return np.ndarray(
            shape, dtype, map_bytes(path), offset, order="F" if fortran_order else "C"
        )
    except (TypeError, ValueError) as error:
        raise PulsegateError("the file ends before its samples do") from error


@contextmanager
def watching_mapped_files() -> Iterator[None]:
    """Raise if a file that the block maps is cut short, in place of any error that this caused."""
    token = _watched.set([])
    try:
        yield
    except Exception:
        require_whole_files()
        raise
    else:
        require_whole_files()
    finally:
        _watched.reset(token)


def require_whole_files() -> None:
    """Of those mapped so far under `watching_mapped_files`."""
    for mapping in _watched.get() or ():
        mapping.require_whole()


def require_not_blanked(array: np.ndarray) -> None:
    if (mapping := _holding(array.ctypes.data)) and mapping.blanked:
        mapping.require_whole()


def _holding(address: int) -> _Mapping | None:
    return next((mapping for mapping in tuple(_live) if address in mapping.addresses), None)


def _on_bus_error(number: int, details: "ctypes._Pointer[ctypes.c_size_t]", _: int) -> None:
    if mapping := _holding(details[2]):  # si_addr
        mapping.blanked = True
        start, size = ctypes.c_void_p(mapping.addresses.start), len(mapping.addresses)
        flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_FIXED
        _libc.mmap(start, ctypes.c_size_t(size), mmap.PROT_READ, flags, -1, ctypes.c_long(0))
    else:
        _libc.sigaction(number, ctypes.byref(_earlier_action), None)
        signal.raise_signal(number)


_ACTION = _Action(_Handler(_on_bus_error), flags=_SA_SIGINFO)
