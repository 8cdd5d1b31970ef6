"""Serve a pulsegate bitstream to `pulsegate acquire --port socket://HOST:PORT`.

It runs on a Zynq's own Linux, with Python 3.8 and the standard library. It executes the serial
link's frames on the processor's bus. Between them it empties the FPGA's small result buffers into
its own memory, so a slow network or host loses nothing.
"""

from __future__ import annotations

import argparse
import mmap
import os
import select
import socket
import sys
import time
from array import array
from contextlib import suppress
from typing import Protocol

from . import protocol
from .protocol import COMMAND, OWN, PortRegister, Register, numbered_register

DEFAULT_PORT = 7147
POLL_S = 0.0005

_REPLY_WORDS = 8192  # few enough that the FPGA's buffers outlast the making of a reply
_HELD_BYTES = 1 << 25  # for each output
_ABANDONED_S = 10  # a host that has been silent for so long gives way to another


class Bus(Protocol):
    def read(self, address: int) -> int: ...

    def write(self, address: int, word: int) -> None: ...

    def copy(self, address: int, words: int) -> bytes:
        """From consecutive addresses, which may be read in any order and more than once."""


class MappedBus:
    """The bitstream's addresses, and no others."""

    def __init__(self, device: str, offset: int) -> None:
        descriptor = os.open(device, os.O_RDWR | os.O_SYNC)  # which makes it uncached
        try:
            self._bytes = mmap.mmap(descriptor, 4 * protocol.END, offset=offset)
        finally:
            os.close(descriptor)
        self._words = memoryview(self._bytes).cast("I")  # an item is one 32-bit access

    def read(self, address: int) -> int:
        return self._words[address]

    def write(self, address: int, word: int) -> None:
        self._words[address] = word

    def copy(self, address: int, words: int) -> bytes:
        return self._bytes[4 * address : 4 * (address + words)]


