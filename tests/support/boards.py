"""Small cores for the boards' tests, and a cable that can damage what it carries."""

import select
import socket
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from pulsegate.firmware.core import Core, Field, Kernel, Register, Stream, Word
from pulsegate.firmware.plumbing import packet_fifo
from pulsegate.firmware.target import Target
from support.cores import TABLE

RECORD = 4
_HEADER = Path(__file__).parents[1] / "boards" / "kernels.hpp"


def stamp_core(clock_mhz=125):
    """`results` has a packet FIFO, and `low` has none. `stamps` takes its beats apart."""
    core = Core("stamper", Target(clock_mhz=clock_mhz), item_samples=RECORD)
    samples = Stream("samples", Word(16), framed=True)
    stamped = Stream("stamped", Word(64), fields=[Field("stamps", "a record", RECORD)])
    registers = [
        Register("offset", Word(16, signed=True), "added to each sample", True),
        Register("taken", Word(32), "samples", False),
    ]
    outputs = [stamped, Stream("low", Word(12, signed=True))]
    core.add(Kernel("stamp", "stamp", _HEADER, [samples], outputs, registers))
    packet_fifo(core, stamped, buffered_packets=64)
    return core


def listing_core():
    """An unsigned input, and 64-bit `events` that have the smaller of two buffers."""
    core = Core("list_mode", Target(clock_mhz=125))
    listed = Stream("listed", Word(64), fields=[Field("event", "a sample and its number")])
    outputs = [Stream("all", Word(14)), listed]
    core.add(Kernel("list", "lister", _HEADER, [Stream("samples", Word(14))], outputs))
    packet_fifo(core, listed, "events", buffered_packets=64)
    return core


def stamps(run):
    """The number, TLAST and signed code of each sample in a run's packets."""
    beats = np.concatenate([packets["results"] for packets in run])
    return beats >> 32, beats >> 16 & 1, beats.astype(np.int16)


def subtracting_core():
    core = Core("subtracter")
    inputs = [Stream("narrow", Word(8)), Stream("wide", Word(40, signed=True))]
    config = core.config("subtract_config", table=TABLE)
    out = Stream("out", Word(41, signed=True))
    core.add(Kernel("subtract", f"subtract<{config}>", _HEADER, inputs, [out]))
    return core


@contextmanager
def cable(port, to_board=bytes, to_host=bytes):
    """Another loopback port that leads to a simulated board, through a function each way.

    A function that returns None pulls the plug.
    """

    def carry():
        with suppress(OSError), listener.accept()[0] as host:  # noqa: SIM117
            with socket.create_connection(("127.0.0.1", int(port.rpartition(":")[2]))) as board:
                ways = {host: (to_board, board), board: (to_host, host)}
                for end in ways:
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                while True:
                    for end in select.select(list(ways), [], [])[0]:
                        change, other = ways[end]
                        if not (data := end.recv(4096)) or (data := change(data)) is None:
                            return
                        other.sendall(data)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=carry, daemon=True).start()
        yield f"socket://127.0.0.1:{listener.getsockname()[1]}"
