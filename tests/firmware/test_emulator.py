import numpy as np
import pytest

from pulsegate import PulsegateError
from pulsegate.firmware.core import Core, Stream, Word
from pulsegate.firmware.depths import size_fifos
from pulsegate.firmware.emulator import Emulator
from pulsegate.firmware.plumbing import fork
from pulsegate.flows.equivalence import assert_matches_emulator
from support.cores import PACKET_BEATS, TABLE, tiny_core
from support.kernels import add_joiner, add_kernel

DELAY = 5000  # more than the emulator's buffers start with


def test_long_input_comes_out_whole_with_tlast_and_counters():
    codes = np.random.default_rng(0).integers(0, 256, 100_000)
    got = Emulator(tiny_core()).run({"samples": codes}, taps=["values"])
    np.testing.assert_array_equal(got.streams["results"], TABLE[codes])
    np.testing.assert_array_equal(got.streams["values"], TABLE[codes])
    assert (np.flatnonzero(got.last["results"]) % PACKET_BEATS == PACKET_BEATS - 1).all()
    assert got.counters == {"results_sent": 12_500, "results_dropped": 0}


def test_a_session_keeps_its_state_and_the_beats_that_it_has_not_read():
    core, random = Core("running_sum"), np.random.default_rng(0)
    body = "if (a.empty() || b.empty()) return false; out.write(sum += a.read() * b.read());"
    add_kernel(core, "mine", "ap_uint<32> sum = 0;", body, [Word(8), Word(8)])
    a, b = random.integers(0, 256, (2, 9000))
    session = Emulator(core).start()
    pieces = zip(np.split(a, [10, 8000]), np.split(b, [500, 500]), strict=True)
    got = [session.feed({"mine_a": x, "mine_b": y}).streams["mine_out"] for x, y in pieces]
    assert [len(piece) for piece in got] == [10, 490, 8500]
    np.testing.assert_array_equal(np.concatenate(got), np.cumsum(a * b))


@pytest.mark.parametrize("zeros", [0, 0.003, 0.5, 1])
def test_plain_steps_are_taken_only_where_the_kernel_allows_them(zeros):
    """A running sum that a zero or a 300th beat starts over. A plain step does neither."""
    members = """ap_uint<32> sum = 0; int left = 300;
    int plain_steps() const { return left - 1; }
    static bool is_plain(ap_uint<16> x) { return x != 0; }
    template <class In, class Out> void plain_step(In& a, Out& out) {
      --left; sum += a.read(); out.write(2 * sum + 1); }"""
    body = """if (a.empty()) return false; const int x = a.read(); sum += x; out.write(2 * sum);
    if (--left == 0 || x == 0) { sum = 0; left = 300; }"""
    core, random = Core("gliding"), np.random.default_rng(0)
    add_kernel(core, "mine", members, body)
    codes = random.integers(1, 1000, 10_000) * (random.random(10_000) >= zeros)
    expected, run = [], []
    for code in codes:
        run.append(code)
        expected.append(sum(run))
        run = [] if code == 0 or len(run) == 300 else run
    sums, plain = np.divmod(Emulator(core).run({"mine_a": codes}).streams["mine_out"], 2)
    assert sums.tolist() == expected
    assert abs(plain.mean() - (1 - zeros)) < 0.02


def test_no_input_gives_no_output():
    assert Emulator(tiny_core()).run({"samples": []}).streams["results"].size == 0


@pytest.mark.parametrize(
    ("codes", "settings", "message"),
    [
        ([256], {}, "samples takes 0 to 255, not 256"),
        ([0], {"results_lossless": 2}, "results_lossless takes 0 to 1, not 2"),
        ([0.5], {}, "samples takes whole numbers"),
        ([0], {"results_lossless": 0.5}, "whole numbers, not 0.5"),
        ([0], {"gain": 1}, "no setting gain"),
    ],
)
def test_a_value_that_would_wrap_is_refused(codes, settings, message):
    with pytest.raises(PulsegateError, match=message):
        Emulator(tiny_core()).run({"samples": codes}, settings=settings)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("out.write(a.read());", "kernel mine reads mine_a while it is empty"),
        (
            "if (a.empty()) return false; out.write(a.read()); out.write(1);",
            "kernel mine writes mine_out twice in a step",
        ),
        ("if (!a.empty()) out.write(a.read());", "must return false when it is starved"),
        ("out.write(a.empty() ? 0 : a.read().to_int());", "must return false when it is starved"),
        ("if (!a.empty()) a.read(); return false;", "returns false from a step that read"),
    ],
)
def test_a_kernel_that_breaks_the_contract_of_step_is_named(body, message):
    core = Core("careless")
    add_kernel(core, "mine", "", body)
    with pytest.raises(PulsegateError, match=message):
        Emulator(core).run({"mine_a": np.arange(10_000)})


def skip_core():
    """All of an item by one branch of a fork, then all of it by the other."""
    core = Core("skip", item_samples=DELAY)
    add_joiner(core, fork(core, Stream("samples", Word(8)), 2), DELAY)
    return core


def test_a_skip_gets_the_depth_it_needs_and_deadlocks_without_it():
    core, codes = skip_core(), np.arange(2 * DELAY) % 251
    expected = np.repeat(codes.reshape(2, DELAY), 2, axis=0).ravel()
    core.fifos_sized = True
    with pytest.raises(PulsegateError, match=r"deadlock|stops|missing"):
        assert_matches_emulator(core, {"samples": codes}, optimise=False)
    size_fifos(core)
    assert core.stream("samples_a").depth < 100
    assert DELAY <= core.stream("samples_b").depth < 1.1 * DELAY
    run = assert_matches_emulator(
        core, {"samples": codes}, idle=0.3, backpressure=0.3, optimise=False
    )
    np.testing.assert_array_equal(run.outputs["twice"].data, expected)


def test_a_known_value_of_over_64_bits_keeps_its_sign():
    core = Core("wide")
    body = """if (a.empty()) return false;
    out.write(pg::known<ap_int<70> >(pg::shl<50>(a.read())) < 0);"""
    add_kernel(core, "sign", "", body, [Word(16, signed=True)], Word(1))
    assert Emulator(core).run({"sign_a": [-3, 3]}).streams["sign_out"].tolist() == [1, 0]
