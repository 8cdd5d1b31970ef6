"""`hls`: turn a core into a folder that a firmware engineer can use as it is."""

import json
import logging
import shutil
from pathlib import Path

from pulsegate.errors import PulsegateError
from pulsegate.files.output import atomic_folder
from pulsegate.firmware.core import Core
from pulsegate.firmware.depths import size_fifos
from pulsegate.firmware.host.files import datasheet, write_host_files
from pulsegate.firmware.parts import check_fits, check_usage, part_resources
from pulsegate.lowering import vitis_advice
from pulsegate.tools import vitis

from .equivalence import check_own_kernels
from .hls_project import write_hls_project
from .open_flow import Report, check_logic_delay, run_open_flow
from .pace import check_reachable
from .stimulus import Stimulus, default_stimulus
from .vendor_flow import VendorError, run_vendor_flow

_WRITES = ("report.json", "datasheet.md", "package_ip.tcl")
_log = logging.getLogger(__name__)


def build_ip(
    core: Core,
    out: str | Path,
    *,
    stimulus: Stimulus | None = None,
    timing: bool = False,
    flow: str | None = None,
) -> Report:
    """Build a core and check it, as ``pulsegate hls`` does.

    The FIFOs are sized, the open flow's Verilog is held against the emulator and the target's
    pace, and then a vendor tool is run if there is one. A kernel of your own is also checked on
    thousands of random beats under stalls.

    Parameters
    ----------
    core : Core
        The core. The depths of its FIFOs behind forks are set.
    out : str or path
        The folder for the Verilog, the HLS project, the driver, the datasheet and the report.
    stimulus : Stimulus, optional
        Two or more records or frames for the checks. Random codes if not given.
    timing : bool
        Also place and route the open flow's Verilog with nextpnr, for ``fmax_mhz``.
    flow : str, optional
        "open" runs no vendor tool. With "vendor" or a tool's name, that tool's failure is an
        error. By default a failure is a warning, and the result is the open flow's core.

    Returns
    -------
    dict
        The content of ``report.json``.

    Raises
    ------
    PulsegateError
        If the core does not fit its part, misses its pace or differs from its C++.
    """
    out, tool = Path(out), _vendor_tool(flow)
    check_reachable(core)
    check_fits(core)
    own_kernel_beats = check_own_kernels(core)
    if not core.fifos_sized:
        size_fifos(core)
    check_fits(core)  # again, now with its FIFOs
    advice = vitis_advice(core)
    if advice:
        more = f" ({len(advice) - 1} more in report.json)" * (len(advice) > 1)
        _log.warning("%s%s", advice[0], more)
    stimulus = stimulus or default_stimulus(core)
    with atomic_folder(out, "hls", writes=_WRITES) as folder:
        write_hls_project(core, stimulus, folder / "project")
        write_host_files(core, folder / "host")
        (folder / "logs").mkdir()
        figures = run_open_flow(core, stimulus, folder, timing)
        if tool:
            try:
                figures = run_vendor_flow(tool, core, stimulus, folder, out) | {"open": figures}
            except VendorError as error:
                if flow:
                    raise
                figures["vendor_failure"] = _fall_back(error, folder, out)
        if figures["flow"] == "open":
            check_usage(core, figures["resources"], part_resources(core.target.part))
            check_logic_delay(core, figures)
        report = {
            "flow": figures["flow"],
            "top": core.top,
            "part": core.target.part,
            "clock_mhz": core.target.clock_mhz,
            "design_id": f"{core.design_id:#010x}",
            "verilog": sorted(str(p.relative_to(folder)) for p in folder.glob("verilog/*.v")),
            **figures,
            **core.facts,
            "vitis_advice": advice,
            **({"own_kernel_beats": own_kernel_beats} if own_kernel_beats else {}),
        }
        (folder / "report.json").write_text(json.dumps(report, indent=2) + "\n")
        (folder / "datasheet.md").write_text(datasheet(core, report), encoding="utf-8")
    return report


def _vendor_tool(flow: str | None) -> str | None:
    if flow is None:
        return vitis.find_vendor_tool()
    if flow == "open":
        return None
    if flow not in ("vendor", *vitis.TOOLS):
        raise PulsegateError(f"the flow is open, vendor or {', '.join(vitis.TOOLS)}; not {flow}")
    tools = [tool for tool in vitis.TOOLS if flow in ("vendor", tool)]
    if found := next(filter(shutil.which, tools), None):
        return found
    raise PulsegateError(f"no {' or '.join(tools)} on PATH: source AMD's settings64.sh")


def _fall_back(error: VendorError, folder: Path, out: Path) -> Report:
    """Keep the failed tool's log with the open flow's core, and say so."""
    log = Path("logs", f"{error.tool}.log")
    shutil.copy(error.log, folder / log)
    shutil.rmtree(error.log.parent)
    _log.warning(
        "%s failed, so the core in %s is the open flow's: %s (log: %s)",
        *(error.tool, out, error.cause, out / log),
    )
    return {"tool": error.tool, "cause": error.cause, "log": str(log)}
