"""A board's Verilog on Verilator, from its link to its ADC's pins, behind a loopback socket."""

import socket
import struct
import subprocess
import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from pulsegate.errors import PulsegateError
from pulsegate.firmware.core import Core
from pulsegate.firmware.depths import size_fifos
from pulsegate.tools.verilator import build_program

from .catalogue import ADC_BITS, ADC_RATE_HZ, SHELL, ULX3S, board_named
from .protocol import ARM_BASE
from .server import POLL_S, Server

_MAIN = Path(__file__).with_suffix(".cpp")
_FASTEST_BIT_CLOCKS = 5  # at which LiteX's receiver still finds each bit
_ORDER = struct.Struct("<5I")  # as `serve_bus` in simulation.cpp reads it
_RUN, _READ, _WRITE = range(3)


class SimulatedBus:
    """The processors' AXI port. Time passes on the board only in these calls."""

    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdin and process.stdout
        self._orders, self._answers = process.stdin, process.stdout

    def read(self, address: int) -> int:
        return int.from_bytes(self.copy(address, 1), "little")

    def write(self, address: int, word: int, beats: int = 1, strobes: int = 0xF) -> None:
        self._order(_WRITE, address, 1, beats | strobes << 8, word)

    def copy(self, address: int, words: int, beats: int = 1) -> bytes:
        """By default a transaction for each word, which is the slowest that a processor is."""
        return self._order(_READ, address, words // beats, beats, 0, 4 * words)

    def run(self, clocks: int) -> None:
        self._order(_RUN, 0, clocks, 0, 0)

    def _order(
        self, kind: int, address: int, count: int, shape: int, word: int, size: int = 0
    ) -> bytes:
        self._orders.write(_ORDER.pack(kind, ARM_BASE + 4 * address, count, shape, word))
        self._orders.flush()
        if len(answer := self._answers.read(size + 1)) <= size:
            raise BrokenPipeError("the simulated board has stopped")
        return answer[:-1]


class SimulatedBoard:
    """Everything in a board's bitstream but its PLL, for `Acquisition`. Use it in a ``with`` block.

    Parameters
    ----------
    core : Core
        The core on the board.
    board : str, optional
        ``ulx3s``, ``redpitaya`` or ``pynq-z2``.
    adc : array, optional
        Codes from -8192 to 8191 at 125 MS/s, played round and round into the Red Pitaya's ADC:
        one column for both inputs, or one for each.
    bit_clocks : int, optional
        The clocks that a bit takes on the serial pins. By default far fewer than on a real board.
    server : bool, optional
        Reach a Zynq through its server and the processors' bus, and not through its serial pins.
    pause_s : float, optional
        The simulated time for which the server is away between two looks at the bus.

    Attributes
    ----------
    port : str
        Its address on 127.0.0.1, as a pySerial URL.
    folder : Path
        Where its Verilog and memory files lie.
    """

    def __init__(
        self,
        core: Core,
        board: str = ULX3S.name,
        *,
        adc: ArrayLike = (),
        bit_clocks: int = _FASTEST_BIT_CLOCKS,
        server: bool = False,
        pause_s: float = POLL_S,
    ) -> None:
        chosen, codes = board_named(board), np.asarray(adc, np.int64)
        highest = 2 ** (ADC_BITS - 1) - 1
        if np.any((codes > highest) | (codes < ~highest)):
            raise PulsegateError(f"the ADC gives codes from {~highest} to {highest}")
        if server and not chosen.has_arm:
            raise PulsegateError(f"the {chosen.name} has no processor for a server")
        self._pause_clocks = round(1e6 * core.target.clock_mhz * pause_s) if server else None
        from .gateware.top import write_shell

        size_fifos(core)
        self._scratch = tempfile.TemporaryDirectory(prefix="pulsegate-")
        self.folder = Path(self._scratch.name)
        program = build_program(SHELL, write_shell(core, chosen, self.folder), _MAIN)
        columns = codes[:, None] if codes.ndim == 1 else codes
        pins = np.broadcast_to(highest - columns, (len(codes), 2))  # inverted offset binary
        (self.folder / "adc.bin").write_bytes(pins.astype(np.uint16).tobytes())
        adc_ratio = ADC_RATE_HZ / (1e6 * core.target.clock_mhz)
        self._program, self._arguments = program, [str(bit_clocks), str(adc_ratio), "adc.bin"]

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(self._scratch)
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.port = f"socket://127.0.0.1:{listener.getsockname()[1]}"
            serial = [listener.fileno()] if self._pause_clocks is None else []
            process = subprocess.Popen(
                [self._program, *self._arguments, *map(str, serial)],
                cwd=self.folder,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                pass_fds=serial,
                start_new_session=True,  # Ctrl-C does not switch a board off
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            if self._pause_clocks is not None:
                self.bus, ended = SimulatedBus(process), threading.Event()
                given = (Server(self.bus, listener), self._pause_clocks, ended)
                (thread := threading.Thread(target=self._serve, args=given)).start()
                stack.callback(thread.join)
                stack.callback(ended.set)
            self._stack = stack.pop_all()
        return self

    def _serve(self, server: Server, pause_clocks: int, ended: threading.Event) -> None:
        try:
            while not ended.is_set():
                server.step(POLL_S if server.session else 0.05)
                if server.session:
                    self.bus.run(pause_clocks)
        finally:
            server.hang_up()

    def __exit__(self, *_: object) -> None:
        self._stack.close()
