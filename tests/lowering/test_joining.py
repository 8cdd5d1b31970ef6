"""Kernels that take every beat as it comes have no FIFO in front, and lose nothing by it."""

import re

import numpy as np
import pytest

from pulsegate import Core, Kernel, Stream, Target, assert_matches_emulator
from pulsegate.flows.harness import Harness
from pulsegate.lowering import write_verilog

KERNELS = """
#include "base.hpp"
typedef hls::stream<ap_uint<12> > beats;
struct cube {
  bool step(beats& in, beats& out) {
    if (in.empty()) return false;
    const ap_uint<12> x = in.read();
    out.write(ap_uint<12>(x * x + 5) * x);
    return true;
  }
};
struct nonzero {
  bool step(beats& in, beats& out) {
    if (in.empty()) return false;
    const ap_uint<12> x = in.read();
    if (x % 8 != 0) out.write(x);
    return true;
  }
};
struct twice {
  ap_uint<12> held = 0;
  bool again = false;
  bool step(beats& in, beats& out) {
    if (!again && in.empty()) return false;
    if (!again) held = in.read();
    out.write(held);
    again = !again;
    return true;
  }
};
"""
CHAIN = {"a": "cube", "b": "nonzero", "c": "twice", "d": "cube"}  # by the stream that each reads


@pytest.fixture(scope="module")
def core(tmp_path_factory):
    (header := tmp_path_factory.mktemp("joining") / "chain.hpp").write_text(KERNELS)
    core, streams = Core("chain", Target(clock_mhz=200)), [*map(Stream, "abcde")]
    for at, (name, kind) in enumerate(CHAIN.items()):
        core.add(Kernel(f"on_{name}", kind, header, [streams[at]], [streams[at + 1]]))
    return core


def test_only_kernels_that_never_hold_a_beat_back_are_joined(core, tmp_path):
    write_verilog(core, tmp_path)
    links = re.findall(r"LINK\(1\)\s+\) (\w+)_fifo", (tmp_path / "chain.v").read_text())
    assert "c" not in links and {"a", "d"} <= {*links}


@pytest.mark.parametrize(("idle", "backpressure"), [(0, 0), (0, 0.9), (0.5, 0.5)])
def test_joined_kernels_equal_their_cpp(core, idle, backpressure):
    codes = {"a": np.random.default_rng(0).integers(0, 4096, 2000)}
    run = assert_matches_emulator(core, codes, idle=idle, backpressure=backpressure, optimise=False)
    if not backpressure:
        assert (np.diff(run.outputs["e"].clocks[50:]) == 1).all()


def test_a_blocked_chain_holds_as_many_beats_as_its_streams_state(core):
    with Harness(core, trace=True, optimise=False) as rtl:
        rtl.throttle("e", 1.0)
        rtl.send("a", np.ones(500, int))
        rtl.run(400)
        assert 3 * 16 + 2 * 16 // 2 <= len(rtl.accepted("a")) < 200
        rtl.throttle("e", 0.0)
        assert rtl.receive("e", 1000).data.tolist() == [(6 * 6 + 5) * 6] * 1000
