"""Kernels in a user's own headers, through the public names."""

import runpy

import pytest

import pulsegate as pg
from pulsegate.firmware.depths import size_fifos
from pulsegate.flows.equivalence import check_own_kernels
from pulsegate.flows.hls_project import write_hls_project
from pulsegate.lowering import check_kernels
from support.c_simulation import run_test_bench
from support.kernels import add_joiner

STREAMS = "hls::stream<ap_uint<12> >& in, hls::stream<ap_int<14> >& out"
COPY = "if (in.empty()) return false; out << in.read(); return true;"
READ = "if (in.empty()) return false; const ap_uint<12> x = in.read();"


@pytest.fixture
def header(tmp_path):
    def write(signature=f"bool step({STREAMS})", body=COPY, members="", name="mine"):
        """`step` is on line 3, and its body on line 4."""
        path = tmp_path / f"{name}.hpp"
        text = f'#include "base.hpp"\nstruct {name} {{ {members}\n{signature} {{\n{body}\n}} }};\n'
        path.write_text(text)
        return path

    return write


def core_of(header, *, registers=(), **stated):
    core = pg.Core("own")
    streams = [pg.Stream("codes", **stated)], [pg.Stream("heights")]
    core.add(pg.Kernel("first", "mine", header, *streams, registers))
    return core


def test_widths_and_tlast_are_read_from_step(header):
    parameters = (
        "hls::stream<ap_axiu<16, 0, 0, 0> >& in, hls::stream<ap_int<14> >& out, "
        "const ap_int<5>& gain, unsigned char offset, ap_uint<20>& ends"
    )
    body = "if (in.empty()) return false; const auto x = in.read(); ends += x.last;"
    body += "out << x.data * gain + offset; return true;"
    registers = [pg.setting("gain", -3, ""), pg.setting("offset", 200, ""), pg.counter("ends", "")]
    core = core_of(header(f"bool step({parameters})", body), registers=registers)
    assert [s.cpp for s in core.streams] == [
        "hls::stream<ap_axiu<16, 0, 0, 0>>&",
        "hls::stream<ap_int<14>>&",
    ]
    assert [r.word for r in core.registers] == [pg.Word(5, True), pg.Word(8), pg.Word(20)]

    session = pg.Emulator(core).start()
    assert session.feed({"codes": [1, 2, 3]}, last=2).counters == {"ends": 1}
    got = session.feed({"codes": [100]}, last=2, settings={"offset": 0})
    assert (got.streams["heights"].tolist(), got.counters) == ([-300], {"ends": 2})


@pytest.mark.parametrize(
    ("signature", "given", "message"),
    [
        (f"void step({STREAMS})", {}, "returns void, not bool"),
        (
            f"bool step({STREAMS})",
            {"word": pg.Word(16)},
            r"takes hls::stream<ap_uint<12>> & for the stream codes, which needs .*ap_uint<16>",
        ),
        (f"bool step({STREAMS})", {"framed": True}, "for the framed stream codes, .*ap_axiu"),
        (f"bool step({STREAMS}, int gain)", {}, "has 3 parameters, and is given codes, heights"),
        (
            f"bool step({STREAMS}, ap_uint<8> seen)",
            {"registers": [pg.counter("seen", "")]},
            "takes ap_uint<8> for the counter seen, which needs a reference",
        ),
        (
            f"bool step({STREAMS}, ap_uint<8> gain)",
            {"registers": [pg.setting("gain", 1, "", word=pg.Word(12))]},
            "takes ap_uint<8> for the setting gain, which needs ap_uint<12>",
        ),
        (
            "bool step(hls::stream<short>& in, hls::stream<short>& out)",
            {},
            "takes hls::stream<short> & .* of ap_int, ap_uint or ap_axiu",
        ),
    ],
)
def test_a_step_that_does_not_fit_its_arguments_is_refused_at_its_line(
    header, signature, given, message
):
    body = "return false;" if signature.startswith("bool") else ""
    with pytest.raises(pg.PulsegateError, match=rf"^mine\.hpp:3: .*{message}"):
        core_of(header(signature, body), **given)


def test_a_missing_header_names_the_places_that_were_tried():
    with pytest.raises(pg.PulsegateError, match=r"no header gone.hpp: .*tests/firmware/gone.hpp"):
        core_of("gone.hpp")


def test_headers_beside_the_script_make_a_project_that_stands_alone(tmp_path):
    home = tmp_path / "a user's földer"
    files = {
        "filters/mine.hpp": '#include "../sizes.hpp"\n#include "sizes.hpp"\n#include <base.hpp>\n'
        f"struct mine {{ bool step({STREAMS}) {{ {READ} out << x * GAIN + OFFSET; return 1; }} }};",
        "filters/sizes.hpp": '#include "plumbing/fork.hpp"\nconst int GAIN = 2;',
        "sizes.hpp": "const int OFFSET = -5;",
        "script.py": "import pulsegate as pg\ncore = pg.Core('own')\n"
        "core.add(pg.Kernel('k', 'mine', 'filters/mine.hpp', [pg.Stream('a')], [pg.Stream('b')]))",
    }
    (home / "filters").mkdir(parents=True)
    for name, text in files.items():
        (home / name).write_text(text)
    core = runpy.run_path(str(home / "script.py"))["core"]
    before = core.design_id, pg.Emulator(core).run({"a": [10]}).streams["b"].tolist()
    (home / "sizes.hpp").write_text("const int OFFSET = 1;")
    assert core.design_id != before[0]
    assert [*before[1], *pg.Emulator(core).run({"a": [10]}).streams["b"]] == [15, 21]

    (tmp_path / "project").mkdir()
    write_hls_project(core, pg.Stimulus({"a": [1, 2, 3]}), tmp_path / "project")
    home.rename(tmp_path / "moved")
    assert "b: 3 beats are right" in run_test_bench(tmp_path / "project")


