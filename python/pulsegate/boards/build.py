"""`hls --board`: a core on a board, as a bitstream or as a project for Vivado."""

import json
import logging
import shutil
import tempfile
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from pulsegate.errors import PulsegateError
from pulsegate.files.output import atomic_folder
from pulsegate.firmware.core import Core
from pulsegate.firmware.depths import size_fifos
from pulsegate.firmware.parts import check_fits, check_usage, part_resources
from pulsegate.tools import nextpnr, vivado, yosys

from .catalogue import DEFAULT_BAUD, PYNQ_Z2, SHELL, TOP, ULX3S, Board, board_named
from .overlay import SCRIPT, overlay_name, write_overlay

Report = dict[str, Any]

# What its PLL makes exactly from 25 MHz. The link sets the pace, so a faster clock gains nothing.
_ULX3S_CLOCKS_MHZ = (50, 37.5, 25)
_LEAST_BIT_CLOCKS = 8
_SERVER_FILES = ("server.py", "protocol.py")
_log = logging.getLogger(__name__)


def build_board(
    core: Core, board: str, out: str | Path, *, baud: int = DEFAULT_BAUD, vendor: bool = True
) -> Report:
    """Put a core on a board, with clocks, a link, buffers and a source of samples.

    Parameters
    ----------
    core : Core
        The core. The open flow's Verilog of it is used.
    board : str
        ``ulx3s`` gives a bitstream. ``redpitaya`` and ``pynq-z2`` give a Vivado project and a
        server, and a bitstream if Vivado is on PATH. ``pynq-z2`` gives an overlay with DMA too.
    out : str or path
        The folder for the project, the bitstream, the logs and ``report.json``.
    baud : int, optional
        The rate of the serial link.
    vendor : bool, optional
        If false, Vivado is not run.

    Returns
    -------
    dict
        The content of ``report.json``. ``passed`` is false if Vivado failed.

    Raises
    ------
    PulsegateError
        If the design does not fit the board, or the board cannot make its clock.
    """
    chosen = check_board(core, board, baud)
    from .gateware.top import write_project

    size_fifos(core)
    with atomic_folder(out, "hls", writes=["report.json", "*.bit", "*.bit.bin"]) as folder:
        (folder / "logs").mkdir()
        bitstream = folder / f"{core.top}.bit"
        if chosen == ULX3S:
            figures = _with_open_tools(core, baud, bitstream)
        else:
            write_project(core, chosen, folder / "project", core.target.clock_mhz, baud)
            figures = _sized(core, chosen, folder)
            write_server(folder / "server.pyz")
            kept = {f"{TOP}.bit": bitstream, f"{TOP}.bit.bin": bitstream.with_suffix(".bit.bin")}
            builds = {folder / "project" / f"{TOP}.tcl": kept}
            if chosen == PYNQ_Z2:
                write_overlay(core, chosen, overlay := folder / "overlay")
                names = [f"{overlay_name(core)}.{suffix}" for suffix in ("bit", "hwh")]
                builds[overlay / SCRIPT] = {name: overlay / name for name in names}
            for script, kept in builds.items() if vendor and vivado.has_vivado() else ():
                figures |= _with_vivado(script, kept, Path(out))
        report = {
            "board": chosen.name,
            "part": chosen.part,
            "design_id": f"{core.design_id:#010x}",
            "baud": baud,
            "sources": "ADC and replay" if chosen.samples_for(core) else "replay",
            "bitstream": bitstream.name if bitstream.exists() else None,
            **figures,
            "passed": "vivado_failure" not in figures,
        }
        (folder / "report.json").write_text(json.dumps(report, indent=2) + "\n")
    return report


def write_server(path: Path) -> None:
    """One file that Python runs, and that needs no package."""
    package = "pulsegate_server"
    texts = {f"{package}/{n}": Path(__file__).with_name(n).read_text() for n in _SERVER_FILES}
    texts[f"{package}/__init__.py"] = ""
    texts["__main__.py"] = f"from {package}.server import main\n\nmain()\n"
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in texts.items():
            archive.writestr(zipfile.ZipInfo(name), text)  # undated


def check_board(core: Core, board: str, baud: int = DEFAULT_BAUD) -> Board:
    """Refuse what can be refused before any synthesis."""
    chosen = board_named(board)
    clock_mhz = _ulx3s_clocks(core)[-1] if chosen == ULX3S else core.target.clock_mhz
    if not 9600 <= baud <= (most := int(1e6 * clock_mhz / _LEAST_BIT_CLOCKS)):
        raise PulsegateError(f"--baud must be from 9600 to {most} for this clock, not {baud}")
    check_fits(_on(chosen, core))
    return chosen


