"""Run Vitis HLS or Vivado HLS on a project, and read what it reports."""

import os
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from pulsegate.errors import PulsegateError
from pulsegate.firmware.core import Core

from .processes import first_error, run_logged
from .vitis_reports import VendorReport, read_report, register_offsets, slow_pipelines_in_log

TOOLS = {  # newest first
    "vitis-run": ("--mode", "hls", "--tcl", "build_vitis.tcl"),
    "vitis_hls": ("-f", "build_vitis.tcl"),
    "vivado_hls": ("-f", "build_vivado.tcl"),
}
LEAST_VERSION = "2022.2"  # older ones may ignore a RESET pragma that names a member
_DATE_FAULT = "bad lexical cast"


@dataclass(frozen=True)
class VendorResult:
    report: VendorReport
    solution: Path  # holds syn/verilog, syn/report and impl/ip


def find_vendor_tool() -> str | None:
    return next((tool for tool in TOOLS if shutil.which(tool)), None)


def run_vendor_tool(tool: str, core: Core, log: Path) -> VendorResult:
    """C simulation, synthesis and IP export of the project in the log's folder.

    Raises if the tool fails or leaves no usable IP. Its estimates are for the caller to judge.
    """
    program = os.path.abspath(shutil.which(tool) or tool)  # noqa: PTH100, it may be a link
    status = run_logged([program, *TOOLS[tool]], log)
    text = log.read_text(errors="replace")
    # The tools have been known to report an error and exit with 0.
    if status or any(line.startswith("ERROR:") for line in text.splitlines()):
        if _DATE_FAULT in text:
            raise PulsegateError(
                f'the export stopped on "{_DATE_FAULT}": versions up to 2021.2 need the y2k22 '
                "patch of AMD's article 76960"
            )
        raise PulsegateError(first_error(text))
    reports = sorted(log.parent.glob("**/syn/report"))
    if not reports:
        raise PulsegateError("it wrote no synthesis report")
    solution = reports[0].parents[1]
    report = read_report(reports[0], core.top)
    _check_products(core, solution)
    slow = slow_pipelines_in_log(text) | report.slow_pipelines
    return VendorResult(replace(report, slow_pipelines=slow), solution)


def _check_products(core: Core, solution: Path) -> None:
    if not any((solution / "syn" / "verilog").glob("*.v")):
        raise PulsegateError("it wrote no Verilog")
    if not (solution / "impl" / "ip").is_dir():
        raise PulsegateError("it exported no IP")
    for header in (solution / "impl" / "ip").rglob("*_hw.h"):
        theirs = register_offsets(header.read_text(errors="replace"))
        for offset, register in core.register_map.items():
            if theirs.get(register.name.lower()) != offset:
                raise PulsegateError(
                    f"its {header.name} does not put register {register.name} at {offset:#x}, "
                    "where the driver expects it"
                )
