"""The vendor flow, against a stand-in for the tools: nothing here shows what Vitis would do."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import support.cores
from programs import tclsh
from pulsegate.errors import PulsegateError
from pulsegate.flows.build import build_ip
from pulsegate.flows.pace import PACE_FIGURES
from pulsegate.flows.stimulus import Stimulus
from pulsegate.tools.vitis import TOOLS, find_vendor_tool

STAND_IN = Path(support.cores.__file__).with_name("vendor_stand_in.tcl")


@pytest.fixture
def install(tmp_path, monkeypatch, verilog):
    """Puts stand-ins on PATH, and takes any real tool off it."""
    folder = tmp_path / "bin"
    folder.mkdir()
    others = [p for p in os.get_exec_path() if not any(Path(p, tool).exists() for tool in TOOLS)]
    monkeypatch.setenv("PATH", os.pathsep.join([str(folder), *others]))
    monkeypatch.setenv("TCLSH", str(tclsh()))
    monkeypatch.setenv("STAND_IN", str(STAND_IN))
    monkeypatch.setenv("STAND_IN_VERILOG", str(verilog))

    def install(tool, fault=""):
        monkeypatch.setenv("STAND_IN_FAULT", fault)
        (folder / tool).write_text(f'#!/bin/sh\n"$TCLSH" "$STAND_IN" {tool} "$@"\n')
        (folder / tool).chmod(0o755)

    return install


def test_the_newest_tool_is_chosen(install):
    assert find_vendor_tool() is None
    for tool in ("vivado_hls", "vitis_hls", "vitis-run"):
        install(tool)
        assert find_vendor_tool() == tool


@pytest.mark.parametrize("tool", TOOLS)
def test_a_tool_on_path_is_run_and_its_report_read(install, core, tmp_path, tool):
    install(tool)
    out = tmp_path / "an output"
    report = build_ip(core, out)

    assert report == json.loads((out / "report.json").read_text())
    assert report["flow"] == tool
    assert report["resources"] == {"lut": 11, "ff": 22, "dsp": 3, "bram36": 2.5}
    assert report["vendor_estimates"]["latency"] is None
    assert report["clocks_per_sample"] == 1
    assert "verilog/tiny.v" in report["verilog"]
    assert (out / "ip" / "component.xml").exists()
    assert report["vendor_warnings"] == []
    assert report["open"]["resources"]["ff"] > 22
    assert (out / "open" / "package_ip.tcl").exists() and (out / "open/verilog/tiny.v").exists()
    steps = re.findall(r"INFO: (\w+_design)", (out / "logs" / f"{tool}.log").read_text())
    assert steps == ["csim_design", "csynth_design", "export_design"]


FAILURES = [
    ("csim", "CSim failed"),
    ("silent error", "no licence"),
    ("no report", "no synthesis report"),
    ("date", "y2k22 patch"),
    ("size", "does not fit the xc7z020.*221 DSP of 220"),
    ("huge", "106,401 LUT, over twice the part's 53,200"),
    ("registers", "does not put register design_id at 0x10"),
]


@pytest.mark.parametrize(("fault", "message"), FAILURES)
def test_by_default_a_failure_leaves_the_open_core(install, core, tmp_path, caplog, fault, message):
    out = tmp_path / "an output"
    install("vitis-run")
    build_ip(core, out)
    install("vitis-run", fault)
    report = build_ip(core, out)

    assert report == json.loads((out / "report.json").read_text())
    assert (report["flow"], report["clocks_per_sample"]) == ("open", 1)
    assert re.search(message, report["vendor_failure"]["cause"])
    assert (out / "package_ip.tcl").exists() and not list(out.glob("[io]p*/*"))  # nor the last IP
    [warning] = [record.getMessage() for record in caplog.records if record.levelname == "WARNING"]
    log = Path(re.fullmatch(rf"vitis-run failed, .*{message}.* \(log: (.*)\)", warning)[1])
    assert log == out / report["vendor_failure"]["log"]
    assert "INFO: csim_design" in log.read_text()


@pytest.mark.parametrize("flow", ["vendor", "vitis_hls"])
def test_a_flow_that_was_asked_for_fails_and_spares_earlier_output(install, core, tmp_path, flow):
    install("vitis_hls")
    earlier = build_ip(core, tmp_path / "out")
    install("vitis_hls", "csim")
    with pytest.raises(PulsegateError, match=r"vitis_hls failed: .*CSim failed") as raised:
        build_ip(core, tmp_path / "out", flow=flow)
    log = Path(re.search(r"\(log: (.*)\)", str(raised.value))[1])
    assert "INFO: csim_design" in log.read_text()
    assert json.loads((tmp_path / "out" / "report.json").read_text()) == earlier


@pytest.mark.parametrize(
    ("fault", "warning"),
    [
        ("ii", "lanes has II=2"),
        ("timing", "slack is -0.7 ns"),
        ("luts", "106,400 LUT of 53,200"),
        ("ram reset", "resets a RAM of 4,096 words"),
        ("old", "2020.2 is older than 2022.2"),
    ],
)
def test_an_estimate_is_reported_and_decides_nothing(install, core, tmp_path, fault, warning):
    install("vitis-run", fault)
    report = build_ip(core, tmp_path / "out", flow="vendor")
    [reported] = report["vendor_warnings"]
    assert warning in reported
    assert warning in (tmp_path / "out" / "datasheet.md").read_text()


def test_wrong_rtl_from_the_tool_is_a_failure(install, core, tmp_path, flip_weight_bit):
    install("vitis-run")
    flip_weight_bit(9)
    stimulus = Stimulus({"samples": range(16)})
    with pytest.raises(PulsegateError, match=r"its RTL is wrong.*record 1, beat 1"):
        build_ip(core, tmp_path / "out", stimulus=stimulus, flow="vendor")
    assert build_ip(core, tmp_path / "out", stimulus=stimulus)["flow"] == "open"


def test_slow_rtl_from_the_tool_is_a_failure(install, core, tmp_path, verilog):
    install("vitis-run", "ii")
    top, ready = verilog / "tiny.v", "assign samples_TREADY = "
    every_other = f"reg odd; always @(posedge ap_clk) odd <= !odd; {ready}odd && "
    top.write_text(top.read_text().replace(ready, every_other))
    with pytest.raises(PulsegateError, match=r"II=2, and in its RTL tiny takes 2\.000 clocks"):
        build_ip(core, tmp_path / "out", flow="vendor")


def test_rtl_that_is_right_only_from_power_up_is_a_failure(install, core, tmp_path, verilog):
    install("vitis-run")
    top, entry = verilog / "tiny.v", "assign samples_in = "
    stale = f"""reg used = 0, stale = 0;
        always @(posedge ap_clk) if (ap_rst_n) used <= used | samples_put; else stale <= used;
        {entry}stale ^ """
    top.write_text(top.read_text().replace(entry, stale))
    with pytest.raises(PulsegateError, match="its RTL is wrong: tiny: RTL differs"):
        build_ip(core, tmp_path / "out", flow="vendor")


def test_rtl_that_verilator_cannot_read_is_judged_by_its_estimates(
    install, core, tmp_path, verilog
):
    install("vitis-run")
    (verilog / "tiny.v").write_text("module tiny; an_encrypted_core inner(); endmodule")
    report = build_ip(core, tmp_path / "out")
    assert report["flow"] == "vitis-run" and all(report[key] is None for key in PACE_FIGURES)
    assert "could not run" in report["measured_by"]["clocks"]
    install("vitis-run", "ii")
    assert build_ip(core, tmp_path / "out")["flow"] == "open"


@pytest.mark.parametrize(
    ("flow", "message"), [("vendor", "no vitis-run or vitis_hls or"), ("quartus", "not quartus")]
)
def test_a_flow_that_is_not_there_is_refused(install, core, tmp_path, flow, message):
    with pytest.raises(PulsegateError, match=message):
        build_ip(core, tmp_path / "out", flow=flow)


def wait_until(condition):
    """The limit is far above any delay from load, and below the stand-in's own sleep."""
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_an_interrupt_ends_the_tool_and_its_children(install, tmp_path):
    install("vitis_hls", "hang")
    script = (
        "import pathlib, signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "from support.cores import tiny_core; from pulsegate.flows.build import build_ip;"
        "build_ip(tiny_core(), pathlib.Path('out'))"
    )
    environment = {**os.environ, "PYTHONPATH": str(STAND_IN.parents[1])}
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, env=environment) as caller:
        while not any("waiting" in log.read_text() for log in tmp_path.glob("out/.*/run.log")):
            assert caller.poll() is None
            time.sleep(0.05)
        process = psutil.Process(caller.pid)
        wait_until(lambda: process.status() == psutil.STATUS_SLEEPING)  # it waits for the tool
        tools = process.children(recursive=True)
        caller.send_signal(signal.SIGINT)
    assert len(tools) >= 2
    wait_until(lambda: all(map(has_ended, tools)))
