"""The boards that a core can be built for."""

from dataclasses import dataclass
from importlib import util

from pulsegate.errors import PulsegateError
from pulsegate.firmware.core import Core

ADC_BITS = 14
ADC_RATE_HZ = 125e6
DEFAULT_BAUD = 3_000_000
TOP, SHELL = "pulsegate_board", "pulsegate_shell"  # its Verilog modules


@dataclass(frozen=True)
class Board:
    name: str
    part: str
    buffer_words: int  # of 32 bits, in each port's replay RAM or result buffer
    has_adc: bool = False

    def samples_for(self, core: Core) -> bool:
        """Whether its ADC can feed this core, which then has one input, of one code a beat."""
        widths = [port.word.bits for port in core.inputs]
        return self.has_adc and len(widths) == 1 and ADC_BITS <= widths[0] <= 16


# A bitstream tells the host its place in this list, so a new board goes last.
BOARDS = ULX3S, RED_PITAYA, PYNQ_Z2 = (
    Board("ulx3s", "LFE5U-85F-6BG381C", 2048),
    Board("redpitaya", "xc7z010clg400-1", 512, has_adc=True),
    Board("pynq-z2", "xc7z020clg400-1", 2048),
)


def board_named(name: str) -> Board:
    if found := next((board for board in BOARDS if board.name == name), None):
        require("litex", "litex_boards")
        return found
    raise PulsegateError(f"no board {name}: choose from {', '.join(b.name for b in BOARDS)}")


def require(*modules: str) -> None:
    if not all(map(util.find_spec, modules)):
        raise PulsegateError("boards need an extra: pip install 'pulsegate[boards]'")
