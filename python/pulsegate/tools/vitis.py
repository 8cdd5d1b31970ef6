"""Run Vitis HLS or Vivado HLS on a project, and judge what it reports."""

import os
import shutil
from dataclasses import dataclass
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


@dataclass(frozen=True)
class VendorResult:
    report: VendorReport
    solution: Path  # holds syn/verilog, syn/report and impl/ip
    log: Path


def find_vendor_tool() -> str | None:
    return next((tool for tool in TOOLS if shutil.which(tool)), None)


def run_vendor_tool(tool: str, core: Core, project: Path) -> VendorResult:
    """C simulation, synthesis and IP export. Raises on an error, a missed II or missed timing."""
    log = project / "run.log"  # the tools keep logs under their own names
    program = os.path.abspath(shutil.which(tool) or tool)  # noqa: PTH100, it may be a link
    try:
        status = run_logged([program, *TOOLS[tool]], log)
        text = log.read_text(errors="replace")
        # The tools have been known to report an error and exit with 0.
        if status or any(line.startswith("ERROR:") for line in text.splitlines()):
            raise PulsegateError(first_error(text))
        reports = sorted(project.glob("**/syn/report"))
        if not reports:
            raise PulsegateError("it wrote no synthesis report")
        solution = reports[0].parents[1]
        report = read_report(reports[0], core.top)
        _check_estimates(report, slow_pipelines_in_log(text))
        _check_products(core, solution)
    except (PulsegateError, OSError) as error:
        raise PulsegateError(f"{tool} failed: {error} (log: {log})") from error
    return VendorResult(report, solution, log)


def _check_estimates(report: VendorReport, logged_pipelines: dict[str, int]) -> None:
    if slow := report.slow_pipelines or logged_pipelines:
        places = ", ".join(f"{name} has II={ii}" for name, ii in slow.items())
        raise PulsegateError(f"it missed II=1, so the core cannot keep its pace: {places}")
    if report.slack_ns < 0:
        raise PulsegateError(
            f"it missed timing: an estimated {report.estimated_ns:g} ns, with "
            f"{report.uncertainty_ns:g} ns of uncertainty, against a {report.target_ns:g} ns "
            "clock; lower target.clock_mhz or choose a faster part"
        )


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
