"""A core's RTL under a C++ test harness, for runs that would take cocotb too long."""

import ctypes
import tempfile
import threading
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from pulsegate.errors import PulsegateError
from pulsegate.firmware.beats import as_beats, from_limbs, limb_count
from pulsegate.firmware.core import Core
from pulsegate.firmware.host.files import driver_class
from pulsegate.firmware.ports import RESET_CLOCKS
from pulsegate.tools.verilator import build_model

from .rtl import Rtl, stage_rtl
from .stimulus import Last, last_flags, patience_clocks
from .traces import FifoTraces

_CLOCKS_PER_CALL = 1 << 16  # Python sees an interrupt only between calls
_working_directory = threading.Lock()


class DeadlockError(PulsegateError):
    """No beat has moved on any port for a long time."""


@dataclass(frozen=True)
class Beats:
    data: np.ndarray
    last: np.ndarray
    clocks: np.ndarray  # when each beat crossed the port


class Harness:
    """The RTL just after a reset, with `driver` on its AXI-Lite port.

    Registers and memories start with random contents. A breach of the AXI rules is an error.
    `trace` logs every internal FIFO to `traces`; `optimise=False` builds faster and runs slower.
    """

    def __init__(
        self,
        core: Core,
        *,
        seed: int = 0,
        rtl: Rtl = None,
        trace: bool = False,
        optimise: bool = True,
    ) -> None:
        self.core = core
        self.patience = patience_clocks(core)
        self._ports = {port.name: index for index, port in enumerate(core.inputs + core.outputs)}
        self._scratch = tempfile.TemporaryDirectory(prefix="pulsegate-")
        folder = Path(self._scratch.name)
        model = build_model(core, stage_rtl(core, rtl, folder), optimise=optimise)
        self._library = ctypes.CDLL(str(model.harness_library()))
        self._library.harness_open.restype = ctypes.c_void_p
        self._library.harness_error.restype = ctypes.c_char_p
        self.traces = FifoTraces(core, folder)
        with _working_directory, chdir(folder):
            handle = self._library.harness_open(ctypes.c_int64(seed), b"+trace=." * trace)
        self._handle = ctypes.c_void_p(handle)
        try:
            for port in core.inputs + core.outputs:
                self._call("add_stream", port.name.encode(), port in core.inputs, port.framed)
            self.reset()
            self.driver = driver_class(core)(self)
        except RuntimeError as error:
            self.close()
            raise PulsegateError(f"the RTL is not this design's: {error}") from error
        except PulsegateError:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._handle:
            self._library.harness_close(self._handle)
        self._handle = ctypes.c_void_p()
        self._scratch.cleanup()

    @property
    def clock(self) -> int:
        return self._call("clock")

    def reset(self) -> None:
        """Reset the core. Queued input and unread output are dropped."""
        self._call("reset", RESET_CLOCKS)
        self.traces.restart()

    def read(self, offset: int) -> int:
        return self._call("read", offset)

    def write(self, offset: int, value: int) -> None:
        self._call("write", offset, value)

    def throttle(self, port: str, share: float, burst: int = 1) -> None:
        """Idle an input, or refuse an output, for this share of spells of `burst` clocks."""
        self._call("throttle", self._ports[port], ctypes.c_double(share), burst)

    def as_adc(self, port: str, clocks_per_beat: float = 1.0) -> None:
        """Make an input an ADC, which starts on the first TREADY and then keeps its own time.

        `stalls` then leaves out the wait for that TREADY, so any that it counts loses a sample.
        """
        self._call("as_adc", self._ports[port], ctypes.c_double(clocks_per_beat))

    def send(
        self, port: str, beats: ArrayLike, last: Last = None, due: ArrayLike | None = None
    ) -> None:
        """Queue beats; they go in as the clock runs, none before its `due` clocks from now."""
        stream = self.core.stream(port)
        data = as_beats(stream, beats)
        flags = last_flags(last if stream.framed else None, len(data))
        self._call("send", self._ports[port], data.ctypes, flags.ctypes, len(data))
        if due is not None:
            clocks = self.clock + np.ceil(due).astype(np.int64).reshape(len(data))
            self._call("time", self._ports[port], clocks.ctypes, len(data))

    def run(self, clocks: int) -> None:
        for done in range(0, clocks, _CLOCKS_PER_CALL):
            self._call("run", min(_CLOCKS_PER_CALL, clocks - done), -1, 0)

    def flush(self) -> None:
        """Run until the core has taken all queued input."""
        for port in self.core.inputs:
            moved = self._call("moved", self._ports[port.name])
            self.wait_for(port.name, moved + self.pending(port.name))

    def receive(self, port: str, beats: int | None = None) -> Beats:
        """Run until so many beats have come out; without a number, take those that have."""
        if beats is None:
            beats = self._call("moved", self._ports[port])
        self.wait_for(port, beats)
        stream = self.core.stream(port)
        rows = np.empty((beats, limb_count(stream) + 2), np.int64)
        self._call("fetch", self._ports[port], rows.ctypes, beats)
        return Beats(from_limbs(stream, rows), rows[:, -2] != 0, rows[:, -1].copy())

    def accepted(self, port: str) -> np.ndarray:
        """The clock of each beat that an input has taken since the last call."""
        return self.receive(port).clocks

    def pending(self, port: str) -> int:
        return self._call("queued", self._ports[port])

    def stalls(self, port: str) -> int:
        """Clocks so far with TVALID and without TREADY."""
        return self._call("stalls", self._ports[port])

    def wait_for(self, port: str, beats: int) -> None:
        """Run until so many unread beats have crossed the port."""
        index, start = self._ports[port], self.clock
        while (moved := self._call("moved", index)) < beats:
            if self.clock - max(start, self._call("last_movement")) > self.patience:
                raise DeadlockError(
                    f"{self.core.top} is deadlocked: {moved} of {beats} beats crossed {port}, "
                    f"then no port moved for {self.patience:,} clocks"
                )
            self._call("run", _CLOCKS_PER_CALL, index, beats)

    def _call(self, name: str, *arguments: object) -> int:
        if not self._handle:
            raise ValueError("the harness is closed")
        function = getattr(self._library, f"harness_{name}")
        function.restype = ctypes.c_int64
        wide = [ctypes.c_int64(int(a)) if isinstance(a, int | np.integer) else a for a in arguments]
        result = function(self._handle, *wide)
        if error := self._library.harness_error(self._handle):
            raise PulsegateError(f"{self.core.top}: {error.decode()}")
        return result
