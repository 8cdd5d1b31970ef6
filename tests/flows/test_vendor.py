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
from pulsegate.errors import PulsegateError
from pulsegate.flows.build import build_ip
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
    monkeypatch.setenv("STAND_IN", str(STAND_IN))
    monkeypatch.setenv("STAND_IN_VERILOG", str(verilog))

    def install(tool, fault=""):
        monkeypatch.setenv("STAND_IN_FAULT", fault)
        (folder / tool).write_text(f'#!/bin/sh\ntclsh "$STAND_IN" {tool} "$@"\n')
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
    steps = re.findall(r"INFO: (\w+_design)", (out / "logs" / f"{tool}.log").read_text())
    assert steps == ["csim_design", "csynth_design", "export_design"]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("csim", "CSim failed"),
        ("silent error", "no licence"),
        ("no report", "no synthesis report"),
        ("ii", "missed II=1.*lanes has II=2"),
        ("timing", "missed timing: an estimated 8 ns"),
        ("registers", "does not put register design_id at 0x10"),
    ],
)
def test_a_failure_names_its_log_and_spares_earlier_output(install, core, tmp_path, fault, message):
    install("vitis_hls")
    earlier = build_ip(core, tmp_path / "out")
    install("vitis_hls", fault)
    with pytest.raises(PulsegateError, match=f"vitis_hls failed: .*{message}") as raised:
        build_ip(core, tmp_path / "out")
    log = Path(re.search(r"\(log: (.*)\)", str(raised.value))[1])
    assert "INFO: csim_design" in log.read_text()
    assert json.loads((tmp_path / "out" / "report.json").read_text()) == earlier


def test_a_result_larger_than_the_part_is_an_error(install, core, tmp_path):
    install("vitis-run", "size")
    with pytest.raises(PulsegateError, match=r"does not fit the xc7z020.*221 DSP of 220"):
        build_ip(core, tmp_path / "out")


def test_wrong_rtl_from_the_tool_is_an_error(install, core, tmp_path, flip_weight_bit):
    install("vitis-run")
    flip_weight_bit(9)
    with pytest.raises(PulsegateError, match=r"vitis-run's RTL is wrong.*record 1, beat 1"):
        build_ip(core, tmp_path / "out", stimulus=Stimulus({"samples": range(16)}))


def test_rtl_that_verilator_cannot_read_leaves_the_clocks_unknown(install, core, tmp_path, verilog):
    install("vitis-run")
    (verilog / "tiny.v").write_text("module tiny; an_encrypted_core inner(); endmodule")
    report = build_ip(core, tmp_path / "out")
    assert report["clocks_per_sample"] is None
    assert "could not run" in report["measured_by"]["clocks"]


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
