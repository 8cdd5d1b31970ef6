"""The open flow: our own Verilog, checked on Verilator and sized with Yosys."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pulsegate.errors import PulsegateError
from pulsegate.firmware.core import Core
from pulsegate.firmware.triggering import derandomisers
from pulsegate.lowering import write_verilog
from pulsegate.tools.nextpnr import measure_timing
from pulsegate.tools.yosys import measure_area

from .event_rate import check_event_rate, measure_event_rate
from .pace import CLOCKS_METHOD, check_pace, measure_pace
from .packaging import write_packaging
from .stimulus import Stimulus

Report = dict[str, Any]


def run_open_flow(core: Core, stimulus: Stimulus, folder: Path, timing: bool) -> Report:
    """Write the Verilog and its packaging, and return its figures."""
    write_verilog(core, folder / "verilog")
    write_packaging(core, folder)
    # Yosys is a process of its own, so it runs beside the simulation.
    with ThreadPoolExecutor(1) as pool:
        sizing = pool.submit(measure_area, core)
        pace = measure_pace(core, stimulus)
        check_pace(core, pace)
        events = measure_event_rate(core) if derandomisers(core) else None
        if events:
            check_event_rate(core, events)
        routed = measure_timing(core) if timing else None
        area = sizing.result()
    shutil.copy(area.log, folder / "logs")
    figures: Report = {"flow": "open", "resources": area.resources, **pace.figures()}
    methods = {"resources": area.method, "clocks": CLOCKS_METHOD}
    if events:
        figures |= {"event_rate": asdict(events), "latency_clocks": events.latency_clocks}
    if area.logic_delay_ns:
        figures["logic_delay_ns"] = area.logic_delay_ns
        methods["logic_delay_ns"] = f"{area.method}, sta"
    if routed:
        shutil.copy(routed.log, folder / "logs")
        figures |= {"fmax_mhz": routed.fmax_mhz, "critical_path": routed.critical_path}
        methods["fmax_mhz"] = routed.method
    return figures | {"cells": area.cells, "measured_by": methods}


def check_logic_delay(core: Core, figures: Report) -> None:
    """Refuse a core whose cells alone, with no routing, take longer than its clock."""
    delay_ns, period_ns = figures.get("logic_delay_ns", 0), 1000 / core.target.clock_mhz
    if delay_ns > period_ns:
        raise PulsegateError(
            f"{core.top} cannot run at {core.target.clock_mhz:g} MHz: its slowest path has "
            f"{delay_ns:g} ns of logic before any routing, and a clock is {period_ns:.3g} ns. "
            f"Lower target.clock_mhz to well under {1000 / delay_ns:.0f}, or shorten a kernel's "
            "feedback path"
        )
