"""The boards that a core can be built for."""

from dataclasses import dataclass
from importlib import util
from pathlib import Path

from pulsegate.errors import PulsegateError
from pulsegate.firmware.core import Core
from pulsegate.firmware.parts import part_resources

from .protocol import WINDOW_BITS

ADC_BITS = 14
ADC_RATE_HZ = 125e6
DEFAULT_BAUD = 3_000_000
TOP, SHELL = "pulsegate_board", "pulsegate_shell"  # its Verilog modules
TEMPLATES = Path(__file__).with_name("templates")

_BLOCK_WORDS = 1024
_OWN_BLOCKS = 3  # for the serial link and the replay
_BLOCKS_PER_FULL_ONE = 1.5  # a core's memories do not fill their blocks


@dataclass(frozen=True)
class Board:
    name: str
    part: str
    buffer_words: int  # of 32 bits, in each port's replay RAM; the least in its result buffer
    has_adc: bool = False

    @property
    def has_arm(self) -> bool:
        return self.part.startswith("xc7z")

    def result_words(self, core: Core) -> list[int]:
        """The size of each output's buffer. The first is the largest: it holds raw records too.

        A Zynq's must last while its Linux is busy, so they share up to 16 block RAMs.
        """
        bits = sum(k.memory_bits for k in core.kernels)
        bits += sum(stream.depth * stream.word.bits for stream in core.fifos)
        spare = part_resources(self.part)["bram36"] - _OWN_BLOCKS if self.has_arm else 0
        spare -= _BLOCKS_PER_FULL_ONE * bits / (36 * _BLOCK_WORDS)
        words, others = int(min(spare * _BLOCK_WORDS, 1 << WINDOW_BITS)), len(core.outputs) - 1
        shares = [words // 2, *[words // (2 * others)] * others] if others else [words]
        return [1 << max(share, self.buffer_words).bit_length() - 1 for share in shares]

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
