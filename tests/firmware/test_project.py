import re

import pytest

from pulsegate.errors import PulsegateError
from pulsegate.firmware.core import Core
from pulsegate.firmware.project import write_sources
from pulsegate.firmware.target import Target
from pulsegate.flows.hls_project import write_hls_project
from pulsegate.flows.stimulus import random_stimulus
from support.c_simulation import run_test_bench
from support.kernels import add_kernel

MEMBERS = """
struct parent { ap_int<5> inherited = 1; };
struct child : parent { unsigned own : 3; } family = {};
pg::forwarding_ram<ap_uint<8>, 16> tally;
pg::ram<ap_uint<8>, 16> banks[2];
pg::forwarding_ram<ap_uint<8>, 16> copies[1][2];
pg::cycle<3> turn, turns[2];
"""


def test_every_member_is_reset_but_ram(tmp_path):
    core = Core("top")
    add_kernel(core, "stateless", "", "")
    add_kernel(core, "mine", MEMBERS, "")
    top = write_sources(core, tmp_path).read_text()

    def named(pragma):
        return re.findall(rf"#pragma HLS {pragma} variable=pg_kernel_mine\.(.*)", top)

    forwarding = ("tally", "copies[0][0]", "copies[0][1]")
    tally, *copies = ([f"{f}.store.cells off", f"{f}.recent_at", f"{f}.recent"] for f in forwarding)
    assert named("RESET") == [
        *("family.inherited", "family.own", *tally, "banks[0].cells off", "banks[1].cells off"),
        *(*copies[0], *copies[1], "turn.index", "turn.at_end", "turns"),
    ]
    assert named("DEPENDENCE") == [f"{f}.store.cells inter RAW distance=4 true" for f in forwarding]
    split = named("ARRAY_PARTITION")
    assert {"copies complete dim=2", "turns complete dim=1", "tally.recent complete dim=1"} <= {
        *split
    }
    assert not any("cells" in name for name in split)


def test_c_simulation_takes_the_hardwares_branches_and_fails_on_a_warning(tmp_path):
    for name, line, fault in [
        ("branch", "out << pg::in_hardware;", "mine_out differs at beat 0"),  # from the emulator
        ("warning", "ap_uint<9> y = 1; y |= x; out << y;", "printed WARNING: Bitsize mismatch"),
    ]:
        core = Core("top")
        add_kernel(core, "mine", "", f"if (a.empty()) return false; auto x = a.read(); {line}")
        write_hls_project(core, random_stimulus(core, 2), folder := tmp_path / name)
        with pytest.raises(PulsegateError, match=fault):
            run_test_bench(folder)


@pytest.mark.parametrize(("part", "bound"), [("xck26-sfvc784-2LV-c", ["wide"]), ("xc7z020", [])])
def test_deep_wide_rams_are_bound_to_ultra_ram_where_there_is_any(tmp_path, part, bound):
    core = Core("top", Target(part=part))
    rams = "pg::ram<ap_uint<64>, 4096> wide; pg::ram<ap_uint<36>, 4096> narrow;"
    add_kernel(core, "mine", f"{rams} pg::ram<ap_uint<64>, 512> shallow;", "")
    top = write_sources(core, tmp_path).read_text()
    assert re.findall(r"BIND_STORAGE variable=pg_kernel_mine\.(\w+)\.cells .*uram", top) == bound
