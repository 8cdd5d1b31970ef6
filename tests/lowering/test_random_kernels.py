from functools import partial

import pytest

from pulsegate.designs.config import Target
from pulsegate.firmware.core import Core, Word
from pulsegate.flows.equivalence import assert_matches_emulator
from pulsegate.flows.hls_project import write_hls_project
from pulsegate.flows.stimulus import Stimulus, random_stimulus
from support.c_simulation import run_test_bench
from support.cores import TABLE, tiny_core
from support.kernels import add_kernel, random_kernels

slow = partial(pytest.param, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("seeds", "clock_mhz"), [(range(4), 100), slow(range(12), 100), slow(range(12, 24), 250)]
)
def test_rtl_equals_the_emulator_under_stalls(seeds, clock_mhz):
    core, inputs = random_kernels(seeds, clock_mhz=clock_mhz)
    run = assert_matches_emulator(core, inputs, idle=0.3, backpressure=0.4, optimise=False)
    assert all(len(beats.data) > 100 for beats in run.outputs.values())


@pytest.mark.parametrize("clock_mhz", [10, 200, 1000])
def test_the_clock_rate_changes_no_result(clock_mhz):
    """A fast clock leaves a packet FIFO's decision to read no time in its stage."""
    core = tiny_core()
    core.target = Target(clock_mhz=clock_mhz)
    samples = random_stimulus(core, 40).beats("samples")
    run = assert_matches_emulator(core, {"samples": samples}, backpressure=0.4, optimise=False)
    assert run.outputs["results"].data.tolist() == TABLE[samples].tolist()


@pytest.mark.parametrize("kernels", [4, slow(12)])
def test_gxx_with_amds_types_equals_the_emulator(tmp_path, kernels):
    core, inputs = random_kernels(range(kernels))
    write_hls_project(core, Stimulus(inputs), tmp_path)
    assert run_test_bench(tmp_path, may_warn=True).count("beats are right") == kernels


STANDARD = ("algorithm", "cmath", "cstdint", "limits")
IDIOMS = {
    "leading_zeros": "out.write(x ? __builtin_clz(x) : 77);",
    "trailing_zeros": "out.write(x ? __builtin_ctz(x) : 77);",
    "set_bits": "out.write(__builtin_popcount(x));",
    "rotation": "out.write(x << (y & 31) | x >> (-y & 31));",
    "bytes_swapped": "out.write(__builtin_bswap32(x));",
    "magnitude": "const int d = int(x >> 2) - int(y >> 1); out.write(d < 0 ? -d : d);",
    "saturating": "out.write((x > y ? x - y : 0) ^ (x + y < x ? ~0u : x + y));",
    "three_way": "out.write((x > y) - (x < y));",
    "wide_product": "out.write((ap_uint<32>(x) * ap_int<32>(y)) >> 20);",
    "struct_copy": "pair fresh = {int(x), short(y)}; if (y & 1) { old = now; now = fresh; }"
    "out.write(old.big + now.small + old.small);",
    "chosen_member": "int& chosen = x & 1 ? now.big : old.big; chosen += y;"
    "out.write(now.big ^ old.big);",
    "bits_reversed": "out.write(ap_uint<32>(x).range(y & 31, y >> 5 & 31));",
    "loop_with_break": "int n = 0; for (; n < 32; ++n) if ((x & y) >> n & 1) break; out.write(n);",
    "long_loop_with_break": "int n = 0, left = x >> 20;"
    "for (int i = 0; i < 100; ++i) { if (left < i) break; left -= i; n += y >> i % 32 & 1; }"
    "out.write(n);",
    "standard": "const int16_t p = x, q = y;"
    "out << std::max<int>(std::min(p, q), std::numeric_limits<int8_t>::min()) + std::abs(p);",
    "standard_on_members": "now.big = std::max(now.big, std::min(int(x), old.big + 1000));"
    "old.big += y & 255; out << std::min(ap_int<20>(now.big), ap_int<20>(y));",
    "real_constants": "const ap_int<12> k = -0.3 * 1024;"
    "out << ap_int<16>(x) * k + int(std::round(4096 * std::exp(-1.0 / 50))) * (y & 255);",
    "guarded_shifts": "const unsigned n = y & 63; out << (n < 32 ? x >> n : 5) + (1u << y % 32);",
    "divisions": "out << x / 10 + y % 1000 + int(x) / -7 + int(y) % 8 + short(x) % 3;",
    "counter_modulo": "now.small = (now.small + 1u) % 10; "
    "old.big = (old.big + (x & 1 ? 1 : -1) + 1) % 7; out << now.small + 16 * old.big;",
    "filled_by_ranges": "ap_int<24> z; z(7, 0) = x; z.range(22, 8) = ~ap_uint<15>(y);"
    "z[23] = x > y; z[y & 15] = x & 256; out << (z, ap_uint<4>(z(23, 20)));",
    "table_of_two_indices": "static const signed char t[4][3] ="
    "{{1, -2, 3}, {4, 5, -6}, {7, 8, 9}, {-1, 0, 11}};"
    "out.write(t[x & 3][(y & 1) + (y >> 31)]);",
}


@pytest.mark.slow
def test_what_llvm_recognises_and_rewrites_is_lowered_rightly():
    core = Core("idioms", item_samples=200)
    members = "struct pair { int big; short small; }; pair old = {1, 2}, now = {3, -4};"
    reads = "if (a.empty() || b.empty()) return false; const unsigned x = a.read();"
    reads += "ap_uint<32> second; b >> second; const unsigned y = second;"
    for name, text in IDIOMS.items():
        add_kernel(core, name, members, reads + text, [Word(32), Word(32)], Word(44), STANDARD)
    inputs = random_stimulus(core, 1).inputs
    run = assert_matches_emulator(core, inputs, idle=0.2, backpressure=0.2, optimise=False)
    assert [len(beats.data) for beats in run.outputs.values()] == [200] * len(IDIOMS)
