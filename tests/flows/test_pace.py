import pytest

from pulsegate.errors import PulsegateError
from pulsegate.firmware.core import Core, Target
from pulsegate.flows.build import build_ip
from pulsegate.flows.pace import check_pace, check_reachable, measure_pace
from pulsegate.flows.stimulus import random_stimulus
from support.kernels import add_kernel

COPY = "if (a.empty()) return false; out.write(a.read());"
LATE = ("pg::cycle<300> wait; bool on = false;", "if (!on) { on = wait.advance(); return true; }")
SLOW = ("pg::cycle<3> turn;", "if (a.empty()) return false; if (!turn.advance()) return true;")


def paced(kind, rate=None, **more):
    """The pace of a kernel that copies its input, if the target accepts it."""
    core = Core("paced", Target(sample_rate_hz=rate), item_samples=200, **more)
    add_kernel(core, "copy", kind[0], kind[1] + COPY)
    pace = measure_pace(core, random_stimulus(core, 4))
    check_pace(core, pace)
    return pace


def test_a_core_that_takes_samples_before_it_is_ready_is_refused():
    with pytest.raises(PulsegateError, match=r"would lose samples.*first TREADY.*startup_clocks"):
        paced(LATE, rate=50e6)


def test_startup_clocks_keep_the_adc_waiting_until_it_is():
    pace = paced(LATE, startup_clocks=300)
    assert (pace.startup_clocks, pace.adc_stalls, pace.clocks_per_sample) == (300, 0, 1)


@pytest.mark.parametrize("rate", [None, 34e6])
def test_a_core_that_misses_its_pace_is_refused(rate):
    with pytest.raises(PulsegateError, match=r"takes 3\.000 clocks a sample.* below 3\.333e\+07"):
        paced(SLOW, rate)


@pytest.mark.parametrize("rate", [33.3e6, 1])
def test_a_slow_core_keeps_up_with_a_slow_adc(rate):
    pace = paced(SLOW, rate)
    assert (pace.clocks_per_sample, pace.adc_stalls) == (3, 0)


def test_a_core_with_no_pace_to_keep_is_only_measured():
    pace = paced(SLOW, best_effort=True)
    assert (pace.clocks_per_sample, pace.adc_stalls) == (3, None)


def test_beats_of_two_samples_allow_two_samples_a_clock(core):
    core.item_samples, core.target = 2 * core.item_samples, Target(sample_rate_hz=200e6)
    check_reachable(core)
    pace = measure_pace(core, random_stimulus(core, 16))
    assert (pace.clocks_per_sample, pace.adc_stalls) == (0.5, 0)


def test_more_than_a_sample_a_clock_is_refused_before_anything_is_built(core, tmp_path):
    core.target = Target(sample_rate_hz=500e6, clock_mhz=125)
    with pytest.raises(PulsegateError, match=r"at most 1\.25e\+08, not 5e\+08"):
        build_ip(core, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_a_logic_delay_over_the_clock_period_is_refused(tmp_path):
    core = Core("hasty", Target(clock_mhz=500))
    feedback = "if (a.empty()) return false; x = (x + a.read()) * x; out.write(x);"
    add_kernel(core, "loop", "ap_uint<16> x = 1;", feedback)
    with pytest.raises(PulsegateError, match=r"cannot run at 500 MHz: .* a clock is 2 ns"):
        build_ip(core, tmp_path / "out", flow="open")
    assert not (tmp_path / "out").exists()
