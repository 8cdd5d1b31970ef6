"""cocotbext-axi's AXI-Stream source and sink, speaking in arrays of beats."""

import random
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from cocotb.triggers import FallingEdge, RisingEdge, Timer, select
from cocotbext.axi import AxiStreamBus, AxiStreamFrame, AxiStreamSink, AxiStreamSource
from numpy.typing import ArrayLike

from pulsegate.firmware.beats import as_beats, from_integers, integers, limbs
from pulsegate.firmware.core import Stream
from pulsegate.firmware.ports import data_bytes
from pulsegate.flows.stimulus import Last, last_flags

PERIOD_NS = 10
_FLOWING_CLOCKS = (1, 1, 2, 3, 5, 8, 40)  # the lengths of spells, drawn at random
_PAUSED_CLOCKS = (1, 1, 1, 2, 3, 20)


class _Port(ABC):
    def __init__(self, dut: Any, stream: Stream, model: type) -> None:
        self.stream = stream
        lanes = {} if stream.framed else {"byte_lanes": 1}  # with TKEEP, frames are bytes
        self.axi = model(AxiStreamBus.from_prefix(dut, stream.name), dut.ap_clk, **lanes)
        self._blocked = False

    def block(self, blocked: bool) -> None:
        self._blocked = self.axi.pause = blocked

    def hold_in_reset(self, held: bool) -> None:
        self.axi.assert_reset(held)
        self.axi.clear()

    async def stall(self, chance: random.Random) -> None:
        """Pause at random, for ever; asleep while the port has nothing to move."""
        await FallingEdge(self.axi.clock)
        while True:
            for paused, spells in ((False, _FLOWING_CLOCKS), (True, _PAUSED_CLOCKS)):
                self.axi.pause = paused or self._blocked
                await Timer(chance.choice(spells) * PERIOD_NS, "ns")
            await self._wanted()

    @abstractmethod
    def progress(self) -> object:
        """Changes when beats move."""

    @abstractmethod
    async def _wanted(self) -> None:
        """Return once the port may have a beat to move."""


class Source(_Port):
    def __init__(self, dut: Any, stream: Stream) -> None:
        super().__init__(dut, stream, AxiStreamSource)
        if stream.framed:
            getattr(dut, f"{stream.name}_TSTRB").value = (1 << data_bytes(stream)) - 1

    def send(self, beats: ArrayLike, last: Last) -> None:
        codes = as_beats(self.stream, beats)
        ends = np.flatnonzero(last_flags(last if self.stream.framed else None, len(codes))) + 1
        for packet in filter(len, np.split(codes, ends)):
            in_bytes = limbs(packet).view(np.uint8)[:, : data_bytes(self.stream)]
            data = in_bytes.tobytes() if self.stream.framed else integers(self.stream, packet)
            self.axi.send_nowait(AxiStreamFrame(data))

    def progress(self) -> object:
        return self.axi.count(), self.axi.idle()

    async def _wanted(self) -> None:
        if self.axi.idle():
            await self.axi.active_event.wait()
        elif self.axi.bus.tvalid.value and not self.axi.bus.tready.value:
            await select(RisingEdge(self.axi.bus.tready), FallingEdge(self.axi.bus.tvalid))


class Sink(_Port):
    def __init__(self, dut: Any, stream: Stream) -> None:
        super().__init__(dut, stream, AxiStreamSink)
        self._data: list[int] = []
        self._last: list[bool] = []
        self._received = 0

    def hold_in_reset(self, held: bool) -> None:
        super().hold_in_reset(held)
        self._data, self._last = [], []

    def unread(self) -> int:
        """Beats waiting to be taken. On a framed port only whole packets count."""
        while not self.axi.empty():
            beats = self._beats(self.axi.recv_nowait(compact=False))
            self._data += beats
            self._last += [False] * (len(beats) - 1) + [True]
            self._received += len(beats)
        return len(self._data)

    def take(self, beats: int) -> tuple[np.ndarray, np.ndarray]:
        """The oldest unread beats, and their TLAST."""
        data, last = self._data[:beats], np.array(self._last[:beats], bool)
        del self._data[:beats], self._last[:beats]
        return from_integers(self.stream, data), last

    def in_packet(self) -> bool:
        return not self.axi.idle()

    def progress(self) -> object:
        self.unread()
        return self._received

    def _beats(self, frame: AxiStreamFrame) -> list[int]:
        if not self.stream.framed:
            return list(frame.tdata)
        name, size, length = self.stream.name, data_bytes(self.stream), self.stream.packet_beats
        assert all(frame.tkeep), f"{name}: TKEEP is not all ones, which AXI DMA refuses"
        starts = range(0, len(frame.tdata), size)
        assert length in (0, len(starts)), f"{name}: TLAST after {len(starts)} of {length} beats"
        return [int.from_bytes(frame.tdata[start : start + size], "little") for start in starts]

    async def _wanted(self) -> None:
        if not self.axi.bus.tvalid.value:
            await RisingEdge(self.axi.bus.tvalid)
