"""A board's Verilog on Verilator, from its serial pins to its ADC's, behind a loopback socket."""

import socket
import subprocess
import tempfile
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

_MAIN = Path(__file__).with_suffix(".cpp")
_FASTEST_BIT_CLOCKS = 5  # at which LiteX's receiver still finds each bit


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
    ) -> None:
        chosen, codes = board_named(board), np.asarray(adc, np.int64)
        highest = 2 ** (ADC_BITS - 1) - 1
        if np.any((codes > highest) | (codes < ~highest)):
            raise PulsegateError(f"the ADC gives codes from {~highest} to {highest}")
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
        with ExitStack() as stack, socket.create_server(("127.0.0.1", 0)) as listener:
            stack.enter_context(self._scratch)
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.port = f"socket://127.0.0.1:{listener.getsockname()[1]}"
            process = subprocess.Popen(
                [self._program, str(listener.fileno()), *self._arguments],
                cwd=self.folder,
                stdin=subprocess.PIPE,
                pass_fds=[listener.fileno()],
                start_new_session=True,  # Ctrl-C does not switch a board off
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()