def _on(board: Board, core: Core) -> Core:
    return replace(core, target=core.target.model_copy(update={"part": board.part}))


def _ulx3s_clocks(core: Core) -> list[float]:
    """Fastest first. It has no ADC to keep up with, so any clock gives the same results."""
    *fast, slowest = _ULX3S_CLOCKS_MHZ
    return [*(mhz for mhz in fast if mhz <= core.target.clock_mhz), slowest]


def _with_open_tools(core: Core, baud: int, bitstream: Path) -> Report:
    from .gateware.top import write_project

    project, clocks = bitstream.with_name("project"), _ulx3s_clocks(core)
    while True:
        write_project(core, ULX3S, project, clocks[0], baud)
        pins = (project / f"{TOP}.lpf").read_text()
        options = ["--package", "CABGA381", "--textcfg", "routed.config"]
        routed = nextpnr.route(core, TOP, project, pins, 6, options, absorb=False)
        if routed.fmax_mhz > clocks[0]:
            break
        _log.info("%g MHz was missed: the board reaches %g", clocks[0], routed.fmax_mhz)
        if not (clocks := [mhz for mhz in clocks[1:] if mhz < routed.fmax_mhz]):
            raise PulsegateError(
                f"{core.top} reaches only {routed.fmax_mhz:g} MHz on the ulx3s: raise "
                f"target.clock_mhz, which pipelines it more deeply (log: {routed.log})"
            )
        shutil.rmtree(project)
    shutil.copyfile(nextpnr.pack(routed.log.with_name("routed.config")), bitstream)
    shutil.copy(routed.log, bitstream.with_name("logs"))
    return {
        "clock_mhz": clocks[0],
        "fmax_mhz": routed.fmax_mhz,
        "critical_path": routed.critical_path,
        "resources": routed.resources,
        "measured_by": routed.method,
    }


def _sized(core: Core, board: Board, folder: Path) -> Report:
    """Yosys's figures for the project: the core's as `hls` has them, and the shell's on its own."""
    placed = _on(board, core)
    script = [
        "read_verilog -lib +/xilinx/cells_sim.v +/xilinx/cells_xtra.v",
        f"read_verilog -lib {core.top}.v",
        f"hierarchy -check -top {TOP}",
        f"synth_xilinx -family xc7 -flatten -noiopad -noclkbuf -top {SHELL}",
        yosys.WRITE_CELLS,
        *yosys.time_logic(SHELL),
    ]
    sized = yosys.run_on_folder(f"the {board.name}'s own logic", folder / "project", script)
    shutil.copy(sized / "yosys.log", folder / "logs")
    cells = yosys.read_cells(sized)
    added = yosys.count_resources({cell: n for cell, n in cells.items() if cell != core.top})
    area = yosys.measure_area(placed)
    resources = {kind: area.resources[kind] + count for kind, count in added.items()}
    check_usage(placed, resources, part_resources(board.part))
    added_delay_ns = yosys.latest_arrival_ns(sized / "timing.txt")
    return {
        "clock_mhz": core.target.clock_mhz,
        "logic_delay_ns": max(area.logic_delay_ns or 0, added_delay_ns),
        "added_logic_delay_ns": added_delay_ns,
        "resources": resources,
        "added_resources": added,
        "measured_by": area.method,
    }


def _with_vivado(script: Path, kept: dict[str, Path], out: Path) -> Report:
    """`kept` has the name of each of the script's products, with the place to copy it to."""
    log, logs = (
        Path("logs", f"vivado{'_overlay' * (script.name == SCRIPT)}.log"),
        script.parents[1] / "logs",
    )
    _log.info("Running Vivado on %s", script.name)
    # On a copy, since Vivado refuses many paths and leaves much behind.
    with tempfile.TemporaryDirectory(prefix="pulsegate-") as scratch:
        work = shutil.copytree(script.parent, Path(scratch, "project"))
        failure = vivado.run_vivado(work / script.name, [work / n for n in kept], work / log.name)
        for path in [work / log.name, *work.glob("*.rpt")]:
            shutil.copy(path, logs)
        if failure is None:
            for name, place in kept.items():
                shutil.copy(work / name, place)
            return {}
    _log.error("Vivado made no bitstream of %s: %s (log: %s)", script.name, failure, out / log)
    return {"vivado_failure": failure}
