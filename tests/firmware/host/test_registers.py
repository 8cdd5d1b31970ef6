"""Settings on real RTL: the open flow's registers, and ones that behave as Vitis's do."""

import re

import pytest

from pulsegate.firmware.core import Core, Kernel, Register, Stream, Word
from pulsegate.firmware.host.files import driver_class
from pulsegate.flows.harness import Harness
from pulsegate.lowering import write_verilog

LINE = """struct line {
  ap_uint<8> slope = 3;
  ap_int<8> offset = -7;
  bool step(hls::stream<ap_uint<8> >& in, hls::stream<ap_int<24> >& out, ap_uint<1> apply,
            ap_uint<8> new_slope, ap_int<8> new_offset) {
    if (apply) slope = new_slope;
    if (apply) offset = new_offset;
    if (in.empty()) return false;
    out.write(in.read() * slope + offset);
    return true;
  }
};
"""


def line_core():
    core = Core("lines", definitions={"line": LINE})
    registers = [
        Register("apply", Word(1), "adopt the settings", True, 1),
        Register("slope", Word(8), "multiplies", True, 3),
        Register("offset", Word(8, True), "is added", True, -7),
    ]
    streams = [Stream("x", Word(8))], [Stream("y", Word(24, True))]
    core.add(Kernel("line", "line", "base.hpp", *streams, registers))
    return core


@pytest.fixture(params=["open", "vendor"])
def rtl(request, tmp_path):
    core = line_core()
    write_verilog(core, tmp_path)
    if request.param == "vendor":  # its registers reset to zero, and read as they were written
        control = tmp_path / "lines_control.v"
        text, resets = re.subn(r"(_value <= \d+'h)\w+;", r"\g<1>0;", control.read_text())
        assert resets == 3
        control.write_text(text.replace("_in_use}", "_value}"))
    with Harness(core, rtl=tmp_path, optimise=False) as harness:
        yield harness


def measured(rtl):
    """The slope and the offset that the kernel works with."""
    rtl.send("x", [0, 1])
    at_zero, at_one = rtl.receive("y", 2).data
    return at_one - at_zero, at_zero


def assert_in_use(rtl, slope, offset):
    assert measured(rtl) == (rtl.driver.get("slope"), rtl.driver.get("offset")) == (slope, offset)


def test_changing_one_setting_leaves_the_others_in_use(rtl):
    assert_in_use(rtl, 3, -7)
    rtl.driver.set(slope=5)
    assert_in_use(rtl, 5, -7)
    rtl.driver = driver_class(rtl.core)(rtl)  # as another program would
    rtl.driver.set(offset=9, apply=1)
    assert_in_use(rtl, 5, 9)
    rtl.reset()
    assert_in_use(rtl, 3, -7)
    rtl.driver.set(apply=1)
    assert_in_use(rtl, 3, -7)


def test_changes_wait_while_apply_is_low_even_if_they_are_all_zero(rtl):
    rtl.driver.set(apply=0)
    rtl.driver.set(slope=0)
    rtl.driver.set(offset=0)
    assert_in_use(rtl, 3, -7)
    rtl.driver.set(apply=1)
    assert_in_use(rtl, 0, 0)
    rtl.driver.set(apply=0, slope=8)
    assert_in_use(rtl, 0, 0)
    rtl.reset()
    assert_in_use(rtl, 3, -7)


def test_raw_access_in_the_open_flow_needs_no_driver():
    apply, slope, offset = 0x20, 0x30, 0x40
    with Harness(line_core(), optimise=False) as rtl:
        assert (rtl.read(slope), rtl.read(offset)) == (3, 0xF9)
        rtl.write(apply, 0)
        rtl.write(slope, 5)
        assert (rtl.read(slope), measured(rtl)) == (3, (3, -7))
        rtl.write(apply, 1)
        assert (rtl.read(slope), rtl.read(offset), measured(rtl)) == (5, 0xF9, (5, -7))
