"""What every bench shares: the clock, the reset, the stream ports and the host's driver."""

import logging
import pickle
import random
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, Self, TypeVar

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.simtime import get_sim_time
from cocotb.task import bridge, resume
from cocotb.triggers import ClockCycles, RisingEdge, Timer
from cocotbext.axi import AxiLiteBus, AxiLiteMaster, AxiResp
from numpy.typing import ArrayLike

from pulsegate.firmware.host.driver import CoreDriver
from pulsegate.firmware.host.files import driver_class
from pulsegate.firmware.ports import CONTROL, RESET_CLOCKS
from pulsegate.flows.simulation import BENCH_FILE, Bench
from pulsegate.flows.stimulus import Last, patience_clocks
from pulsegate.flows.traces import FifoTraces
from stream_ports import PERIOD_NS, Sink, Source

REGISTER_CLOCKS = 1000  # an access that takes longer has hung

Result = TypeVar("Result")


@cache
def _description() -> Bench:
    return pickle.loads(Path(BENCH_FILE).read_bytes())


class CoreBench:
    """A core out of reset. With `stalls`, inputs idle and outputs refuse beats at random."""

    driver: CoreDriver

    @classmethod
    async def start(cls, dut: Any, stalls: bool = False) -> Self:
        dut.ap_rst_n.value = 0
        Clock(dut.ap_clk, PERIOD_NS, "ns", impl="gpi").start(start_high=False)
        await ClockCycles(dut.ap_clk, RESET_CLOCKS)  # until then the outputs are random
        bench = cls(dut, stalls)
        await bench.reset()
        bench.driver = await bench.host(lambda: driver_class(bench.core)(_Mmio(bench.control)))
        return bench

    def __init__(self, dut: Any, stalls: bool) -> None:
        logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.ERROR)  # it logs every beat
        self.dut = dut
        self.core, self.data = _description().core, _description().data
        self.patience = patience_clocks(self.core)
        self.traces = FifoTraces(self.core, Path.cwd())
        self.control = AxiLiteMaster(AxiLiteBus.from_prefix(dut, CONTROL), dut.ap_clk)
        self.sources = {port.name: Source(dut, port) for port in self.core.inputs}
        self.sinks = {port.name: Sink(dut, port) for port in self.core.outputs}
        self._start_ns = get_sim_time("ns")
        if stalls:
            for port in [*self.sources.values(), *self.sinks.values()]:
                cocotb.start_soon(port.stall(random.Random(random.random())))

    @property
    def clock(self) -> int:
        return int(get_sim_time("ns") - self._start_ns) // PERIOD_NS

    async def reset(self) -> None:
        """Reset the core. Queued input and unread output are dropped."""
        ports = [*self.sources.values(), *self.sinks.values()]
        await RisingEdge(self.dut.ap_clk)
        self.dut.ap_rst_n.value = 0
        for port in ports:
            port.hold_in_reset(True)
        await ClockCycles(self.dut.ap_clk, RESET_CLOCKS)
        self.dut.ap_rst_n.value = 1
        for port in ports:
            port.hold_in_reset(False)
        self.traces.restart()

    async def idle(self, clocks: int) -> None:
        """Let the clock run, without waking Python on each edge."""
        if clocks > 0:
            await Timer(clocks * PERIOD_NS - PERIOD_NS // 2, "ns")
            await RisingEdge(self.dut.ap_clk)

    async def host(self, program: Callable[[], Result]) -> Result:
        """Run ordinary blocking code, whose register accesses take simulated time."""
        return await bridge(program)()

    async def load(self, **changes: int) -> None:
        await self.host(lambda: self.driver.load(**changes))

    async def write(self, **settings: int) -> None:
        await self.host(lambda: self.driver.set(**settings))

    async def counters(self) -> dict[str, int]:
        return await self.host(self.driver.counters)

    def send(self, port: str, beats: ArrayLike, last: Last = None) -> None:
        """Queue beats. On a framed port the final one has TLAST, whatever `last` says."""
        self.sources[port].send(beats, last)

    async def sent(self, port: str) -> None:
        """Wait until the core has taken all that was queued."""
        source = self.sources[port]
        taken = await self.wait_until(source.axi.idle, source.axi.idle_event)
        assert taken, f"deadlock: {port} was stalled for {self.patience:,} clocks"

    def block(self, port: str) -> None:
        self.sinks[port].block(True)

    def unblock(self, port: str) -> None:
        self.sinks[port].block(False)

    async def arrived(self, port: str, beats: int) -> bool:
        """Wait for so many unread beats; false if the core falls silent first."""
        sink = self.sinks[port]
        return await self.wait_until(lambda: sink.unread() >= beats, sink.axi.active_event)

    async def receive(self, port: str, beats: int) -> np.ndarray:
        assert await self.arrived(port, beats), (
            f"deadlock: {self.sinks[port].unread()} of {beats} beats came out of {port}, "
            f"then no port moved for {self.patience:,} clocks"
        )
        return self.sinks[port].take(beats)[0]

    async def packets(self, port: str, count: int) -> dict[str, np.ndarray]:
        beats = await self.receive(port, count * self.core.stream(port).packet_beats)
        return self.driver.decode(port, beats)

    async def drain(self, port: str, quiet: int = 2000) -> np.ndarray:
        """Whatever comes out until the port has been silent for `quiet` clocks."""
        sink, seen = self.sinks[port], -1
        while sink.unread() > seen or sink.in_packet():
            seen, before = sink.unread(), sink.progress()
            await self.idle(quiet)
            assert not sink.in_packet() or sink.progress() != before, f"{port} stopped mid-packet"
        return sink.take(seen)[0]

    async def finish(self, clocks: int = 200) -> None:
        """Every test ends here: all input has gone in, and nothing has come out unread."""
        await self.idle(clocks)
        for name, source in self.sources.items():
            assert source.axi.idle(), f"{name} has not taken all of its input"
        for name, sink in self.sinks.items():
            waiting = sink.unread() or sink.in_packet() or sink.axi.bus.tvalid.value
            assert not waiting, f"{name} has output that the test did not expect"

    async def wait_until(self, done: Callable[[], bool], event: Any) -> bool:
        """Wait for a condition that can change only with `event`; false on a deadlock."""
        ports = [*self.sources.values(), *self.sinks.values()]
        while not done():
            before, deadline = [port.progress() for port in ports], self.clock + self.patience
            await cocotb.triggers.select(event.wait(), Timer(self.patience * PERIOD_NS, "ns"))
            if self.clock >= deadline and before == [port.progress() for port in ports]:
                return done()
        return True


class _Mmio:
    """The AXI-Lite master, looking like PYNQ's MMIO."""

    def __init__(self, master: AxiLiteMaster) -> None:
        self._master = master

    def read(self, offset: int) -> int:
        return int.from_bytes(self._access(lambda: self._master.read(offset, 4)).data, "little")

    def write(self, offset: int, value: int) -> None:
        self._access(lambda: self._master.write(offset, value.to_bytes(4, "little")))

    @staticmethod
    @resume
    async def _access(start: Callable[[], Any]) -> Any:
        answer = await cocotb.triggers.with_timeout(start(), REGISTER_CLOCKS * PERIOD_NS, "ns")
        assert answer.resp == AxiResp.OKAY, f"AXI-Lite answered {answer.resp.name}"
        return answer
