"""The overlay's Verilog and its Python, with a stand-in for PYNQ and its DMA engines."""

import importlib
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from pulsegate.boards.catalogue import PYNQ_Z2
from pulsegate.boards.overlay import overlay_name, write_overlay
from pulsegate.firmware.depths import size_fifos
from pulsegate.flows.harness import Harness
from support.boards import RECORD, stamp_core, stamps

GATHER_CLOCKS = 500


class Channel:
    """A DMA in simple mode, whose transfer ends at TLAST and must fit its buffer."""

    def __init__(self, rtl, port):
        self.rtl, self.port, self.data, self.last = rtl, port, [], []

    def transfer(self, buffer):
        self.buffer = buffer
        if self.port == "samples":
            self.rtl.send(self.port, buffer, last=len(buffer))

    @property
    def idle(self):
        self.rtl.run(100)
        beats = self.rtl.receive(self.port)
        self.data, self.last = self.data + beats.data.tolist(), self.last + beats.last.tolist()
        return any(self.last)

    def wait(self):
        if self.port == "samples":
            return self.rtl.flush()
        count = self.last.index(True) + 1
        self.buffer[:count], self.transferred = self.data[:count], count * self.buffer.itemsize
        del self.data[:count], self.last[:count]
        return None


@pytest.fixture
def overlay(tmp_path, monkeypatch):
    size_fifos(core := stamp_core())
    write_overlay(core, PYNQ_Z2, tmp_path, gather_s=GATHER_CLOCKS * 8e-9)
    with Harness(replace(core, top=overlay_name(core)), rtl=tmp_path) as rtl:
        channels = {f"{port}_dma": Channel(rtl, port) for port in ("samples", "results", "low")}
        engines = {n: SimpleNamespace(sendchannel=c, recvchannel=c) for n, c in channels.items()}
        pynq = SimpleNamespace(
            Overlay=lambda path: SimpleNamespace(**engines),
            MMIO=lambda base, size: rtl,
            Clocks=SimpleNamespace(),
            allocate=np.zeros,
        )
        monkeypatch.setitem(sys.modules, "pynq", pynq)
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.delitem(sys.modules, overlay_name(core), raising=False)
        yield importlib.import_module(overlay_name(core)).Overlay(), rtl


@pytest.mark.slow
def test_a_transfer_carries_many_whole_packets_and_a_lone_one_is_not_kept_back(overlay):
    board, rtl = overlay
    codes = np.random.default_rng(0).integers(-(2**15), 2**15, 70_000).astype(np.int16)
    board.core.load(results_lossless=1)
    rtl.throttle("results", 0.3)
    board.send("samples", codes)
    transfers = []
    while sum(map(len, transfers)) < len(codes):
        transfers.append(board.receive("results", timeout_s=300).astype(np.int64))
    assert list(map(len, transfers)) == [65_536, len(codes) - 65_536]
    numbers, lasts, got = stamps({"results": beats} for beats in transfers)
    assert np.array_equal(got, codes)
    assert np.array_equal(lasts, numbers % RECORD == RECORD - 1)

    board.send("samples", codes[:RECORD])
    start = rtl.clock
    assert len(board.receive("results", timeout_s=300)) == RECORD
    assert GATHER_CLOCKS <= rtl.clock - start <= GATHER_CLOCKS + 200
    assert len(board.receive("results", timeout_s=0)) == 0