class Results:
    """An output's words that have left the FPGA and that the host has not yet read."""

    def __init__(self, bus: Bus, output: int, port: int) -> None:
        self.data_at = OWN + numbered_register(port, PortRegister.DATA)
        self.level_at = OWN + numbered_register(port, PortRegister.LEVEL)
        self.held, self._bus, self._output = bytearray(), bus, output

    def fetch(self) -> None:
        room = min((_HELD_BYTES - len(self.held)) // 4, protocol.END - protocol.WINDOW)
        if words := min(self._bus.read(self.level_at), room):
            self._bus.write(OWN + Register.WINDOW_OUTPUT, self._output)
            self.held += self._bus.copy(protocol.WINDOW, words)
            self._bus.write(self.data_at, words)

    def take(self, words: int) -> bytes:
        taken = bytes(self.held[: 4 * words])
        del self.held[: 4 * words]
        return taken


class Session:
    """One host's requests."""

    def __init__(self, bus: Bus, connection: socket.socket) -> None:
        self.connection, self.heard_at, self.unsent = connection, time.monotonic(), b""
        self._bus, self._received, self._number, self._reply = bus, b"", -1, b""
        connection.setblocking(False)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        outputs, inputs = divmod(bus.read(OWN + Register.PORTS), 1 << 16)
        self._outputs = [Results(bus, n, inputs + n) for n in range(outputs)]
        self._levels = {results.level_at: results for results in self._outputs}
        self._data = {results.data_at: results for results in self._outputs}

    def fetch(self) -> None:
        for results in self._outputs:
            results.fetch()

    def receive(self) -> None:
        if not (data := self.connection.recv(2 * protocol.FRAME_BYTES)):
            raise ConnectionResetError
        *frames, rest = (self._received + data).split(bytes([protocol.FLAG]))
        self._received, self.heard_at = rest[-2 * protocol.FRAME_BYTES :], time.monotonic()
        for frame in map(protocol.unframed, frames):
            if frame and frame[0] != self._number:
                self._number = frame[0]
                self._reply = protocol.framed(frame[:1] + self._execute(frame[1:]))
            self.unsent += self._reply if frame else bytes([protocol.FLAG])

    def send(self) -> None:
        with suppress(BlockingIOError):
            self.unsent = self.unsent[self.connection.send(self.unsent) :]

    def _execute(self, body: bytes) -> bytes:
        """Stops at a command that cannot be executed, which the host sees by the short reply."""
        reply, at = array("I"), 0
        while at + COMMAND.size <= len(body):
            command, count, address = COMMAND.unpack_from(body, at)
            at += COMMAND.size
            if address >= protocol.END:
                break
            if command == protocol.READ and len(reply) + count <= _REPLY_WORDS:
                self._read(address, count, reply)
            elif command == protocol.WRITE and (end := at + 4 * count) <= len(body):
                for start in range(at, end, 4):
                    self._write(address, int.from_bytes(body[start : start + 4], "big"))
                at = end
            else:
                break
        reply.byteswap()  # the processors are little-endian
        return reply.tobytes()

    def _read(self, address: int, count: int, reply: array[int]) -> None:
        if address in self._data:
            reply.frombytes(self._data[address].take(count))
        elif address in self._levels:
            self._levels[address].fetch()
            reply.extend([len(self._levels[address].held) // 4] * count)
        elif address == OWN + Register.REPLY_WORDS:
            reply.extend([_REPLY_WORDS] * count)
        else:
            reply.extend(self._bus.read(address) for _ in range(count))

    def _write(self, address: int, word: int) -> None:
        self._bus.write(address, word)
        if address == OWN + Register.RESET:
            for results in self._outputs:
                results.held.clear()


class Server:
    """Serves one host at a time, and uses the bus only while it has one."""

    def __init__(self, bus: Bus, listener: socket.socket) -> None:
        self._bus, self._listener = bus, listener
        self.session: Session | None = None

    def step(self, wait_s: float) -> None:
        session = self.session
        own = [session.connection] if session else []
        reads, writes = ([], own) if session and session.unsent else (own, [])
        ready = select.select([self._listener, *reads], writes, [], wait_s)[0]
        if session:
            try:
                self._serve(session, session.connection in ready)
            except OSError:
                self.hang_up()
        if self._listener in ready:
            with suppress(OSError):  # the caller has gone already
                self._admit(self._listener.accept()[0])

    def hang_up(self) -> None:
        if self.session:
            self.session.connection.close()
        self.session = None

    def _serve(self, session: Session, has_asked: bool) -> None:
        if not holds_our_bitstream(self._bus):  # another has been loaded, whose registers differ
            raise ConnectionAbortedError
        session.fetch()
        if has_asked:
            session.receive()
        if session.unsent:
            session.send()

    def _admit(self, connection: socket.socket) -> None:
        busy = self.session and time.monotonic() < self.session.heard_at + _ABANDONED_S
        if busy or not holds_our_bitstream(self._bus):
            connection.close()
        else:
            self.hang_up()
            self.session = Session(self._bus, connection)


def holds_our_bitstream(bus: Bus) -> bool:
    return bus.read(OWN + Register.VERSION) == protocol.VERSION


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    add = parser.add_argument
    add("--listen", default="127.0.0.1", metavar="ADDRESS", help="default: loopback only")
    add("--port", type=int, default=DEFAULT_PORT, help=f"default: {DEFAULT_PORT}")
    add("--device", help="a file that starts with the bitstream's addresses (default: /dev/mem)")
    given = parser.parse_args()
    try:
        bus = MappedBus(*((given.device, 0) if given.device else ("/dev/mem", protocol.ARM_BASE)))
        if not holds_our_bitstream(bus):
            sys.exit("the FPGA does not hold the bitstream that came with this server: load it")
        listener = socket.create_server((given.listen, given.port))
    except (OSError, ValueError, OverflowError) as error:
        sys.exit(f"the server cannot start: {error}")
    address, port = listener.getsockname()
    print(f"listening on socket://{address}:{port}", flush=True)
    server = Server(bus, listener)
    with suppress(KeyboardInterrupt):
        while True:
            server.step(POLL_S if server.session else 1)
