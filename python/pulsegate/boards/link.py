"""The host's end of the link, serial or TCP: reads and writes that each take effect once."""

import time
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike

from pulsegate.errors import PulsegateError

from .catalogue import require
from .protocol import COMMAND, CRC_BYTES, ESCAPE, FLAG, FRAME_BYTES, READ, WRITE
from .protocol import framed as _framed
from .protocol import unframed as _unframed

BODY_BYTES = FRAME_BYTES - 1 - CRC_BYTES

_MOST_WORDS = 253  # so that two commands fill a request
_GLANCE_S = 0.02  # outlasts a USB adapter's own buffering
_MOST_SETTLE_STEP_S = 0.1
_AWAY_S = 1
_ASKS = 10  # of a silent board, before the link counts as lost


class LinkError(PulsegateError):
    """The port has gone, or the board no longer answers."""


class Link:
    """Addresses count 32-bit words. Writes wait for the next read, and travel with it."""

    def __init__(self, port: str, baud: int, timeout_s: float) -> None:
        require("serial")
        import serial

        self.retries = 0
        self._name, self._baud, self._timeout_s = port, baud, timeout_s
        self._number, self._commands, self._received = 0, b"", b""
        self._burst_address = 0
        self._burst: list[int] = []  # writes to one address, which share a command
        try:
            self._port = serial.serial_for_url(
                port, baud, timeout=_GLANCE_S, write_timeout=timeout_s, exclusive=True
            )
        except (OSError, ValueError) as error:
            raise PulsegateError(f"cannot open {port}: {error}") from error
        with suppress(AttributeError, ValueError):  # only USB adapters have it
            self._port.set_low_latency_mode(True)

    def greet(self) -> None:
        """Agree on a frame number. The board may take this one for an earlier host's last."""
        self._exchange(0)

    def close(self) -> None:
        self._port.close()

    def write(self, address: int, words: ArrayLike) -> None:
        if address != self._burst_address:
            self._end_burst()
        self._burst_address = address
        self._burst += np.ravel(words).tolist()

    def read(self, address: int) -> int:
        return int(self.read_several([(address, 1)])[0][0])

    def read_several(self, wanted: Sequence[tuple[int, int]]) -> list[np.ndarray]:
        """So many words from each address, in one reply. The gateware's hold BODY_BYTES."""
        self._end_burst()
        self._queue(
            b"".join(
                COMMAND.pack(READ, min(_MOST_WORDS, count - start), address)
                for address, count in wanted
                for start in range(0, count, _MOST_WORDS)
            )
        )
        ends = np.cumsum([count for _, count in wanted])
        reply = self._exchange(4 * ends[-1])
        if len(reply) != 4 * ends[-1]:
            raise LinkError(f"the core on {self._name} does not answer on its AXI-Lite port")
        return np.split(np.frombuffer(reply, ">u4").astype(np.uint32), ends[:-1])

    def _end_burst(self) -> None:
        burst, self._burst = np.array(self._burst, ">u4"), []
        for start in range(0, len(burst), _MOST_WORDS):
            part = burst[start : start + _MOST_WORDS]
            self._queue(COMMAND.pack(WRITE, len(part), self._burst_address) + part.tobytes())

    def _queue(self, commands: bytes) -> None:
        if len(self._commands) + len(commands) > BODY_BYTES:
            self._exchange(0)
        self._commands += commands

    def _exchange(self, reply_bytes: int) -> bytes:
        self._number = (self._number + 1) % 256
        request, self._commands = _framed(bytes([self._number]) + self._commands), b""
        # A frame that damage has split is refused twice. Let both refusals come, and ask once.
        settle_s = _GLANCE_S + 10 * len(request) / self._baud
        silence_s = self._timeout_s / _ASKS + settle_s + 20 * reply_bytes / self._baud
        ask_at = time.monotonic() + silence_s
        give_up_at, looked_at = ask_at + self._timeout_s, time.monotonic()
        try:
            self._port.write(request)
            while True:
                for frame in self._frames(reply_bytes):
                    if not frame:
                        ask_at = min(ask_at, time.monotonic() + settle_s)
                    elif frame[0] == self._number:
                        return frame[1:]
                if (away_s := (now := time.monotonic()) - looked_at) > _AWAY_S:
                    give_up_at += away_s  # this process was stopped, as by Ctrl-Z
                if (looked_at := now) > give_up_at:
                    raise LinkError(f"no answer on {self._name} for {self._timeout_s:g} s")
                if now > ask_at:
                    self._port.write(request)
                    self.retries, ask_at = self.retries + 1, now + silence_s
                    # A slow path may hold more than the baud rate suggests.
                    settle_s += min(settle_s, _MOST_SETTLE_STEP_S)
        except OSError as error:
            raise LinkError(f"{self._name}: {error}") from error

    def _frames(self, reply_bytes: int) -> Iterable[bytes]:
        """Those that have just ended, without their CRC; a damaged one is empty."""
        held = len(self._received) - self._received.count(ESCAPE)
        self._received += self._port.read(max(1, reply_bytes + CRC_BYTES + 2 - held))
        *frames, rest = self._received.split(bytes([FLAG]))
        self._received = rest[-2 * (FRAME_BYTES + reply_bytes) :]
        return map(_unframed, frames)
