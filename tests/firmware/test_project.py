import re

from pulsegate.firmware.core import Core
from pulsegate.firmware.project import write_sources
from support.kernels import add_kernel

MEMBERS = """
struct parent { ap_int<5> inherited = 1; };
struct child : parent { unsigned own : 3; } family = {};
pg::forwarding_ram<ap_uint<8>, 16> tally;
pg::ram<ap_uint<8>, 16> banks[2];
pg::cycle<3> turn, turns[2];
"""


def test_every_member_is_reset_but_ram(tmp_path):
    core = Core("top")
    add_kernel(core, "stateless", "", "")
    add_kernel(core, "mine", MEMBERS, "")
    top = write_sources(core, tmp_path).read_text()
    assert re.findall(r"#pragma HLS RESET variable=pg_kernel_mine\.(.*)", top) == [
        *("family.inherited", "family.own"),
        *("tally.store.cells off", "tally.recent_at", "tally.recent"),
        *("banks off", "turn.index", "turn.at_end", "turns"),
    ]
