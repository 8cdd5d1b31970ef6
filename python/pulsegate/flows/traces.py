"""Read the beats that the RTL's internal FIFOs log under `+trace=FOLDER`."""

import ctypes
from pathlib import Path

import numpy as np

from pulsegate.firmware.beats import from_integers
from pulsegate.firmware.core import Core


class FifoTraces:
    """The logs of a simulation in this process. Vendor RTL and netlists keep none."""

    def __init__(self, core: Core, folder: Path) -> None:
        self._files = {fifo: folder / f"{fifo.name}.hex" for fifo in core.fifos}
        self._starts: dict[Path, int] = {}

    def restart(self) -> None:
        """Pass over what has been logged so far."""
        _flush()
        self._starts = {path: path.stat().st_size for path in self._files.values() if path.exists()}

    def read(self) -> dict[str, np.ndarray]:
        _flush()
        beats = {}
        for fifo, path in self._files.items():
            if path.exists():
                lines = path.read_bytes()[self._starts.get(path, 0) :].split()
                beats[fifo.name] = from_integers(fifo, (int(line, 16) for line in lines))
        return beats


def _flush() -> None:
    ctypes.CDLL(None).fflush(None)  # Verilator writes through C's buffered files
