"""The two sources of a board's samples, as the host drives them: a recording, and the ADC."""

import math
import time
from collections.abc import Iterable, Mapping
from typing import Protocol, cast

import numpy as np
from numpy.typing import ArrayLike

from pulsegate.errors import PulsegateError
from pulsegate.firmware.core import Stream
from pulsegate.firmware.emulator import Emulation, Emulator
from pulsegate.flows.expectation import MismatchError
from pulsegate.flows.stimulus import Stimulus, as_codes, item_beats, patience_clocks

from .catalogue import ADC_RATE_HZ
from .connection import Connection, packet_beats
from .link import BODY_BYTES
from .protocol import (
    ADC_LEFT_BITS,
    MOST_AVERAGED_BITS,
    AdcMode,
    PortRegister,
    Register,
    input_bytes,
)

IDLE_S = 0.002
_POLL_BYTES = 128  # of a request, kept for the reads of a poll


class SampleSource(Protocol):
    total: int | None  # the samples that it will give, if that is known

    @property
    def samples(self) -> int:
        """Those given so far."""

    def step(self) -> dict[str, np.ndarray]:
        """Poll the board once, and return the packets that came."""

    def is_finished(self) -> bool: ...

    def stop(self) -> None:
        """Give no more samples. The results of those given are still to come."""


