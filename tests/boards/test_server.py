"""The server against the shell's Verilog, through the transactions of the processors' bus."""

import ast
import socket
import subprocess
import sys
import zipfile
from contextlib import closing, contextmanager

import numpy as np
import pytest

from pulsegate.boards import Acquisition, SimulatedBoard, protocol, server
from pulsegate.boards.build import write_server
from pulsegate.boards.link import Link, LinkError
from pulsegate.boards.protocol import END, OWN, VERSION, WINDOW, PortRegister, Register
from pulsegate.errors import PulsegateError
from support.boards import RECORD, listing_core, stamp_core, stamps

PATIENT = 300  # seconds
CODES = np.random.default_rng(0).integers(-(2**15), 2**15, 3000)


@pytest.fixture(scope="module")
def board():
    with SimulatedBoard(stamp_core(), "redpitaya", server=True, pause_s=2e-5) as board:
        yield board


def test_every_address_is_answered_and_only_the_boards_own_are_changed(board):
    bus, core, random = board.bus, stamp_core(), np.random.default_rng(1)
    session, offset = OWN + Register.SESSION, 0x20 // 4
    assert core.register_map[0x20].name == "offset"
    bus.write(OWN + Register.RESET, 1)
    bus.write(offset, 77)  # it waits for the reset's end
    bus.write(session, 5)
    aliases = [at ^ 1 << bit for at in (session, offset) for bit in (10, 15, 19, 21, 27)]
    for address in [*aliases, END, 2**28 - 1, *random.integers(END, 2**28, 50).tolist()]:
        bus.write(address, 9)
        assert bus.read(address) == 0
    bus.write(END, 9, beats=16)
    bus.write(session, 9, strobes=0b0011)
    assert (bus.read(session), bus.read(offset)) == (5, 77)
    assert np.frombuffer(bus.copy(OWN, 4, beats=4), "<u4").tolist() == [VERSION, 1, 0, 5]


def test_the_window_can_be_read_in_any_order_and_takes_nothing(board):
    bus, core = board.bus, stamp_core()

    def at(port, register):
        return OWN + protocol.port_register(core, core.stream(port), register)

    bus.write(OWN + Register.RESET, 1)
    bus.write(at("low", PortRegister.OPEN), 1)
    for first in range(0, 40, 2):
        bus.write(at("samples", PortRegister.DATA), first + 1 << 16 | first)
    bus.write(at("samples", PortRegister.OPEN), 40)
    bus.write(OWN + Register.WINDOW_OUTPUT, core.outputs.index(core.stream("low")))
    bus.run(200)
    bus.write(at("low", PortRegister.DATA), 3)
    assert [bus.read(WINDOW + offset) for offset in (5, 0, 5)] == [8, 3, 8]
    assert np.frombuffer(bus.copy(WINDOW, 32, beats=16), "<u4").tolist() == list(range(3, 35))
    assert bus.read(at("low", PortRegister.LEVEL)) == 37


def test_a_replay_through_the_server_and_a_second_host_that_must_wait(board):
    core = stamp_core()
    with Acquisition(core, board.port, timeout=PATIENT) as first:
        with pytest.raises(PulsegateError, match="server running and free"):
            Acquisition(core, board.port, timeout=PATIENT).__enter__()
        first.driver.set(offset=-7)
        numbers, lasts, codes = stamps(list(first.replay([{"samples": CODES}])))
    assert np.array_equal(numbers, np.arange(len(CODES)))
    assert np.array_equal(lasts, numbers % RECORD == RECORD - 1)
    assert np.array_equal(codes, (CODES - 7).astype(np.int16))
    assert first.summary["passed"]


@pytest.mark.slow
def test_half_a_million_events_a_second_arrive_whole_from_a_server_that_is_often_away():
    core, period, events = listing_core(), 250, 7000  # more than the FPGA's buffer holds
    pulses = np.zeros(7 * period, int)
    pulses[::period] = heights = np.arange(1000, 8000, 1000)
    with (
        SimulatedBoard(core, "redpitaya", adc=pulses, server=True, pause_s=2e-3) as board,
        Acquisition(
            core, board.port, outputs=["events"], seconds=events * period * 8e-9, timeout=PATIENT
        ) as run,
    ):
        beats = np.concatenate([packets["events"] for packets in run.sample(8e-9)])
    assert (len(beats), run.summary["packets_lost"], run.summary["passed"]) == (events, 0, True)
    assert set(np.diff(beats >> 32)) == {period}
    assert set(np.diff(beats & 0xFFFF) % heights[-1]) == {1000}


@contextmanager
def served(tmp_path, version=VERSION):
    """The shipped server, with no package but the standard library, on a file for its bus."""
    words = np.memmap(tmp_path / "bus", "<u4", "w+", shape=END + 1024)
    words[OWN + Register.VERSION], words[END:] = version, 0xBEEF
    write_server(tmp_path / "server.pyz")
    command = [sys.executable, "-I", "-S", "server.pyz", "--device", "bus", "--port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, **pipes) as process:
        try:
            yield words, process.stdout.readline()
        finally:
            process.kill()


def test_the_shipped_server_stands_alone_on_loopback_and_keeps_to_its_addresses(tmp_path):
    with served(tmp_path) as (words, line):
        assert line.startswith("listening on socket://127.0.0.1:")
        port = line.split()[-1]
        with socket.create_connection(("127.0.0.1", int(port.rpartition(":")[2]))) as damaged:
            damaged.sendall(b"not a frame~")
            assert damaged.recv(9) == b"~"
        with closing(Link(port, 9600, PATIENT)) as link:
            link.write(4, 1234)
            assert link.read(4) == words[4] == 1234
            link.write(END, 1)
            for address in (4, END):
                with pytest.raises(LinkError, match="does not answer"):
                    link.read(address)
            assert set(words[END:]) == {0xBEEF}
            words[OWN + Register.VERSION] = 0  # as if another bitstream were loaded
            link.write(4, 1)
            with pytest.raises(LinkError):
                link.read(4)
            assert words[4] == 1234
    with zipfile.ZipFile(tmp_path / "server.pyz") as archive:
        for name in archive.namelist():
            ast.parse(archive.read(name), feature_version=(3, 8))


def test_the_server_refuses_another_bitstream(tmp_path):
    with served(tmp_path, version=0) as (_, line):
        assert "does not hold the bitstream" in line


def test_a_host_that_has_gone_silent_gives_way(board, monkeypatch):
    with closing(Link(board.port, 9600, PATIENT)) as silent:
        silent.greet()
        monkeypatch.setattr(server, "_ABANDONED_S", 0)
        with closing(Link(board.port, 9600, PATIENT)) as link:
            assert link.read(OWN + Register.VERSION) == VERSION
