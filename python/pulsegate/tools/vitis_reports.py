"""Read the synthesis reports of Vitis HLS and Vivado HLS."""

import re
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from pulsegate.errors import PulsegateError


@dataclass(frozen=True)
class VendorReport:
    """The tool's estimates for the top function."""

    version: str
    target_ns: float
    uncertainty_ns: float
    estimated_ns: float
    latency: int | None  # None where the tool says `undef`, as for a free-running core
    interval: int | None
    resources: dict[str, float]
    available: dict[str, float]
    slow_pipelines: dict[str, int]  # each loop or function with an II above 1

    @property
    def slack_ns(self) -> float:
        return round(self.target_ns - self.uncertainty_ns - self.estimated_ns, 3)


def read_report(folder: Path, top: str) -> VendorReport:
    """Read a solution's `syn/report` folder."""
    paths = sorted(folder.glob("*csynth.xml"))
    main = next(
        (p for name in (f"{top}_", "") for p in paths if p.name == f"{name}csynth.xml"), None
    )
    if main is None:
        raise PulsegateError(f"{folder} holds no {top}_csynth.xml")
    try:
        root = ElementTree.parse(main).getroot()
        timing, latency = (
            "PerformanceEstimates/SummaryOfTimingAnalysis",
            "*/SummaryOfOverallLatency",
        )
        return VendorReport(
            _text(root, "ReportVersion/Version"),
            float(_text(root, "UserAssignments/TargetClockPeriod")),
            float(_text(root, "UserAssignments/ClockUncertainty")),
            float(_text(root, f"{timing}/EstimatedClockPeriod")),
            _clocks(root.findtext(f"{latency}/Worst-caseLatency")),
            _clocks(root.findtext(f"{latency}/Interval-max")),
            _resources(root, "AreaEstimates/Resources"),
            _resources(root, "AreaEstimates/AvailableResources"),
            {name: ii for path in paths for name, ii in _intervals(path).items() if ii > 1},
        )
    except (ElementTree.ParseError, ValueError) as error:
        raise PulsegateError(f"cannot read the reports in {folder}: {error}") from error


def slow_pipelines_in_log(log: str) -> dict[str, int]:
    """As `VendorReport.slow_pipelines`, from the scheduler's messages."""
    found = re.findall(r"Target II = 1, Final II = (\d+)(?:.*'(.*)')?", log)
    return {name or "a pipeline": int(ii) for ii, name in found if int(ii) > 1}


def register_offsets(header: str) -> dict[str, int]:
    """The offsets in the `x<top>_hw.h` that the tool exports, by lower-case name."""
    found = re.findall(r"#define\s+\w+?_CONTROL_ADDR_(\w+)_DATA\s+(0x\w+)", header)
    # Vivado HLS adds `_V` to the name of an `ap_int` argument.
    return {name.lower().removesuffix("_v"): int(offset, 16) for name, offset in found}


def _text(root: ElementTree.Element, path: str) -> str:
    text = root.findtext(path)
    if not text:
        raise ValueError(f"there is no {path}")
    return text


def _clocks(text: str | None) -> int | None:
    return int(text) if text and text.isdigit() else None


def _resources(root: ElementTree.Element, path: str) -> dict[str, float]:
    dsp = "DSP" if root.find(f"{path}/DSP") is not None else "DSP48E"
    lut, ff, slices, bram18 = (
        int(_text(root, f"{path}/{t}")) for t in ("LUT", "FF", dsp, "BRAM_18K")
    )
    uram = int(root.findtext(f"{path}/URAM") or 0)
    ultra = {"uram": uram} if uram else {}
    return {"lut": lut, "ff": ff, "dsp": slices, "bram36": bram18 / 2, **ultra}


def _intervals(path: Path) -> dict[str, int]:
    """The II of everything pipelined. `csynth.xml` repeats the tags for each module."""
    root = ElementTree.parse(path).getroot()
    intervals = {
        loop.tag: loop.findtext("PipelineII") for loop in root.iterfind(".//*[PipelineII]")
    }
    for module in [root, *root.iterfind("ModuleInformation/Module")]:
        name = module.findtext("Name") or module.findtext("UserAssignments/TopModelName", "")
        estimates = module.find("PerformanceEstimates")
        if estimates is None:
            continue
        kind = estimates.findtext("PipelineType") or estimates.findtext("*/PipelineType")
        if kind in ("yes", "function"):
            intervals[name] = estimates.findtext("*/PipelineInitiationInterval")
    return {name: ii for name, text in intervals.items() if (ii := _clocks(text))}
