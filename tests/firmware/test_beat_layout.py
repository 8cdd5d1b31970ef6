"""PG_BEAT of hls/beat.hpp, in the emulator, in the RTL and with AMD's types."""

import pulsegate as pg
from pulsegate.firmware.beats import integers
from pulsegate.flows.hls_project import write_hls_project
from support.c_simulation import run_test_bench

HEADER = """
#include "beat.hpp"

struct hit {
  ap_int<9> energy;
  bool last;
  ap_uint<60> time;
  PG_BEAT(hit, time, last, energy)
};

struct halver {
  bool step(hls::stream<hit::beat_t>& in, hls::stream<hit::beat_t>& out) {
#pragma HLS INLINE
    if (in.empty()) return false;
    const hit one = hit::unpack(in.read());
    out.write(hit{one.energy >> 1, !one.last, one.time + 1}.pack());
    return true;
  }
};
"""


def beat(energy, last, time):
    return time | last << 60 | energy % 512 << 61


def test_fields_lie_in_the_listed_order_and_keep_their_signs(tmp_path):
    (header := tmp_path / "halver.hpp").write_text(HEADER)
    core, streams = pg.Core("hits"), ([pg.Stream("given")], [pg.Stream("halved")])
    core.add(pg.Kernel("halve", "halver", header, *streams))
    hits = [(-256, 0, 0), (255, 1, 2**60 - 2), (-1, 1, 2**59), (6, 0, 5)]
    given = {"given": [beat(*hit) for hit in hits]}

    run = pg.assert_matches_emulator(core, given, optimise=False)
    got = integers(core.stream("halved"), run.outputs["halved"].data)
    assert core.stream("halved").word == pg.Word(70)
    assert got == [beat(energy >> 1, not last, time + 1) for energy, last, time in hits]
    (project := tmp_path / "project").mkdir()
    write_hls_project(core, pg.Stimulus(given), project)
    assert "halved: 4 beats are right" in run_test_bench(project)