class Replay:
    """Streams a recording through the board's RAM, and holds every result against the emulator."""

    def __init__(
        self, connection: Connection, chunks: Iterable[Mapping[str, ArrayLike]], total: int | None
    ) -> None:
        core = connection.core
        self.total, self._connection, self._inputs = total, connection, core.inputs
        self._chunks = iter(chunks)
        self._next = next(self._chunks, None)
        self._unsent = {port: memoryview(b"") for port in self._inputs}
        self._loaded = dict.fromkeys(self._inputs, 0)  # bytes
        self._due = {port: np.empty(0, np.int64) for port in connection.kept}
        self._checked = dict.fromkeys(connection.kept, 0)
        self._stopped, self._idle_polls = False, 0

        connection.driver.set(**Stimulus({}).lossless(core).settings)
        for port in self._inputs:
            connection.command_port(port, PortRegister.PERIOD, item_beats(core, port))
        self._emulator, self._registers = Emulator(core).start(), core.register_map
        self._expect(self._emulator.feed({}))

    @property
    def samples(self) -> int:
        return self._loaded[self._inputs[0]] // input_bytes(self._inputs[0])

    def step(self) -> dict[str, np.ndarray]:
        self._mirror_settings()
        while self._next is not None and self._take(self._next):
            self._next = next(self._chunks, None)
        loaded = sum(map(self._load, self._inputs))
        packets = self._connection.poll()
        self._idle_polls = self._idle_polls + 1 if _is_quiet(self._connection) and not loaded else 0
        for port in self._due:
            self._check(port, packets[port.name])
        return packets

    def is_finished(self) -> bool:
        if self._stopped:
            return True
        levels = self._connection.status.levels
        awaited = any(levels[p] or len(due) >= packet_beats(p) for p, due in self._due.items())
        if self._next is None and not (any(self._unsent.values()) or awaited):
            self._mirror_settings()
            counters = self._connection.driver.counters()
            wrong = next((n for n, value in self._counters.items() if counters[n] != value), None)
            if wrong and self._idle_polls:  # until then a discarded port may lag
                raise MismatchError(
                    f"the counter {wrong} is {counters[wrong]} on the board and "
                    f"{self._counters[wrong]} in the emulator"
                )
            return not wrong
        if self._idle_polls > 1:  # the first may only have shown that there is room to load
            raise MismatchError(
                f"the board has stalled after {self.samples:,} samples, where the emulator goes on"
            )
        return False

    def stop(self) -> None:
        self._stopped = True

    def _take(self, chunk: Mapping[str, ArrayLike]) -> bool:
        """Emulate a chunk and queue its codes, unless it must wait for those before it."""
        connection, ports = self._connection, {port.name: port for port in self._inputs}
        if min(map(len, self._unsent.values())) >= BODY_BYTES:
            return False
        if settings := {name: value for name, value in chunk.items() if name not in ports}:
            if any(connection.status.levels[p] or len(self._unsent[p]) >= 4 for p in self._inputs):
                return False
            try:
                connection.driver.set(**cast(dict[str, int], settings))
            except ValueError as error:
                raise PulsegateError(f"{error}; its inputs are {', '.join(ports)}") from error
            self._mirror_settings()
        for name in chunk.keys() & ports:
            port = ports[name]
            last = item_beats(connection.core, port)
            self._expect(self._emulator.feed({name: chunk[name]}, last=last))
            codes = np.asarray(chunk[name]).astype(f"<i{input_bytes(port)}")
            self._unsent[port] = memoryview(bytes(self._unsent[port]) + codes.tobytes())
        return True

    def _mirror_settings(self) -> None:
        """Give the emulator each write that the board has had, so that it has its weights too."""
        for offset, bits in self._connection.settings:
            register = self._registers[offset]
            value = bits - (1 << register.word.bits if bits > register.word.high else 0)
            self._expect(self._emulator.feed({}, settings={register.name: value}))
        self._connection.settings.clear()

    def _expect(self, run: Emulation) -> None:
        self._counters = run.counters
        for port, beats in self._due.items():
            self._due[port] = np.concatenate([beats, as_codes(port, run.streams[port.name])])

    def _load(self, port: Stream) -> int:
        """Load the bytes that a request and the RAM have room for, and let the board play them."""
        connection, unsent = self._connection, self._unsent[port]
        room = 4 * (connection.board.buffer_words - connection.status.levels[port])
        size = min(len(unsent), room, (BODY_BYTES - _POLL_BYTES) // len(self._inputs))
        if size < len(unsent) or self._next is not None:
            size -= size % max(4, input_bytes(port))  # only the very last word may be padded
        if size:
            words = np.frombuffer(bytes(unsent[:size]) + bytes(-size % 4), "<u4")
            self._unsent[port], self._loaded[port] = unsent[size:], self._loaded[port] + size
            beats = self._loaded[port] // input_bytes(port)
            connection.command_port(port, PortRegister.DATA, words)
            connection.command_port(port, PortRegister.OPEN, beats % 2**16)
        return size

    def _check(self, port: Stream, beats: np.ndarray) -> None:
        due = self._due[port][: len(beats)]
        differs = np.append(beats[: len(due)] != due, len(beats) > len(due))
        if differs.any():
            at = int(differs.argmax())
            packet, beat = divmod(self._checked[port] + at, packet_beats(port))
            raise MismatchError(
                f"the board differs from the emulator on {port.name}, at packet {packet}, beat "
                f"{beat}: {beats[at]} for {due[at] if at < len(due) else 'nothing'}"
            )
        self._due[port] = self._due[port][len(beats) :]
        self._checked[port] += len(beats)


class Sampling:
    """Runs the ADC for so many seconds, in whole records or frames, or until it is stopped."""

    def __init__(
        self,
        connection: Connection,
        period_s: float,
        signed: bool | None,
        item: int | None,
        seconds: float | None,
        adc_input: int,
    ) -> None:
        self._connection, self._stopped = connection, False
        core = connection.core
        require_adc(connection, "use --replay")
        shift, [port] = _averaged_bits(period_s), core.inputs
        if 1 / period_s > 1.001 * (
            fastest := 1e6 * core.target.clock_mhz / core.target.clocks_per_sample
        ):
            raise PulsegateError(
                f"the design's signal has {1 / period_s:g} samples a second, and its core is "
                f"built for {fastest:g}: raise target.sample_rate_hz"
            )
        item = item or item_beats(core, port)
        self.total = item * max(1, math.ceil(round(seconds / period_s) / item)) if seconds else None
        if signed is None:  # a bare ap_axiu states no sign
            signed = port.value_word.signed or (port.framed and port.payload is None)
        connection.command_port(port, PortRegister.PERIOD, item)
        mode = shift | (not signed) << AdcMode.UNSIGNED
        self._left = self._asked = start_adc(connection, mode, adc_input, self.total)

    @property
    def samples(self) -> int:
        return self._asked - self._left

    def step(self) -> dict[str, np.ndarray]:
        packets = self._connection.poll()
        self._left = self._connection.status.adc_left
        if not any(self._connection.status.levels.values()):
            time.sleep(IDLE_S)
        return packets

    def is_finished(self) -> bool:
        return (self._stopped or not self._left) and _is_quiet(self._connection)

    def stop(self) -> None:
        self._connection.command(Register.ADC_ON, 0)
        self._stopped = True


def require_adc(connection: Connection, remedy: str) -> None:
    board = connection.board
    if not board.samples_for(connection.core):
        lacks = "suits this core" if board.has_adc else "acquire can use"
        raise PulsegateError(f"the {board.name} has no ADC that {lacks}: {remedy}")


def start_adc(connection: Connection, mode: int, adc_input: int, samples: int | None) -> int:
    """Returns the samples that it is to take."""
    asked = min(samples or 2**ADC_LEFT_BITS, 2**ADC_LEFT_BITS - 1)
    connection.command(Register.ADC_MODE, mode | adc_input - 1 << AdcMode.SECOND_INPUT)
    connection.command(Register.ADC_LEFT_LOW, asked % 2**32)
    connection.command(Register.ADC_LEFT_HIGH, asked >> 32)
    connection.command(Register.ADC_ON, 1)
    return asked


def _averaged_bits(period_s: float) -> int:
    shift = round(math.log2(period_s * ADC_RATE_HZ))
    if not (0 <= shift <= MOST_AVERAGED_BITS and math.isclose(2**shift, period_s * ADC_RATE_HZ)):
        raise PulsegateError(
            f"the design is for a sample every {period_s * 1e9:g} ns, and the ADC gives one every "
            f"{1e9 / ADC_RATE_HZ:g} ns times a power of two: train it on a recording from this ADC"
        )
    return shift


def _is_quiet(connection: Connection) -> bool:
    """Whether all results are fetched, and the core has been still for longer than it can work."""
    status, core = connection.status, connection.core
    patience = min(core.startup_clocks + patience_clocks(core), 2**31)
    return status.quiet_clocks >= patience and not any(status.levels[p] for p in connection.kept)