LINE = "pg::ram<ap_uint<12>, 8> line; pg::cycle<8> at; bool filled = false;"


@pytest.mark.parametrize(
    ("access", "message"),
    [
        ("out << x - line.read(at.index);", "reads a RAM word before it is written, and heights"),
        ("out << x - (filled ? line.read(x & 15) : x);", "uses a RAM beyond its last word"),
    ],
)
def test_a_misused_ram_is_reported_at_its_line(header, access, message):
    body = f"{READ} {access} line.write(at.index, x); filled |= at.advance(); return true;"
    with pytest.raises(pg.PulsegateError, match=rf"^mine\.hpp:4: this {message}"):
        check_own_kernels(core_of(header(body=body, members=LINE)))


def test_a_kernel_that_gets_few_of_the_inputs_is_still_checked_on_thousands(header):
    """The first one also reads RAM that was never written, and rightly ignores it."""
    body = f"{READ} const ap_uint<12> old = line.read(at.index); line.write(at.index, x);"
    body += "if (filled && at.last()) out << x - old; filled |= at.advance(); return true;"
    core = core_of(header(body=body, members=LINE))
    signature = "bool step(hls::stream<ap_int<14> >& in, hls::stream<ap_int<14> >& out)"
    second = header(signature, name="later")
    core.add(pg.Kernel("second", "later", second, core.outputs, [pg.Stream("copies")]))
    assert check_own_kernels(core) >= 8192


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (
            "taps[x] = 1; out << taps[0];",
            "mine.hpp:4: kernel first uses an array .* beyond its end",
        ),
        ("line.write(x, 1); out << line.read(0);", "mine.hpp: kernel first uses .* a RAM beyond"),
        ("out << 1000 / (x.to_int() - 4000);", "mine.hpp:4: kernel first divides by zero"),
    ],
)
def test_what_would_crash_the_emulator_is_an_error(header, line, message):
    core = core_of(
        header(body=f"{READ} {line} return true;", members=f"{LINE} int taps[4] = {{}};")
    )
    emulator = pg.Emulator(core)
    with pytest.raises(pg.PulsegateError, match=message):
        emulator.run({"codes": [0, 4000]})
    assert len(emulator.run({"codes": [0, 3]}).streams["heights"]) == 2


def test_a_fault_names_the_header_where_it_lies_now(header):
    """The cache already holds the same kernel, compiled from a file that is gone."""
    first = header(body=f"{READ} out << 1000 / (x.to_int() - 4000); return true;")
    pg.Emulator(core_of(first))
    moved = first.rename(first.with_name("moved.hpp"))
    with pytest.raises(pg.PulsegateError, match=r"moved\.hpp:4: kernel first divides by zero"):
        pg.Emulator(core_of(moved)).run({"codes": [4000]})


def test_what_cannot_be_lowered_is_refused_before_it_is_run(header):
    core = core_of(header(body=f"{READ} out << 1000 / x.to_int(); return true;"))
    with pytest.raises(pg.PulsegateError, match=r"mine\.hpp:4: division by a variable"):
        pg.assert_matches_emulator(core, {"codes": [0]})


ITEM = 100


@pytest.mark.parametrize(
    ("line", "branching"),
    [
        ("if (x > 0) out << x;", False),
        ("if (skipped == 8) out << x; else ++skipped;", False),
        ("out << x; too << x;", True),
    ],
    ids=["behind a trigger", "behind a filter that starts late", "in the user's kernel"],
)
def test_a_skip_is_sized_wherever_it_branches(header, line, branching):
    core, names = pg.Core("own", item_samples=ITEM), ["near", "far"][: 1 + branching]
    signature = f"bool step({STREAMS}{', hls::stream<ap_int<14> >& too' * branching})"
    mine = header(signature, f"{READ} {line} return true;", "ap_uint<4> skipped = 0;")
    branches = [pg.Stream(name) for name in names]
    core.add(pg.Kernel("first", "mine", mine, [pg.Stream("codes")], branches))
    add_joiner(core, branches if branching else pg.fork(core, branches[0], 2), ITEM)
    size_fifos(core)
    near, far = (stream.depth for stream in core.kernels[-1].inputs)
    assert near < ITEM <= far < 2 * ITEM


def test_code_that_is_only_for_simulation_stays_out_of_the_verilog(header):
    body = (
        f'{READ}\n#ifndef __SYNTHESIS__\n__builtin_printf("a sample");\n#endif\nout << x; return 1;'
    )
    check_kernels(core_of(header(body=body)))
    with pytest.raises(pg.PulsegateError, match="a call that cannot be inlined"):
        check_kernels(core_of(header(body=body.replace("ifndef", "ifdef"))))
