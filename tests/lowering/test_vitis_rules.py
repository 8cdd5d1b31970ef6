"""Each rule fires on the pattern, at its line, and is silent on the remedy."""

import re

import pytest

from pulsegate import Core, PulsegateError, Target, Word
from pulsegate.firmware.plumbing import fork
from pulsegate.lowering import check_kernels, vitis_advice, write_verilog
from support.kernels import add_kernel

WIDE_TABLE = ", ".join(str(37 * i % 2**17) for i in range(0, 2**15, 16))
MEMBERS = "pg::ram<ap_uint<16>, 256> ram, other; ap_uint<8> at = 0; bool fresh = true;"


def core_with(line, members=MEMBERS, *, file_scope="", port=True, clock_mhz=100):
    """The line is the third of mine.hpp."""
    core = Core("ruled", Target(clock_mhz=clock_mhz))
    core.definitions["file_scope"] = file_scope
    add_kernel(core, "mine", members, f"if (a.empty()) return false;\nint x = a.read();\n{line}")
    if not port:
        fork(core, core.outputs[0], 2)
    return core


@pytest.mark.parametrize(
    ("line", "port", "rule"),
    [
        ("if (!out.full()) out.write(x);", True, r"full\(\) on the port mine_out"),
        ("out.write_nb(x);", True, r"full\(\) on the port mine_out"),
        (
            "if (!out.full()) out.write(ram.read(at++)); ram.write(x & 255, x);",
            False,
            r"full\(\) decides a RAM read",
        ),
        ("static const ap_int<9> t[] = {1, -5, 200, 7}; out << t[x & 3];", True, "a guard"),
        ("static const ap_int<9> gain = 5; out << x * gain;", True, "a guard"),
        (
            f"static const int t[] = {{{WIDE_TABLE}}}; out << t[x & 2047];",
            True,
            "17-bit values in 32 bits each",
        ),
        (
            "const ap_uint<16> y = fresh ? ap_uint<16>(x) : ram.read(at);"
            "if (fresh) ram.write(at, y); out << y; if (++at == 0) fresh = !fresh;",
            True,
            "a value that can come from the same RAM",
        ),
    ],
    ids=["full", "write_nb", "full and RAM", "static table", "static number", "ROM", "dependence"],
)
def test_a_broken_rule_is_refused_with_its_file_and_line(line, port, rule):
    with pytest.raises(PulsegateError, match=rf"^mine\.hpp:3: .*{rule}"):
        check_kernels(core_with(line, port=port))


@pytest.mark.parametrize(
    "line",
    [
        "if (!out.full()) out.write(x);",
        "static const int small[] = {1, -5, 200, 7}; out << narrow[x & 2047] + small[x & 3];",
        "ap_uint<16> y; if (fresh) { y = x; ram.write(at, y); } else y = ram.read(at);"
        "out << y; if (++at == 0) fresh = !fresh;",
        "out << other.read(at); other.write(at, ram.read(at)); ram.write(at++, x);",
    ],
    ids=["full of a FIFO", "tables", "write in the branch", "one RAM to another"],
)
def test_the_remedies_pass(line):
    table = f"static const ap_uint<17> narrow[] = {{{WIDE_TABLE}}};"
    assert vitis_advice(core_with(line, file_scope=table, port=False)) == []


def test_a_ram_whose_reset_cannot_be_turned_off_is_refused():
    line = "out << banks[1].read(x & 255); banks[1].write(x >> 8, x);"
    ram = "pg::ram<ap_uint<16>, 256>"
    check_kernels(core_with(line, f"struct bank : {ram} {{ bool used = 0; }} banks[2];"))
    with pytest.raises(PulsegateError, match=r"^mine\.hpp:3: .*give it a reset"):
        check_kernels(
            core_with(line, f"std::array<{ram}, 2> banks;", file_scope="#include <array>")
        )


def test_a_bitwise_assignment_between_widths_is_advice():
    rights = ["y", "ap_int<9>(x)", "ap_uint<8>(x)", "x", "y[0]", "y(3, 0)"]
    lines = "".join(f"\ny {'&|^'[n % 3]}= {right};" for n, right in enumerate(rights))
    advice = vitis_advice(core_with(f"ap_uint<9> y = x; {lines} out << y;", ""))
    assert [line.split(": this &=")[0] for line in advice] == [f"mine.hpp:{n}" for n in (6, 7, 8)]


def test_the_tables_of_a_config_are_narrow_enough():
    core = core_with("out << (x < 9 ? taps::weight(x & 7) : taps::weight(x & 2047));")
    core.config("taps", weight=range(0, 2**17, 64))
    core.definitions["mine"] = core.definitions.pop("mine")  # after what it uses
    check_kernels(core)


@pytest.mark.parametrize(
    ("part", "slow", "fast", "allowed"),
    [("xc7z020clg400-1", 50, 150, 4.9), ("xczu7ev-ffvc1156-2-e", 150, 300, 2.4)],
)
def test_a_feedback_path_over_the_clock_is_advice_and_no_error(part, slow, fast, allowed):
    """A FIFO read that decides the next one, by a comparison."""
    line = "if (waits && b.empty()) return true; waits = (waits ? b.read() : left) == 1000;"
    advice = {}
    for clock_mhz in (slow, fast):
        core = Core("looped", Target(part=part, clock_mhz=clock_mhz))
        members = "bool waits = true; ap_uint<16> left = 5;"
        add_kernel(core, "mine", members, f"\n\n{line} out << waits;", [Word(16), Word(16)])
        advice[clock_mhz] = vitis_advice(core)
    assert advice[slow] == []
    [sentence] = advice[fast]
    assert sentence.startswith("mine.hpp:3: the feedback path into waits takes about")
    assert f"allows {allowed} ns at {fast} MHz" in sentence


def test_verilog_is_named_after_the_members_and_cites_their_lines(tmp_path):
    members = """
    struct parent { short inherited = 1; };
    struct child : parent { bool flags[2] = {}; long long wide = 0; } family;
    pg::cycle<5> turns[2]; ap_uint<4> table[2][2] = {}; int family_wide = 0;
    pg::forwarding_ram<ap_uint<8>, 16> tally;
    """
    line = """out << family.inherited + family.flags[1] + family.wide + table[1][0] + family_wide
        + turns[1].index + tally.read(x & 15);
    family.inherited = x; family.flags[1] = x > 3; family.wide = x; family_wide = -x;
    table[1][0] = x;
    turns[1].advance(); tally.write(x >> 12, x);"""
    write_verilog(core_with(line, members), tmp_path)
    lines = (tmp_path / "ruled_mine.v").read_text().splitlines()
    updates = [re.search(r"if \(!rst_n.*?\) (\w+) <= .* (\S+)$", text) for text in lines]
    written = dict(update.groups() for update in updates if update)
    assert {
        "family_inherited_q": "mine.hpp:5",
        "family_flags_1_q": "mine.hpp:5",
        "table_2_q": "mine.hpp:6",
        "turns_1_index_q": "mine.hpp:7",
        "tally_recent_0_q": "mine.hpp:7",
    }.items() <= written.items()
    assert len([name for name in written if name.startswith("family_wide_at")]) == 2
    assert any("tally_ram[" in text and text.endswith("mine.hpp:4") for text in lines)
