import re

import pytest

from pulsegate import Target, build_ip
from pulsegate.tools.nextpnr import measure_timing
from support.cores import tiny_core

pytestmark = pytest.mark.slow


def logged_mhz(log):
    return float(re.findall(r"Max frequency.*: ([\d.]+) MHz", log.read_text())[-1])


def test_the_report_holds_the_routers_own_fmax(tmp_path):
    report = build_ip(tiny_core(), tmp_path, flow="open", timing=True)
    assert report["fmax_mhz"] == pytest.approx(logged_mhz(tmp_path / "logs/nextpnr.log"), abs=0.06)
    assert report["logic_delay_ns"] < 1000 / report["fmax_mhz"]


def test_a_clock_beyond_reach_ends_with_the_fmax_that_was_routed():
    core = tiny_core()
    core.target = Target(clock_mhz=450)
    timing = measure_timing(core)
    assert 100 < timing.fmax_mhz < 450
    assert timing.fmax_mhz == pytest.approx(logged_mhz(timing.log), abs=0.06)
