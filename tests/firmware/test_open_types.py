"""Our ap_int header against AMD's, on seeded random expressions."""

import random
import subprocess

import pytest

from pulsegate.firmware.core import Word
from pulsegate.locations import HLS
from support.c_simulation import AMD_TYPES

WORDS = [Word(bits, signed) for bits in (1, 7, 16, 31, 32, 33, 62) for signed in (False, True)]
OPERATORS = ["+", "-", "*", "&", "|", "^", "<", "<=", ">", ">=", "==", "!="]


def program(seed, pairs):
    rng = random.Random(seed)

    def number(word):
        return rng.choice([word.low, word.high, 0, -word.signed, rng.randint(word.low, word.high)])

    lines = []
    for _ in range(pairs):
        a, b = rng.choice(WORDS), rng.choice(WORDS)
        plain = rng.choice(["int", "unsigned", "long long", "bool"])
        shown = [f"a {op} b" for op in OPERATORS] + [f"a {op} n" for op in rng.sample(OPERATORS, 4)]
        shown += ["-a", "a << count", "a >> count", "a >> ap_uint<3>(count)", f"{b.cpp}(a)", "a[0]"]
        shown += [f"ap_uint<62>(a.range({a.bits - 1}, {a.bits // 2}))", f"({a.cpp}(a) += b)"]
        shown += [f"ap_uint<62>(a.range({a.bits // 3}, {a.bits - 1}))", "a[0] * b", "a + WIDE_ENUM"]
        shown += [
            "~a",
            "~a[0]",
            "a.or_reduce()",
            "a.and_reduce()",
            "(a, b)",
            f"a({a.bits - 1}, 0)",
        ]
        shown += [f"{x} {op} {y}" for op in "/%" for x, y in (("a", "nonzero"), ("a", "10"))]
        shown += [
            "ap_int<63>(a) / -10",
            "ap_uint<9>(a).xor_reduce()",
            f"{a.cpp}(count * -1.7)",
            f"ap_uint<9>(~a({a.bits - 1}, 0))",
        ]
        high, low = rng.randrange(a.bits), rng.randrange(a.bits)
        changes = [f"c({high}, {low}) = b", f"c.range({high}, {low}) = n", f"c[{low}] = b[0]"]
        changes += [f"c[{high}] = b", f"c({high}, {low}) = b.range()"]
        shown += [f"({{ {a.cpp} c = a; {change}; c; }})" for change in changes]
        rows = ", ".join(
            f"{{{number(a)}LL, {number(b)}LL, {rng.randrange(70)}}}" for _ in range(12)
        )
        lines.append(
            f"{{ long long rows[][3] = {{{rows}}}; for (auto& row : rows) {{"
            f"{a.cpp} a = row[0]; {b.cpp} b = row[1]; {plain} n = row[1]; int count = row[2];"
            f"{Word(b.bits, a.signed).cpp} nonzero = row[1] | 1;"
            + "".join(f'show("{a.cpp}, {b.cpp}, {plain}: {text}", row, {text});' for text in shown)
            + "} }"
        )
    return (
        "#include <ap_int.h>\n#include <cstdio>\nenum { WIDE_ENUM = 1LL << 40 };\n"
        "void show(const char* text, long long* row, ap_int<126> x) {\n"
        '  printf("%s of %lld, %lld, %lld = %llx %llx\\n", text, row[0], row[1], row[2],\n'
        "         (long long)(x >> 63).to_int64(), (long long)x.to_int64());\n}\n"
        "int main() {\n" + "\n".join(lines) + "\n}\n"
    )


@pytest.mark.parametrize("pairs", [4, pytest.param(20, marks=pytest.mark.slow)])
def test_every_operator_gives_what_amds_header_gives(tmp_path, pairs):
    (tmp_path / "check.cpp").write_text(program(seed=0, pairs=pairs))
    outputs = []
    for headers in (AMD_TYPES, HLS / "open"):
        build = ["g++", "-std=c++14", "-w", f"-I{headers}", "check.cpp", "-o", "check"]
        subprocess.run(build, cwd=tmp_path, check=True)
        outputs.append(subprocess.check_output(tmp_path / "check", text=True).splitlines())
    assert len(outputs[0]) == pairs * 12 * 46
    assert [pair for pair in zip(*outputs, strict=True) if pair[0] != pair[1]][:5] == []
