"""Registers that go back to their first value through their reset pins."""

import re

import numpy as np

from pulsegate import Core, Kernel, Stream, assert_matches_emulator
from pulsegate.lowering import write_verilog

KERNEL = """
#include "base.hpp"
struct restarting {
  ap_int<12> sum = -5, other = 0;
  ap_uint<12> count = 0;
  bool step(hls::stream<ap_uint<8> >& in, hls::stream<ap_int<16> >& out) {
    if (in.empty()) return false;
    const ap_uint<8> x = in.read();
    out.write(sum + count + other);
    sum = x[0] ? ap_int<12>(-5) : ap_int<12>(sum + x);
    count = !x[1] ? ap_uint<12>(count + 1) : ap_uint<12>(0);
    other = x[2] ? ap_int<12>(9) : ap_int<12>(other - x);
    return true;
  }
};
"""


def test_only_a_return_to_the_first_value_is_a_reset_and_a_stall_is_none(tmp_path):
    (header := tmp_path / "restarting.hpp").write_text(KERNEL)
    core = Core("cleared")
    core.add(Kernel("sums", "restarting", header, [Stream("x")], [Stream("y")]))
    write_verilog(core, tmp_path)
    cleared = re.findall(
        r"if \(!rst_n \|\|.*?\) (\w+)_q", (tmp_path / "cleared_sums.v").read_text()
    )
    assert sorted(cleared) == ["count", "sum"]
    codes = {"x": np.random.default_rng(0).integers(0, 256, 500)}
    assert_matches_emulator(core, codes, idle=0.4, backpressure=0.4, optimise=False)
