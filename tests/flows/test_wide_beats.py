"""Streams, ports and RAMs of over 64 bits, in every flow, against Python's own integers."""

import numpy as np
import pytest

import pulsegate as pg
from pulsegate.errors import PulsegateError
from pulsegate.firmware.beats import as_beats, bit_field, integers, side_by_side
from pulsegate.flows.hls_project import write_hls_project
from pulsegate.flows.simulation import emulator_bench, run_benches
from pulsegate.flows.stimulus import varied_stimulus
from support.c_simulation import run_test_bench

HEADER = """#include "base.hpp"
struct widen {  // each of eight samples less the one before, and the beat from four steps ago
  ap_uint<16> before = 0;
  ap_uint<3> steps = 0;
  pg::cycle<4> slot;
  pg::ram<ap_uint<128>, 4> ring;
  bool step(hls::stream<ap_axiu<128, 0, 0, 0> >& in, hls::stream<ap_int<265> >& out) {
    if (in.empty()) return false;
    const ap_axiu<128, 0, 0, 0> beat = in.read();
    ap_uint<136> slopes = 0;
    for (int lane = 0; lane < 8; ++lane) {
      const ap_uint<16> x = beat.data.range(16 * lane + 15, 16 * lane);
      slopes.range(17 * lane + 16, 17 * lane) = x - before;
      before = x;
    }
    const ap_uint<128> old = ring.read(slot.index);
    ring.write(slot.index, beat.data);
    slot.advance();
    out.write(pg::concat(beat.last, pg::concat(steps < 4 ? ap_uint<128>(0) : old, slopes)));
    if (steps < 4) ++steps;
    return true;
  }
};
struct sum {
  ap_int<300> total = -5;
  bool step(hls::stream<ap_int<265> >& in, hls::stream<ap_axiu<1152, 0, 0, 0> >& out) {
    if (in.empty()) return false;
    const ap_int<265> x = in.read();
    total += x;
    ap_axiu<1152, 0, 0, 0> beat;
    beat.data = total;
    beat.keep = beat.strb = -1;
    beat.last = x < 0;
    out.write(beat);
    return true;
  }
};
"""
SAMPLES = np.random.default_rng(0).integers(0, 1 << 16, 8 * 40).astype(np.uint16)
INPUTS = {"samples": side_by_side(SAMPLES, 8)}


@pytest.fixture(scope="module")
def core(tmp_path_factory):
    header = tmp_path_factory.mktemp("wide") / "wide.hpp"
    header.write_text(HEADER)
    core, slopes = pg.Core("wide", item_samples=5), pg.Stream("slopes")
    core.add(pg.Kernel("first", "widen", header, [pg.Stream("samples")], [slopes]))
    core.add(pg.Kernel("second", "sum", header, [slopes], [pg.Stream("totals")]))
    return core


def test_the_emulator_computes_what_python_does(core):
    assert np.shares_memory(INPUTS["samples"], SAMPLES)
    streams = pg.Emulator(core).run(INPUTS, last=5, taps=True).streams
    lanes = [bit_field(streams["slopes"], 17 * lane, pg.Word(17, True)) for lane in range(8)]
    assert (
        np.column_stack(lanes).ravel().tolist() == np.diff(SAMPLES.astype(int), prepend=0).tolist()
    )

    sent = integers(core.stream("samples"), INPUTS["samples"])
    beats = integers(core.stream("slopes"), streams["slopes"])
    assert [beat >> 136 & (1 << 128) - 1 for beat in beats] == [0] * 4 + sent[:-4]
    assert [beat < 0 for beat in beats] == [n % 5 == 4 for n in range(40)]
    totals = [(sum(beats[: n + 1]) - 5) % (1 << 1152) for n in range(40)]
    assert integers(core.stream("totals"), streams["totals"]) == totals
    from_list = pg.Emulator(core).run({"samples": sent}, last=5).streams["totals"]
    assert (from_list == streams["totals"]).all()


def test_the_rtl_equals_it_on_the_harness_and_in_cocotb(core, tmp_path):
    inputs = varied_stimulus(core, 40).inputs
    run = pg.assert_matches_emulator(core, inputs, last=5, idle=0.3, backpressure=0.3)
    assert len(run.outputs["totals"].data) == 200
    assert run_benches([emulator_bench("wide", core, INPUTS, last=5)], tmp_path)["tests"] == 2


@pytest.mark.slow
def test_amds_types_give_the_same(core, tmp_path):
    write_hls_project(core, pg.Stimulus(INPUTS, 5), tmp_path)
    assert "totals: 40 beats are right" in run_test_bench(tmp_path)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ([1 << 128], "takes 0 to"),
        ([1 << 70, 0.5], "whole numbers"),
        (side_by_side(SAMPLES, 5), "128 bits a beat, not 80"),
    ],
)
def test_what_a_wide_port_cannot_carry_is_refused(values, cause):
    with pytest.raises(PulsegateError, match=cause):
        as_beats(pg.Stream("samples", pg.Word(128)), values)
