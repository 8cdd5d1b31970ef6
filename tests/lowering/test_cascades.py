"""Sums of products in chains of DSP slices."""

import numpy as np
import pytest

from pulsegate import Core, Kernel, Stream, assert_matches_emulator, counter
from pulsegate.tools.yosys import measure_area

TAPS = [-713, 1190, 2231, -3402, 640, 5811, 9127, 12003]
TAPS += [11877, 8190, 4673, -1025, -2890, 1777, 951, -300]
FILTER = """
#include "base.hpp"
struct filter {
  ap_int<16> x[20] = {};
  ap_int<16> y = 0;
  bool step(hls::stream<ap_int<16> >& in, hls::stream<ap_int<16> >& out) {
    static const int h[16] = {%s};
    if (in.empty()) return false;
    for (int i = 19; i > 0; --i) x[i] = x[i - 1];
    x[0] = in.read();
    long long sum = 0;
    %s
    out.write(y = sum >> 17);
    return true;
  }
};
"""
CODES = np.random.default_rng(0).choice([-32768, 32767, *range(-30000, 30000, 997)], 400)


def core_of(folder, statements):
    (folder / "filter.hpp").write_text(FILTER % (", ".join(map(str, TAPS)), statements))
    core = Core("chained")
    core.add(Kernel("fir", "filter", folder / "filter.hpp", [Stream("x")], [Stream("y")]))
    return core


@pytest.mark.slow
def test_a_fir_filter_takes_a_slice_a_tap_and_few_luts(tmp_path):
    core = core_of(tmp_path, "for (int i = 15; i >= 0; --i) sum += x[i] * ap_int<16>(h[i]);")
    run = assert_matches_emulator(core, {"x": CODES}, idle=0.3, backpressure=0.3, optimise=False)
    assert np.array_equal(run.outputs["y"].data, np.convolve(CODES, TAPS)[: len(CODES)] >> 17)
    used = measure_area(core).resources
    assert used["dsp"] == 16 and used["lut"] < 150


def test_a_sum_with_other_terms_and_feedback_equals_its_cpp(tmp_path):
    statements = """
    for (int i = 0; i < 18; ++i) sum -= x[i] * ap_int<16>(h[i % 16]) * 2;
    sum += x[18] * x[19] - x[3] * x[4] + (x[5] * 4096) + y * ap_int<16>(4673) - 77;
    sum ^= x[6] * (ap_uint<9>(x[7]) * 2 + 1);"""
    core = core_of(tmp_path, statements)
    assert_matches_emulator(core, {"x": CODES}, idle=0.3, backpressure=0.3, optimise=False)


RUNNING_SUM = """
#include "base.hpp"
struct filter {
  ap_int<40> sum = 0, result = 0;
  ap_int<16> before = 0;
  ap_uint<32> counted = 0;
  bool step(hls::stream<ap_int<16> >& in, hls::stream<ap_int<40> >& out, ap_uint<32>& sums) {
    const bool works = !in.empty();
    if (works) {
      const ap_int<16> x = in.read();
      out.write(result);
      sum += x * before;
      if ((before & 3) == 1) result = sum, sum = 0, ++counted;
      before = x;
    }
    sums = counted;
    return works;
  }
};
"""


def running_sum(tmp_path, rtl):
    (header := tmp_path / "filter.hpp").write_text(RUNNING_SUM)
    core, sums = Core("running"), counter("sums", "how many have ended")
    core.add(Kernel("sum", "filter", header, [Stream("x")], [Stream("y")], [sums]))
    stalls = {"idle": 0.3, "backpressure": 0.3, "optimise": False, "trace": False}
    run = assert_matches_emulator(core, {"x": CODES}, rtl=rtl, **stalls)
    assert run.counters["sums"] == np.count_nonzero(CODES[:-1] % 4 == 1) > 50
    return core


def test_a_running_sum_and_its_counter_equal_their_cpp(tmp_path):
    running_sum(tmp_path, None)


@pytest.mark.slow
def test_a_running_sum_stays_in_its_slice_and_a_counter_needs_no_logic(tmp_path):
    used = measure_area(running_sum(tmp_path, "netlist")).resources
    assert used["dsp"] == 1 and used["lut"] < 150


WIDE_PRODUCT = """
#include "base.hpp"
struct filter {
  %s<34> a = 0;
  %s<24> b = 0;
  bool step(hls::stream<ap_int<16> >& in, hls::stream<ap_int<60> >& out) {
    if (in.empty()) return false;
    const ap_uint<16> x = in.read();
    out.write(a * b);
    a = ap_uint<34>(a) << 16 | ap_uint<34>(x);
    b = ap_uint<24>(b) << 8 | ap_uint<24>(x >> 8);
    return true;
  }
};
"""


@pytest.mark.parametrize(
    ("kind", "rtl"), [("ap_int", None), pytest.param("ap_uint", "netlist", marks=pytest.mark.slow)]
)
def test_a_product_too_wide_for_a_slice_is_summed_in_the_next(tmp_path, kind, rtl):
    (header := tmp_path / "filter.hpp").write_text(WIDE_PRODUCT % (kind, kind))
    core = Core("widened")
    core.add(Kernel("product", "filter", header, [Stream("x")], [Stream("y")]))
    stalls = {"idle": 0.3, "backpressure": 0.3, "optimise": False, "trace": False}
    assert_matches_emulator(core, {"x": CODES}, rtl=rtl, **stalls)
    if rtl:
        used = measure_area(core).resources
        assert used["dsp"] == 2 and used["lut"] < 110  # an adder in LUTs would take 40 more
