import pytest

from pulsegate import PulsegateError
from pulsegate.firmware.core import Core, Word
from pulsegate.lowering import write_verilog
from support.kernels import add_kernel

MEMBERS = "pg::ram<ap_uint<16>, 256> ram; ap_uint<16> many[4096] = {}; int kept = 0;"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("out.write(x); out.write(x + 1);", "a second write to a stream"),
        ("if (x > 3) out.write(x); if (x < 9) out.write(1);", "a second write to a stream"),
        ("out.write(x + a.read());", "a second read of a stream"),
        ("out.write(a.empty());", r"empty\(\) after a read"),
        ("out.write(1000 / (x + 1));", "division by a variable"),
        ("out.write(ap_int<8>(x) % ap_int<8>(x >> 8));", "division by a variable"),
        ("out.write(int(x * 0.3f));", "floating point"),
        (
            "for (int n = x; n != 1; n = n & 1 ? 3 * n + 1 : n >> 1) ++kept; out.write(kept);",
            "a loop",
        ),
        ("static int total; out.write(total += x);", "a static or global variable"),
        ("int t[4] = {kept, x, 2, kept + x}; kept = t[x & 3]; out.write(kept);", "a local array"),
        ("out.write(many[x & 4095]); many[kept++ & 4095] = x;", "use pg::ram"),
        ("ram.write(x & 255, x); out.write(ram.read(x >> 8));", "a read after a write"),
        ("out.write(ram.read(x & 255) + ram.read(x >> 8));", "a second read of a RAM"),
        ("int n = ram.read(x & 255); ram.write(x & 255, n + 1); out.write(n);", "forwarding_ram"),
        ("kept = ram.read(kept & 255); ram.write(x & 255, x); out.write(kept);", "same RAM's data"),
        ("if (ram.read(x & 255) > 7 && !b.empty()) out.write(b.read());", "by what a RAM holds"),
        ("out.write(1 << (x & 63));", "a shift or bit index that can exceed its width"),
        ("out.write(x >> kept); kept += x;", "a shift or bit index that can exceed"),
        ("out.write(ap_uint<16>(x)[x >> 8]);", "a shift or bit index that can exceed"),
        ("out.write(ap_uint<16>(x) / -3);", "an unsigned number divided by a negative one"),
        ("out.write(ap_int<8>(x) / 4u);", "a signed number is divided by a wider unsigned one"),
        ("extern int elsewhere(int); out.write(elsewhere(x));", "cannot be inlined"),
        ("const ap_uint<8> y = x; y.range(3, 0) = 1;", "error: no viable overloaded '='"),
        ("ap_uint<8> y = x; y(3, 0) ^= y;", "deleted operator '.='"),
        ("out.write(-ap_uint<8>(x).range(3, 0) < 0);", "deleted operator '-'"),
        ("out.write((ap_uint<8>(x), ap_uint<8>(x)(3, 0)));", "deleted operator ','"),
    ],
)
def test_what_cannot_be_lowered_is_refused_with_its_file_and_line(tmp_path, line, cause):
    core = Core("refused")
    body = f"if (a.empty()) return false;\nconst int x = a.read();\n{line}"
    add_kernel(core, "mine", MEMBERS, body, [Word(16), Word(16)])
    with pytest.raises(PulsegateError, match=rf"mine\.hpp:3:.*{cause}"):
        write_verilog(core, tmp_path)
    assert not list(tmp_path.iterdir())
