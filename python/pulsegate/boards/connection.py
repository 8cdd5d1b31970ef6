"""A board at the other end of a link: its identity, its registers and its buffers."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pulsegate.errors import PulsegateError
from pulsegate.firmware.core import Core, Stream
from pulsegate.firmware.host.files import driver_class
from pulsegate.flows.stimulus import as_codes

from .catalogue import BOARDS
from .link import BODY_BYTES, Link, LinkError
from .protocol import OWN, VERSION, PortRegister, Register, output_words, port_register


@dataclass(frozen=True)
class Status:
    """What the board said at one moment."""

    levels: dict[Stream, int]  # the words in each input's RAM and each kept output's buffer
    quiet_clocks: int
    adc_left: int
    adc_lost: int
    counters: dict[str, int]  # `_sent` and `_dropped` of the kept outputs with a packet FIFO


class Connection:
    """Refuses any board but one with this core, and then resets it. Is the driver's `mmio`."""

    def __init__(self, core: Core, link: Link, kept: Sequence[Stream]) -> None:
        self.core, self.link, self.kept = core, link, kept
        self.settings: list[tuple[int, int]] = []  # the offset and value of each write to the core
        self._inputs = core.inputs
        names = {f"{port.name}_{counter}" for port in kept for counter in ("sent", "dropped")}
        self._counters = {r.name: at // 4 for at, r in core.register_map.items() if r.name in names}
        self._addresses = {
            (port, register): _own(port_register(core, port, register))
            for port in self._inputs + core.outputs
            for register in PortRegister
        }

        if link.read(_own(Register.VERSION)) != VERSION:
            raise PulsegateError(
                "the board's bitstream is from another version of pulsegate: build it again"
            )
        self.board = BOARDS[link.read(_own(Register.BOARD))]
        driver = driver_class(core)
        if (found := self.read(driver.REGISTERS["design_id"].offset)) != core.design_id:
            raise PulsegateError(
                f"the board holds design {found:#010x}, and this one is {core.design_id:#010x}: "
                f"load the bitstream that `pulsegate hls --board {self.board.name}` makes of it"
            )
        self._reply_words = link.read(_own(Register.REPLY_WORDS)) or BODY_BYTES // 4
        self.reset()
        self.driver = driver(self)

    def reset(self) -> None:
        self._session = 1 + secrets.randbits(31)
        self._words = {port: np.empty(0, np.uint32) for port in self.kept}
        self.status = Status(dict.fromkeys([*self._inputs, *self.kept], 0), 0, 0, 0, {})
        self.command(Register.RESET, 1)
        self.command(Register.SESSION, self._session)
        for port in self.kept:
            self.command_port(port, PortRegister.OPEN, 1)

    def buffer_words(self, output: Stream) -> int:
        return self.link.read(self._addresses[output, PortRegister.PERIOD])

    def read(self, offset: int) -> int:
        return self.link.read(offset // 4)

    def write(self, offset: int, value: int) -> None:
        self.settings.append((offset, value))
        self.link.write(offset // 4, value)

    def command(self, register: Register, value: int) -> None:
        self.link.write(_own(register), value)

    def command_port(self, port: Stream, register: PortRegister, words: np.ndarray | int) -> None:
        self.link.write(self._addresses[port, register], words)

    def poll(self) -> dict[str, np.ndarray]:
        """As `fetch`, but the beats of the packets that are now whole."""
        return {port.name: self._whole_packets(port, words) for port, words in self.fetch().items()}

    def fetch(self) -> dict[Stream, np.ndarray]:
        """The words that were waiting at each kept output the last time. Renews `status`."""
        levels = self.status.levels
        singles = [  # in the order that data pass them, so that none is missed between two reads
            *map(_own, (Register.ADC_LEFT_LOW, Register.ADC_LEFT_HIGH, Register.ADC_LOST)),
            *map(_own, (Register.QUIET, Register.SESSION)),
            *(self._addresses[port, PortRegister.LEVEL] for port in levels),
            *self._counters.values(),
        ]
        room, wanted = self._reply_words - len(singles), []
        scale = room / max(room, sum(levels[port] for port in self.kept))
        for port in self.kept:
            wanted.append((self._addresses[port, PortRegister.DATA], int(scale * levels[port])))
        replies = self.link.read_several([*wanted, *((address, 1) for address in singles)])
        low, high, lost, quiet, session, *rest = (int(r[0]) for r in replies[len(wanted) :])
        if session != self._session:
            raise LinkError("the board was reset, by a loss of power or by another program")
        self.status = Status(
            dict(zip(levels, rest, strict=False)),
            quiet,
            high << 32 | low,
            lost,
            dict(zip(self._counters, rest[len(levels) :], strict=True)),
        )
        return dict(zip(self.kept, replies, strict=False))

    def _whole_packets(self, port: Stream, fetched: np.ndarray) -> np.ndarray:
        words = np.concatenate([self._words[port], fetched])
        whole = len(words) - len(words) % (packet_beats(port) * output_words(port))
        self._words[port] = words[whole:]
        return as_codes(port, words[:whole].view(f"u{4 * output_words(port)}"))


def packet_beats(port: Stream) -> int:
    return port.packet_beats or port.item_beats or 1


def _own(register: int) -> int:
    return OWN + register
