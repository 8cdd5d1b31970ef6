"""The vendor flow: run AMD's tool, and judge its RTL by simulation and not by its estimates."""

import logging
import re
import shutil
import tempfile
from dataclasses import asdict
from pathlib import Path

from pulsegate.errors import PulsegateError
from pulsegate.files.output import work_folder
from pulsegate.firmware.core import Core
from pulsegate.firmware.parts import check_usage
from pulsegate.tools.verilator import UnreadableRtlError
from pulsegate.tools.vitis import LEAST_VERSION, run_vendor_tool
from pulsegate.tools.vitis_reports import VendorReport

from .open_flow import Report
from .pace import CLOCKS_METHOD, PACE_FIGURES, check_pace, measure_pace
from .stimulus import Stimulus

_ROUGH = ("lut", "ff")  # estimated far above what Vivado then uses
_ROUGH_EXCESS = 2  # an estimate over so many times the part is no longer in doubt
_MOST_REGISTER_ROWS = 512  # a longer array is a pg::ram
_SHARED = ("project", "host", "logs")  # all else in the folder is the open flow's
_log = logging.getLogger(__name__)


class VendorError(PulsegateError):
    """The tool gave no usable core. Its log lies in its copy of the project."""

    def __init__(self, tool: str, cause: str, log: Path) -> None:
        super().__init__(f"{tool} failed: {cause} (log: {log})")
        self.tool, self.cause, self.log = tool, cause, log


def run_vendor_flow(tool: str, core: Core, stimulus: Stimulus, folder: Path, out: Path) -> Report:
    """Put the tool's core in `folder`, with the open flow's under `open`, and return its figures.

    A failure leaves `folder` as it was. The tool works beside `out`, so that its log outlives one.
    """
    work = work_folder(out, "hls")
    if any(character.isspace() for character in str(work)):  # which the tools refuse
        work = Path(tempfile.mkdtemp(prefix="pulsegate-"))
    shutil.rmtree(work)
    log = shutil.copytree(folder / "project", work) / "run.log"
    _log.info("Running %s on %s; its log is %s", tool, core.top, log)
    try:
        result = run_vendor_tool(tool, core, log)
        estimates = result.report
        exact = {kind: n for kind, n in estimates.available.items() if kind not in _ROUGH}
        check_usage(core, estimates.resources, exact)
        _check_rough_usage(estimates)
        clocks, clocks_method = _simulate(core, stimulus, result.solution / "syn", estimates)
    except (PulsegateError, OSError) as error:
        raise VendorError(tool, str(error), log) from error

    theirs = [path for path in folder.iterdir() if path.name not in _SHARED]
    (folder / "open").mkdir()
    for path in theirs:
        path.rename(folder / "open" / path.name)
    for source, name in (("syn/verilog", "verilog"), ("syn/report", "logs"), ("impl/ip", "ip")):
        shutil.copytree(result.solution / source, folder / name, dirs_exist_ok=True)
    shutil.copy(log, folder / "logs" / f"{tool}.log")
    shutil.rmtree(work)

    warnings = _doubts(estimates) + _rams_with_a_reset(folder / "verilog")
    for warning in warnings:
        _log.warning("%s: %s", tool, warning)
    method = f"{tool} {estimates.version}, estimate after C synthesis"
    # A core of nothing but wires has an estimated period of zero.
    fmax = {"fmax_mhz": round(1000 / estimates.estimated_ns, 1)} if estimates.estimated_ns else {}
    return {
        "flow": tool,
        "resources": estimates.resources,
        **clocks,
        **fmax,
        "vendor_estimates": {**asdict(estimates), "slack_ns": estimates.slack_ns},
        "vendor_warnings": warnings,
        "measured_by": {"resources": method, "clocks": clocks_method, "fmax_mhz": method},
    }


def _simulate(
    core: Core, stimulus: Stimulus, rtl: Path, estimates: VendorReport
) -> tuple[Report, str]:
    """The clock figures, and what measured them."""
    try:
        pace = measure_pace(core, stimulus, rtl)
    except UnreadableRtlError as error:  # our simulator's failure need not cost the user the IP
        if estimates.slow_pipelines:
            raise PulsegateError(
                f"{_slow(estimates)}, and its RTL cannot be run: {error}"
            ) from error
        _log.warning("the vendor's RTL is not checked: %s", error)
        return dict.fromkeys(PACE_FIGURES), "nothing: Verilator could not run this RTL"
    except PulsegateError as error:
        raise PulsegateError(f"its RTL is wrong: {error}") from error
    try:
        check_pace(core, pace)
    except PulsegateError as error:
        cause = f"{_slow(estimates)}, and " if estimates.slow_pipelines else ""
        raise PulsegateError(f"{cause}in its RTL {error}") from error
    return pace.figures(), CLOCKS_METHOD


def _check_rough_usage(estimates: VendorReport) -> None:
    for kind in _ROUGH:
        if (used := estimates.resources[kind]) > _ROUGH_EXCESS * estimates.available[kind]:
            raise PulsegateError(
                f"it estimates {used:,g} {kind.upper()}, over twice the part's "
                f"{estimates.available[kind]:,g}"
            )


def _rams_with_a_reset(rtl: Path) -> list[str]:
    """Vitis gives such a RAM a `written` flip-flop for each word."""
    texts = {path.name: path.read_text(errors="replace") for path in sorted(rtl.glob("*.v"))}
    return [
        f"{name} resets a RAM of {int(rows[1]):,} words, at about 2 LUTs each: the tool has "
        "dropped a `RESET off` pragma"
        for name, text in texts.items()
        if re.search(r"reg +\[AddressRange-1:0\] +written\b", text)
        and (rows := re.search(r"AddressRange *= *(\d+)", text))
        and int(rows[1]) > _MOST_REGISTER_ROWS
    ]


def _doubts(estimates: VendorReport) -> list[str]:
    """What the estimates put in doubt. Only Vivado's implementation can settle it."""
    doubts = [_slow(estimates)] if estimates.slow_pipelines else []
    if estimates.slack_ns < 0:
        doubts.append(
            f"the estimated slack is {estimates.slack_ns:g} ns, after "
            f"{estimates.uncertainty_ns:g} ns of uncertainty: check the timing in Vivado"
        )
    doubts += [
        f"it estimates {estimates.resources[kind]:,g} {kind.upper()} of "
        f"{estimates.available[kind]:,g}: check the use in Vivado"
        for kind in _ROUGH
        if estimates.resources[kind] > estimates.available[kind]
    ]
    if (version := re.match(r"\d{4}\.\d", estimates.version)) and version[0] < LEAST_VERSION:
        doubts.append(f"version {version[0]} is older than {LEAST_VERSION}, the least supported")
    return doubts


def _slow(estimates: VendorReport) -> str:
    return ", ".join(f"{name} has II={ii}" for name, ii in estimates.slow_pipelines.items())
