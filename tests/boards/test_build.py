import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from pulsegate.boards import SimulatedBoard, build_board
from pulsegate.boards.catalogue import PYNQ_Z2, RED_PITAYA
from pulsegate.boards.gateware.top import write_project
from pulsegate.errors import PulsegateError
from pulsegate.tools import nextpnr
from pulsegate.tools.vivado import run_vivado
from support.boards import stamp_core, subtracting_core

STAND_IN = Path(__file__).parents[1] / "support" / "vivado_stand_in.tcl"


def test_the_ulx3s_gets_a_bitstream_of_the_logic_that_is_simulated(tmp_path):
    core = subtracting_core()
    report = build_board(core, "ulx3s", tmp_path / "a b")
    assert report["fmax_mhz"] > report["clock_mhz"] == 50
    assert report == json.loads((tmp_path / "a b" / "report.json").read_text())
    bitstream = (tmp_path / "a b" / report["bitstream"]).read_bytes()
    assert b"LFE5U-85F" in bitstream[:64]
    assert bytes.fromhex("ffffbdb3") in bitstream[:128]  # the ECP5's preamble
    with SimulatedBoard(core) as simulated:
        for path in [*simulated.folder.glob("*.v"), *simulated.folder.glob("*.mem")]:
            assert path.read_bytes() == (tmp_path / "a b" / "project" / path.name).read_bytes()


def test_a_missed_clock_is_lowered_and_no_late_design_is_packed(tmp_path, monkeypatch):
    (log := tmp_path / "nextpnr.log").touch()
    timing, reached, plls = nextpnr.Timing(0, {}, "", log, {}), [], []

    def route(core, top, source, *_, **__):
        plls.append((source / f"{top}.v").read_text().split("FREQUENCY_PIN_CLKOP = ")[1][1:5])
        return replace(timing, fmax_mhz=reached.pop(0))

    monkeypatch.setattr(nextpnr, "route", route)
    monkeypatch.setattr(nextpnr, "pack", lambda _: log)
    reached += [36, 35]
    assert build_board(subtracting_core(), "ulx3s", tmp_path / "out")["clock_mhz"] == 25
    assert plls == ["50.0", "25.0"]
    reached += [24]
    with pytest.raises(PulsegateError, match="reaches only 24 MHz"):
        build_board(subtracting_core(), "ulx3s", tmp_path / "out")


@pytest.fixture
def vivado(tmp_path, monkeypatch):
    (program := tmp_path / "vivado").write_text(
        f'#!/bin/sh\nexec "{shutil.which("tclsh")}" "{STAND_IN}" "$@"\n'
    )
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("STAND_IN_SLACK", "0.3")


@pytest.mark.parametrize("board", [RED_PITAYA, PYNQ_Z2], ids=lambda board: board.name)
def test_a_zynqs_project_is_whole_and_can_be_moved(tmp_path, vivado, board):
    write_project(subtracting_core(), board, tmp_path / "a [b]", 100, 115200)
    project = (tmp_path / "a [b]").rename(tmp_path / "moved")
    script = project / "pulsegate_board.tcl"
    assert run_vivado(script, script.with_suffix(".bit"), project / "vivado.log") is None
    assert f"-part {board.part}" in script.read_text()
    for path in [*project.glob("*.v"), *project.glob("*.mem")]:
        assert f"{{{path.name}}}" in script.read_text()


def test_vivado_gives_a_bitstream_only_if_it_meets_timing(tmp_path, vivado, monkeypatch):
    report = build_board(stamp_core(), "redpitaya", tmp_path / "out")
    assert (tmp_path / "out" / report["bitstream"]).exists()
    assert (report["sources"], report["passed"]) == ("ADC and replay", True)
    assert 0 < report["added_resources"]["lut"] < report["resources"]["lut"] < 3000
    monkeypatch.setenv("STAND_IN_SLACK", "-0.2")
    report = build_board(stamp_core(), "redpitaya", tmp_path / "out")
    assert "timing is not met" in report["vivado_failure"]
    assert not report["passed"]
    assert not list((tmp_path / "out").glob("*.bit"))
    assert (tmp_path / "out" / "project" / "pulsegate_board.xdc").exists()
    assert build_board(stamp_core(), "redpitaya", tmp_path / "out", vendor=False)["passed"]


@pytest.mark.parametrize(
    ("board", "clock_mhz", "baud", "multipliers", "message"),
    [
        ("zedboard", 100, 115200, 0, "choose from ulx3s, redpitaya, pynq-z2"),
        ("ulx3s", 100, 4_000_000, 0, "--baud must be from 9600 to 3125000"),
        ("redpitaya", 100, 115200, 81, "does not fit the xc7z010"),
        ("pynq-z2", 3, 115200, 0, "PLL cannot make 3 MHz"),
    ],
)
def test_what_a_board_cannot_do_is_refused(tmp_path, board, clock_mhz, baud, multipliers, message):
    core = stamp_core(clock_mhz)
    core.kernels[0].multipliers = multipliers
    with pytest.raises(PulsegateError, match=message):
        build_board(core, board, tmp_path / "out", baud=baud)
    assert not (tmp_path / "out").exists()
