"""A core as a PYNQ overlay: a block design with a DMA at each port, and its Python."""

import math
from dataclasses import dataclass
from pathlib import Path

from pulsegate.errors import PulsegateError
from pulsegate.firmware.core import Core, Stream
from pulsegate.firmware.host.files import python_driver
from pulsegate.firmware.host.quoting import tcl_word
from pulsegate.firmware.ports import address_bits, data_bytes
from pulsegate.firmware.rendering import render
from pulsegate.flows.stimulus import item_beats
from pulsegate.lowering import write_verilog

from .catalogue import TEMPLATES, Board
from .connection import packet_beats
from .protocol import input_bytes

SCRIPT = "overlay.tcl"

_GATHER_S = 0.01  # after which a transfer ends with the packets that it has
_TRANSFER_BEATS = 1 << 16
_PLL_MHZ = 1000  # from which PYNQ divides FCLK0
_MOST_PORTS = 15  # a SmartConnect has 16 masters


@dataclass(frozen=True)
class _Port:
    stream: Stream
    is_input: bool
    beats: int  # of an item or a packet

    @property
    def name(self) -> str:
        return self.stream.name

    @property
    def bits(self) -> int:
        """At the DMA, which takes only powers of two."""
        return 8 * input_bytes(self.stream)

    @property
    def core_bits(self) -> int:
        return 8 * data_bytes(self.stream)

    @property
    def dtype(self) -> str:
        return f"{'i' if self.stream.word.signed else 'u'}{self.bits // 8}"

    @property
    def packets(self) -> int:
        """The most in one transfer."""
        return max(1, _TRANSFER_BEATS // self.beats)


def overlay_name(core: Core) -> str:
    return f"{core.top}_overlay"


def write_overlay(core: Core, board: Board, folder: Path, gather_s: float = _GATHER_S) -> None:
    ports = [_Port(port, True, item_beats(core, port)) for port in core.inputs]
    ports += [_Port(port, False, packet_beats(port)) for port in core.outputs]
    if len(ports) > _MOST_PORTS:
        raise PulsegateError(f"an overlay has up to {_MOST_PORTS} ports, not {len(ports)}")
    top, clock_mhz = overlay_name(core), _PLL_MHZ / math.ceil(_PLL_MHZ / core.target.clock_mhz)
    values = {"core": core, "top": top, "ports": ports, "clock_mhz": round(clock_mhz, 6)}
    values |= {"base": 0x43C0_0000, "length_bits": 26, "part": board.part, "tcl": tcl_word}
    values |= {"address_bits": address_bits(core), "wait_clocks": round(gather_s * clock_mhz * 1e6)}

    def write(template: str, name: str, **more: object) -> None:
        text = render(TEMPLATES / f"{template}.j2", **values, **more)
        (folder / name).write_text(text, encoding="utf-8")

    write_verilog(core, folder / "verilog")
    write("overlay.v", f"verilog/{top}.v")
    write("overlay.tcl", SCRIPT, files=sorted(p.relative_to(folder) for p in folder.glob("*/*")))
    write("overlay.py", f"{top}.py")
    (folder / f"{core.top}_driver.py").write_text(python_driver(core), encoding="utf-8")
