import json
import re
import subprocess

import pytest
import yaml

from programs import tclsh
from pulsegate.errors import PulsegateError
from pulsegate.firmware.core import Core, Target, Word
from pulsegate.firmware.parts import part_family
from pulsegate.flows import build
from pulsegate.flows.build import build_ip
from pulsegate.flows.hls_project import write_hls_project
from pulsegate.flows.stimulus import random_stimulus
from pulsegate.tools import toolchain
from pulsegate.tools.yosys import count_resources, measure_area
from support.c_simulation import run_test_bench
from support.cores import tiny_core
from support.kernels import add_kernel

SUMMARY = 'text with [exit 3], $x, a "quote", {a brace and a \\'


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hls") / "an output"
    core = tiny_core()
    core.summary, core.facts = SUMMARY, {"channels": 3}
    build_ip(core, folder, flow="open")
    return folder


@pytest.fixture(scope="module")
def report(out):
    return json.loads((out / "report.json").read_text())


def test_the_report_holds_what_was_measured(out, report):
    assert (report["flow"], report["top"], report["channels"]) == ("open", "tiny", 3)
    assert report["clocks_per_sample"] == 1
    assert 2 <= report["latency_clocks"] <= 20
    assert (report["startup_clocks"], report["adc_stalls"]) == (1, 0)
    assert report["resources"]["dsp"] == 0
    assert report["resources"]["ff"] >= 64  # two counters
    assert 0.5 < report["logic_delay_ns"] < 4
    assert f"{report['resources']['lut']} LUT" in (out / "datasheet.md").read_text()


def test_the_verilog_is_clean_under_lint(out, report):
    tool = toolchain.verilator()
    command = [tool.program, "--lint-only", "--top-module", "tiny", *report["verilog"]]
    lint = subprocess.run(command, cwd=out, env=tool.environment or None, capture_output=True)
    assert (lint.returncode, lint.stderr) == (0, b"")


def test_the_fusesoc_core_lists_every_file(out):
    description = yaml.safe_load((out / "tiny.core").read_text())
    entries = [entry for files in description["filesets"].values() for entry in files["files"]]
    names = {entry if isinstance(entry, str) else next(iter(entry)) for entry in entries}
    assert names == {"tiny.xdc", *(f"verilog/{path.name}" for path in (out / "verilog").iterdir())}
    assert "-period 10.000 [get_ports ap_clk]" in (out / "tiny.xdc").read_text()


def test_the_packaging_script_runs_under_tclsh_and_text_stays_text(out):
    recorder = """
        proc unknown args {puts [join $args |]}
        proc add_files {flag files} {foreach file $files {puts "added [file size $file]"}}
        if {[catch {source $env(SCRIPT)} message]} {puts stderr $message; exit 1}
    """
    environment = {"SCRIPT": str(out / "package_ip.tcl")}
    calls = subprocess.check_output([tclsh()], input=recorder, text=True, env=environment)
    assert calls.count("added") == len(list((out / "verilog").iterdir()))
    assert f"set_property|description|{SUMMARY}|" in calls
    assert re.findall(r"-busif\|(\w+)", calls) == ["s_axi_control", "samples", "results"]


def test_a_core_larger_than_its_part_is_refused(core, tmp_path, monkeypatch):
    monkeypatch.setattr(build, "part_resources", lambda part: {"ff": 10})
    with pytest.raises(PulsegateError, match=r"does not fit the xc7z020.* FF of 10\."):
        build_ip(core, tmp_path / "out", flow="open")
    assert not (tmp_path / "out").exists()


def test_lut_ram_and_shift_registers_count_as_luts():
    cells = {"LUT6": 3, "INV": 1, "RAM32M": 2, "SRL16E": 5, "CARRY4": 9, "RAMB18E1": 3, "FDRE": 7}
    assert count_resources(cells) == {"lut": 17, "ff": 7, "dsp": 0, "bram36": 1.5}
    with pytest.raises(PulsegateError, match="2 LDCE cells"):
        count_resources({"LDCE": 2})


@pytest.mark.parametrize(
    ("part", "family"),
    [
        *((part, "xc7") for part in ("xc7z020clg400-1", "xc7k325tffg900-2", "xa7z020clg400-1I")),
        *((part, "xcu") for part in ("xcku040-ffva1156-2-e", "xcvu095-ffva2104-2-e")),
        *((part, "xcup") for part in ("xck26-sfvc784-2LV-c", "XCZU7EV-ffvc1156", "xcvu9p-flga")),
    ],
)
def test_a_part_has_its_family(part, family):
    assert part_family(part) == family


@pytest.mark.slow
def test_an_ultrascale_plus_part_is_sized_with_its_ultra_ram():
    core = Core("deep", Target(part="xck26-sfvc784-2LV-c"))
    ram = "pg::ram<ap_uint<64>, 8192> cells; pg::cycle<8192> at;"
    body = "if (a.empty()) return false; const ap_uint<64> x = a.read();"
    body += "out.write(cells.read(x.range(12, 0))); cells.write(at.index, x); at.advance();"
    add_kernel(core, "store", ram, body, [Word(64)], Word(64))
    area = measure_area(core)
    assert (area.resources["uram"], area.resources["bram36"]) == (2, 0)
    assert area.method.endswith("-family xcup -uram")
    assert area.logic_delay_ns is None


def test_the_c_test_bench_passes_with_the_real_ap_types(out):
    assert "results: 128 beats are right" in run_test_bench(out / "project")


def test_the_c_test_bench_fails_on_a_wrong_beat(core, tmp_path):
    write_hls_project(core, random_stimulus(core, 2), tmp_path)
    expected = tmp_path / "tb_data" / "results.dat"
    expected.write_text(expected.read_text().replace(" 1\n", " 0\n"))
    with pytest.raises(PulsegateError, match="results differs at beat 7"):
        run_test_bench(tmp_path)
