import json
import os
import re
from dataclasses import replace
from pathlib import Path

import migen
import pytest

from programs import tclsh
from pulsegate.boards import SimulatedBoard, build, build_board
from pulsegate.boards.catalogue import PYNQ_Z2, RED_PITAYA
from pulsegate.boards.gateware.bus import FROM_ARM, TO_ARM
from pulsegate.boards.gateware.clocks import Relock
from pulsegate.boards.gateware.top import write_project
from pulsegate.errors import PulsegateError
from pulsegate.tools import nextpnr
from pulsegate.tools.vivado import run_vivado
from support.boards import stamp_core, subtracting_core

STAND_IN = Path(__file__).parents[1] / "support" / "vivado_stand_in.tcl"


@pytest.mark.slow
def test_the_ulx3s_gets_a_bitstream_of_the_logic_that_is_simulated(tmp_path):
    core = subtracting_core()
    report = build_board(core, "ulx3s", tmp_path / "a b")
    assert report["fmax_mhz"] > report["clock_mhz"] == 50
    assert report == json.loads((tmp_path / "a b" / "report.json").read_text())
    bitstream = (tmp_path / "a b" / report["bitstream"]).read_bytes()
    assert b"LFE5U-85F" in bitstream[:64]
    assert bytes.fromhex("ffffbdb3") in bitstream[:128]  # the ECP5's preamble
    pins = (tmp_path / "a b" / "project" / "pulsegate_board.lpf").read_text()
    assert re.findall(r'"wifi_gpio0\w*" SITE "(\w+)"', pins) == ["F1", "L2"]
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
    (program := tmp_path / "vivado").write_text(f'#!/bin/sh\nexec "{tclsh()}" "{STAND_IN}" "$@"\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("STAND_IN_SLACK", "0.3")


@pytest.mark.parametrize("board", [RED_PITAYA, PYNQ_Z2], ids=lambda board: board.name)
def test_a_zynqs_project_is_whole_and_can_be_moved(tmp_path, vivado, board):
    write_project(subtracting_core(), board, tmp_path / "a [b]", 100, 115200)
    project = (tmp_path / "a [b]").rename(tmp_path / "moved")
    script = project / "pulsegate_board.tcl"
    assert run_vivado(script, [script.with_suffix(".bit.bin")], project / "vivado.log") is None
    top, constraints = (script.with_suffix(end).read_text() for end in (".v", ".xdc"))
    assert all(f".MAXIGP0{name.upper()} " in top for name in FROM_ARM | TO_ARM)
    if board == PYNQ_Z2:
        assert "H16" not in constraints and "[get_nets fclk0]" in constraints
    else:
        assert re.findall(r"set_input_delay (-\w+)", constraints) == ["-min", "-max"]
    assert f"-part {board.part}" in script.read_text()
    for path in [*project.glob("*.v"), *project.glob("*.mem")]:
        assert f"{{{path.name}}}" in script.read_text()


@pytest.mark.slow
def test_the_shell_is_sized_and_timed_with_its_core(tmp_path):
    report = build_board(stamp_core(), "redpitaya", tmp_path / "out", vendor=False)
    assert 0 < report["added_resources"]["lut"] < report["resources"]["lut"] < 3000
    assert 0 < report["added_logic_delay_ns"] <= report["logic_delay_ns"] <= 4.2


def test_vivado_gives_a_bitstream_only_if_it_meets_timing(tmp_path, vivado, monkeypatch):
    monkeypatch.setattr(build, "_sized", lambda *_: {})  # Yosys takes long
    report = build_board(stamp_core(), "redpitaya", tmp_path / "out")
    assert (tmp_path / "out" / report["bitstream"]).exists()
    assert (report["sources"], report["passed"]) == ("ADC and replay", True)
    swapped = bytes.fromhex("ffffffff 665599aa 01800030" + " 00000020" * 5)
    assert (tmp_path / "out" / "stamper.bit.bin").read_bytes() == swapped
    assert (tmp_path / "out" / "server.pyz").exists()
    monkeypatch.setenv("STAND_IN_SLACK", "-0.2 0.1")
    assert build_board(stamp_core(), "redpitaya", tmp_path / "out")["passed"]
    monkeypatch.setenv("STAND_IN_SLACK", "-0.2")
    report = build_board(stamp_core(), "redpitaya", tmp_path / "out")
    assert "timing is not met" in report["vivado_failure"]
    assert not report["passed"]
    assert not list((tmp_path / "out").glob("*.bit*"))
    assert (tmp_path / "out" / "project" / "pulsegate_board.xdc").exists()
    assert build_board(stamp_core(), "redpitaya", tmp_path / "out", vendor=False)["passed"]


@pytest.mark.slow
def test_the_pynqs_overlay_has_a_dma_at_each_port(tmp_path, vivado):
    assert build_board(stamp_core(), "pynq-z2", tmp_path / "a [b]")["passed"]
    made = {path.name for path in (tmp_path / "a [b]" / "overlay").iterdir()}
    assert {"stamper_driver.py", *(f"stamper_overlay.{end}" for end in ("bit", "hwh", "py"))} < made
    log = (tmp_path / "a [b]" / "logs" / "vivado_overlay.log").read_text()
    assert "joined samples_dma/M_AXIS_MM2S core/samples" in log
    assert all(f"joined core/{port} {port}_dma/S_AXIS_S2MM" in log for port in ("low", "results"))


def test_an_mmcm_is_reset_when_it_loses_its_lock_and_until_it_has_it_again():
    relock, resets = Relock(locked := migen.Signal(), bits=6), []

    def watch():
        for clock in range(300):
            yield locked.eq(not 100 <= clock < 220)
            resets.append((yield relock.reset))
            yield

    migen.run_simulation(relock, {"reference": watch()}, clocks={"reference": 8})
    starts = [clock for clock in range(10, 300) if resets[clock] > resets[clock - 1]]
    assert [start - starts[0] for start in starts] == [0, 64] and 100 < starts[0] < 108
    assert not any(resets[225:])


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
