"""Finding RAM that is used beyond its end, or whose words matter before they are written."""

import ctypes
import os
from collections.abc import Callable
from itertools import takewhile
from pathlib import Path

import numpy as np

from pulsegate.errors import PulsegateError

from .core import Core
from .emulator import Emulation, Emulator
from .headers import with_includes

_FLAGS = ("-O1", "-include", "ram_watch.hpp")


class _Finding(ctypes.Structure):
    """`pg::native::finding` in hls/open/native/ram_watch.hpp."""

    _fields_ = (("file", ctypes.c_char_p), ("line", ctypes.c_int), ("beyond_end", ctypes.c_int))

    @property
    def path(self) -> Path:
        return Path(os.fsdecode(self.file)).resolve()


def check_rams(core: Core, run: Callable[[Emulator], Emulation]) -> None:
    """Run with unwritten words as noise and as zeros: reading them is fine if nothing changes."""
    watched = Emulator(core, flags=_FLAGS)
    table = (_Finding * 256).in_dll(watched.library, "findings")
    ctypes.memset(table, 0, ctypes.sizeof(table))
    noisy = run(watched)
    findings = list(takewhile(lambda finding: finding.file, table))
    if at := next((finding for finding in findings if finding.beyond_end), None):
        raise PulsegateError(f"{at.path.name}:{at.line}: this uses a RAM beyond its last word")
    if not findings:
        return
    clean = run(Emulator(core))
    for kernel in core.kernels:
        changed = [
            *(s.name for s in kernel.outputs if _differ(clean.streams, noisy.streams, s.name)),
            *(r.name for r in kernel.registers if _differ(clean.counters, noisy.counters, r.name)),
        ]
        if changed:
            files = with_includes([str(kernel.header)])
            at = min(findings, key=lambda finding: finding.path not in files)
            raise PulsegateError(
                f"{at.path.name}:{at.line}: this reads a RAM word before it is written, and "
                f"{changed[0]} depends on it. A reset does not clear RAM: write it first, or "
                "ignore what is read until then"
            )


def _differ(one: dict, other: dict, name: str) -> bool:
    return not np.array_equal(one.get(name, ()), other.get(name, ()))
