"""Choose the RTL that a simulation runs: our Verilog, its netlist or a folder from `hls`."""

import shutil
from pathlib import Path
from typing import Literal

from pulsegate.errors import PulsegateError
from pulsegate.firmware.core import Core

Rtl = Path | Literal["netlist"] | None

MEMORY_SUFFIXES = (".mem", ".dat")


def stage_rtl(core: Core, rtl: Rtl, folder: Path) -> list[Path]:
    """Fill the folder that the simulation will run in, and return its Verilog files."""
    if rtl is None:
        from pulsegate.lowering import write_verilog

        return write_verilog(core, folder)
    if rtl == "netlist":
        from pulsegate.tools.yosys import write_netlist

        return write_netlist(core, folder)
    source = verilog_folder(core, rtl)
    if source is None:
        raise PulsegateError(f"{rtl} holds no {core.top}.v: is it this design's output of `hls`?")
    wanted = [path for path in source.iterdir() if path.suffix in (".v", ".vh", *MEMORY_SUFFIXES)]
    copies = [Path(shutil.copy(path, folder)) for path in sorted(wanted)]
    return [path for path in copies if path.suffix not in MEMORY_SUFFIXES]


def verilog_folder(core: Core, folder: Path) -> Path | None:
    """Where the core's top module lies: in the folder, or in the `verilog` that `hls` put there."""
    return next((p for p in (folder, folder / "verilog") if (p / f"{core.top}.v").exists()), None)
