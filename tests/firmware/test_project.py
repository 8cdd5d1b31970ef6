import re

import pytest

from pulsegate.firmware.core import Core
from pulsegate.firmware.project import write_sources
from pulsegate.firmware.target import Target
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


@pytest.mark.parametrize(("part", "bound"), [("xck26-sfvc784-2LV-c", ["wide"]), ("xc7z020", [])])
def test_deep_wide_rams_are_bound_to_ultra_ram_where_there_is_any(tmp_path, part, bound):
    core = Core("top", Target(part=part))
    rams = "pg::ram<ap_uint<64>, 4096> wide; pg::ram<ap_uint<36>, 4096> narrow;"
    add_kernel(core, "mine", f"{rams} pg::ram<ap_uint<64>, 512> shallow;", "")
    top = write_sources(core, tmp_path).read_text()
    assert re.findall(r"BIND_STORAGE variable=pg_kernel_mine\.(\w+)\.cells .*uram", top) == bound
