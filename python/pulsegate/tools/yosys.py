"""Size a core with Yosys, for its part's family. Results are cached by the Verilog's content."""

import json
import logging
import re
import shutil
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from pulsegate.cache import cached
from pulsegate.errors import PulsegateError
from pulsegate.firmware.core import Core
from pulsegate.firmware.parts import part_family, part_resources
from pulsegate.lowering import write_verilog

from .processes import run_tool
from .synth_xilinx import NO_PINS, mapping_script
from .toolchain import package_folder

WRITE_CELLS = "tee -q -o cells.json stat -json"
_RUN_SCRIPT = "from pyosys import libyosys as y; y.run_pass('script run.ys', y.Design())"

# What each cell takes. LUT RAM and shift registers are made of LUTs, and are counted as LUTs.
_COSTS: dict[str, tuple[str, float]] = {
    **dict.fromkeys(("INV", "LUT1", "LUT2", "LUT3", "LUT4", "LUT5", "LUT6"), ("lut", 1)),
    **dict.fromkeys(("SRL16E", "SRLC32E", "RAM32X1S", "RAM64X1S"), ("lut", 1)),
    **dict.fromkeys(("RAM32X1D", "RAM64X1D", "RAM128X1S"), ("lut", 2)),
    **dict.fromkeys(("RAM32M", "RAM64M", "RAM128X1D", "RAM256X1S"), ("lut", 4)),
    **dict.fromkeys(("RAM32M16", "RAM64M8", "RAM32X16DR8", "RAM64X8SW"), ("lut", 8)),
    **dict.fromkeys(("RAM256X1D", "RAM512X1S"), ("lut", 8)),
    **dict.fromkeys(("FDRE", "FDSE", "FDCE", "FDPE"), ("ff", 1)),
    **dict.fromkeys(("DSP48E1", "DSP48E2"), ("dsp", 1)),
    **dict.fromkeys(("RAMB36E1", "RAMB36E2"), ("bram36", 1)),
    **dict.fromkeys(("RAMB18E1", "RAMB18E2"), ("bram36", 0.5)),
    "URAM288": ("uram", 1),
}
# Every slice has these beside its LUTs.
_FREE = ("CARRY4", "CARRY8", "MUXF7", "MUXF8", "MUXF9", "$scopeinfo")
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Area:
    resources: dict[str, float]
    cells: dict[str, int]
    method: str
    log: Path
    logic_delay_ns: float | None  # of the slowest path through 7-series cells, with no routing


def measure_area(core: Core) -> Area:
    part = core.target.part
    synthesis = f"synth_xilinx -family {part_family(part)}"
    synthesis += " -uram" * ("uram" in part_resources(part))
    script = [*mapping_script(core, synthesis), WRITE_CELLS]
    timed = part_family(part) == "xc7"  # Yosys has no other family's delays
    folder = run_yosys(core, script + time_logic(core.top) * timed)
    cells = read_cells(folder)
    method = f"Yosys {metadata.version('pyosys')}, {synthesis}"
    delay = latest_arrival_ns(folder / "timing.txt") if timed else None
    return Area(count_resources(cells), cells, method, folder / "yosys.log", delay)


def read_cells(folder: Path) -> dict[str, int]:
    """What WRITE_CELLS counted."""
    return dict(json.loads((folder / "cells.json").read_text())["design"]["num_cells_by_type"])


def time_logic(top: str) -> list[str]:
    """Mapping drops the cells' delays, so the netlist is read again beside fresh models."""
    return [
        f"select {top}",
        "write_rtlil -selected netlist.il",
        "design -reset",
        "read_verilog -lib -specify +/xilinx/cells_sim.v",
        "read_rtlil netlist.il",
        "tee -q -o timing.txt sta",
        "!rm netlist.il",
    ]


def latest_arrival_ns(report: Path) -> float:
    [picoseconds] = re.findall(r"Latest arrival time in .* is (\d+)", report.read_text())
    return round(int(picoseconds) / 1000, 2)


def count_resources(cells: Mapping[str, int]) -> dict[str, float]:
    resources: dict[str, float] = dict.fromkeys(("lut", "ff", "dsp", "bram36"), 0)
    for cell, number in cells.items():
        if cell in _COSTS:
            kind, each = _COSTS[cell]
            resources[kind] = resources.get(kind, 0) + each * number
        elif cell not in _FREE:
            raise PulsegateError(f"Yosys made {number} {cell} cells, whose area is not known")
    return resources


def write_netlist(core: Core, folder: Path) -> list[Path]:
    """The core as 7-series LUTs, flip-flops, carry chains and DSPs, with Yosys's models of them.

    Yosys has no simulation model of block RAM, so memories stay as it inferred them.
    """
    synthesis = f"synth_xilinx -family xc7 -flatten {NO_PINS} -top {core.top}"
    script = [
        f"{synthesis} -run :map_memory",
        f"{synthesis} -run fine:check",
        "opt_clean -purge",
        "splitnets",  # Verilator takes a vector whose bits feed each other for a loop
        "write_verilog -noattr netlist.v",
    ]
    models = package_folder("pyosys") / "share" / "xilinx" / "cells_sim.v"
    return [Path(shutil.copy(f, folder)) for f in (run_yosys(core, script) / "netlist.v", models)]


def run_yosys(core: Core, commands: Sequence[str]) -> Path:
    """Read the core's Verilog and run these commands. Returns the folder that they ran in."""
    with tempfile.TemporaryDirectory(prefix="pulsegate-") as scratch:
        write_verilog(core, Path(scratch))
        return run_on_folder(core.top, Path(scratch), commands)


def run_on_folder(name: str, source: Path, commands: Sequence[str]) -> Path:
    """As `run_yosys`, for the Verilog and memory files in a folder."""
    files = sorted(path for path in source.iterdir() if path.suffix in (".v", ".mem"))
    sources = " ".join(path.name for path in files if path.suffix == ".v")
    script = [f"read_verilog -defer {sources}", *commands]

    def synthesise(folder: Path) -> None:
        _log.info("Synthesising %s with Yosys", name)
        for path in files:
            shutil.copy(path, folder)
        run_script(script, folder)

    return cached("yosys", [metadata.version("pyosys"), *script, *files], synthesise)


def run_script(commands: Sequence[str], folder: Path) -> None:
    """Run Yosys in a process of its own, since it ends the process on an error."""
    (folder / "run.ys").write_text("\n".join([*commands, ""]))
    command = [sys.executable, "-c", _RUN_SCRIPT]
    run_tool("Yosys", command, folder / "yosys.log", {"TMPDIR": "."})  # ABC minds spaces
