"""`hls`: turn a core into a folder that a firmware engineer can use as it is."""

import json
import logging
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pulsegate.errors import PulsegateError
from pulsegate.files.output import atomic_folder, work_folder
from pulsegate.firmware.core import Core
from pulsegate.firmware.depths import size_fifos
from pulsegate.firmware.host.files import datasheet, write_host_files
from pulsegate.firmware.parts import check_fits, check_usage, part_resources
from pulsegate.lowering import write_verilog
from pulsegate.parallel import available_cores
from pulsegate.tools import vitis as vendor
from pulsegate.tools.nextpnr import measure_timing
from pulsegate.tools.yosys import measure_area

from .expectation import MismatchError
from .hls_project import write_hls_project
from .pace import measure_pace
from .packaging import write_packaging
from .stimulus import Stimulus, random_stimulus

Report = dict[str, Any]

_WRITES = ("report.json", "datasheet.md", "package_ip.tcl")
_LONG_ITEM_SAMPLES = 100_000
_CLOCKS_METHOD = "RTL simulation on Verilator"
_log = logging.getLogger(__name__)


def build_ip(
    core: Core,
    out: Path,
    *,
    stimulus: Stimulus | None = None,
    timing: bool = False,
    flow: str | None = None,
) -> Report:
    """Write the HLS project, build it, and return what `report.json` holds.

    `flow` is "open", "vendor" or a vendor tool's name; by default a vendor tool if there is one.
    `stimulus`, two or more records or frames, feeds the test bench and the count of clocks.
    """
    flow = _choose_flow(flow)
    if timing and flow != "open":
        raise PulsegateError(f"--timing runs nextpnr, not {flow}: add --flow open")
    check_fits(core)
    size_fifos(core)
    check_fits(core)  # again, now with its FIFOs
    stimulus = stimulus or random_stimulus(core, 2 if core.item_samples > _LONG_ITEM_SAMPLES else 4)
    with atomic_folder(out, "hls", writes=_WRITES) as folder:
        write_hls_project(core, stimulus, folder / "project")
        write_host_files(core, folder / "host")
        (folder / "logs").mkdir()
        if flow == "open":
            figures = _open_flow(core, stimulus, folder, timing)
        else:
            figures = _vendor_flow(flow, core, stimulus, folder, work_folder(out, "hls"))
        report = {
            "flow": flow,
            "top": core.top,
            "part": core.target.part,
            "clock_mhz": core.target.clock_mhz,
            "design_id": f"{core.design_id:#010x}",
            "verilog": sorted(str(p.relative_to(folder)) for p in folder.glob("verilog/*.v")),
            **figures,
        }
        (folder / "report.json").write_text(json.dumps(report, indent=2) + "\n")
        (folder / "datasheet.md").write_text(datasheet(core, report), encoding="utf-8")
    return report


def _choose_flow(flow: str | None) -> str:
    if flow is None:
        return vendor.find_vendor_tool() or "open"
    if flow == "open":
        return flow
    if flow not in ("vendor", *vendor.TOOLS):
        raise PulsegateError(f"the flow is open, vendor or {', '.join(vendor.TOOLS)}; not {flow}")
    tools = [tool for tool in vendor.TOOLS if flow in ("vendor", tool)]
    if found := next(filter(shutil.which, tools), None):
        return found
    raise PulsegateError(f"no {' or '.join(tools)} on PATH: source AMD's settings64.sh")


def _open_flow(core: Core, stimulus: Stimulus, folder: Path, timing: bool) -> Report:
    (folder / "verilog").mkdir()
    write_verilog(core, folder / "verilog")
    write_packaging(core, folder)
    # Each tool is a process or frees the interpreter, so they run side by side.
    with ThreadPoolExecutor(available_cores()) as pool:
        sizing = pool.submit(measure_area, core)
        counting = pool.submit(_clocks, core, stimulus, None)
        routing = pool.submit(measure_timing, core) if timing else None
        area = sizing.result()
    check_usage(core, area.resources, part_resources(core.target.part))
    shutil.copy(area.log, folder / "logs")
    figures = {"resources": area.resources, **counting.result()}
    methods = {"resources": area.method, "clocks": _CLOCKS_METHOD}
    if routing:
        routed = routing.result()
        shutil.copy(routed.log, folder / "logs")
        figures |= {"fmax_mhz": routed.fmax_mhz, "critical_path": routed.critical_path}
        methods["fmax_mhz"] = routed.method
    return figures | {"cells": area.cells, "measured_by": methods}


def _vendor_flow(tool: str, core: Core, stimulus: Stimulus, folder: Path, work: Path) -> Report:
    # The tool runs on a copy that outlives a failure, so that its log can be read.
    if any(character.isspace() for character in str(work)):  # which the tools refuse
        work = Path(tempfile.mkdtemp(prefix="pulsegate-"))
    shutil.rmtree(work)
    result = vendor.run_vendor_tool(tool, core, shutil.copytree(folder / "project", work))
    estimates = result.report
    check_usage(core, estimates.resources, estimates.available)
    for source, name in (("syn/verilog", "verilog"), ("syn/report", "logs"), ("impl/ip", "ip")):
        shutil.copytree(result.solution / source, folder / name, dirs_exist_ok=True)
    shutil.copy(result.log, folder / "logs" / f"{tool}.log")

    method = f"{tool} {estimates.version}, estimate after C synthesis"
    methods = {"resources": method, "clocks": _CLOCKS_METHOD, "fmax_mhz": method}
    try:
        clocks = _clocks(core, stimulus, folder / "verilog")
    except MismatchError as error:
        raise PulsegateError(f"{tool}'s RTL is wrong: {error} (log: {result.log})") from error
    except PulsegateError as error:  # our simulator's failure need not cost the user the IP
        _log.warning("%s's RTL was not simulated: %s", tool, error)
        clocks = {"clocks_per_sample": None, "latency_clocks": None}
        methods["clocks"] = "nothing: Verilator could not run this RTL"
    shutil.rmtree(work)
    return {
        "resources": estimates.resources,
        **clocks,
        "fmax_mhz": round(1000 / estimates.estimated_ns, 1),
        "vendor_estimates": asdict(estimates),
        "measured_by": methods,
    }


def _clocks(core: Core, stimulus: Stimulus, rtl: Path | None) -> Report:
    pace = measure_pace(core, stimulus, rtl)
    return {"clocks_per_sample": pace.clocks_per_sample, "latency_clocks": pace.latency_clocks}
