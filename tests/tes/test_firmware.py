import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pulsegate.errors import PulsegateError
from pulsegate.firmware.depths import size_fifos
from pulsegate.firmware.packets import decode
from pulsegate.flows.equivalence import assert_matches_emulator
from pulsegate.flows.hls_project import run_test_bench, write_hls_project
from pulsegate.flows.stimulus import Stimulus
from pulsegate.instruments.tes.firmware.core import build_core
from pulsegate.instruments.tes.firmware.tagging import FirmwareTagger
from pulsegate.instruments.tes.reference import normalise
from pulsegate.instruments.tes.verification.framing import awkward_records, joined
from support.tes import simulate, tes_design

CODES = simulate(8, fault_fraction=0).codes


@pytest.fixture(scope="module")
def firmware():
    return FirmwareTagger(tes_design())


@pytest.fixture(scope="module")
def core():
    core = build_core(tes_design())
    size_fifos(core)
    return core


def results(firmware, records, **registers):
    samples, last = joined(records)
    run = firmware.emulator.run(
        {"samples": samples}, last=last, settings={"results_lossless": 1, **registers}
    )
    return decode(firmware.core.stream("results"), run.streams["results"]), run.counters


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([1, 2, 3, 1022, 1023, 1024, 1025, 2048]), min_size=1, max_size=8))
def test_any_framing_gives_one_result_a_record(firmware, lengths):
    got, counters = results(
        firmware, [np.resize(c, n) for c, n in zip(CODES, lengths, strict=False)]
    )
    lengths = np.array(lengths)
    assert np.array_equal(got["flags"], (lengths < 1024) + 2 * (lengths > 1024))
    alone = firmware.tag(CODES[: len(lengths)]).score * 256
    assert np.array_equal(got["score"], np.where(lengths == 1024, alone, 2**32 - 1))
    assert counters["samples_taken"] == lengths.sum()
    assert counters["records_misframed"] == np.sum(lengths != 1024)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(0, 65535), st.integers(0, 65535))
def test_any_span_is_normalised_to_one_step(firmware, one, other):
    codes = np.random.default_rng(0).integers(min(one, other), max(one, other) + 1, (1, 1024))
    assert np.abs(firmware.streams(codes).normalised - normalise(codes)[0] * 2**17).max() <= 1


def test_offset_and_polarity_do_not_change_a_score(firmware):
    registers = {register.name: register.value for register in firmware.core.registers}
    flipped = {name: registers[name] for name in ("apply", "threshold", "high_code")}
    plain = results(firmware, CODES)[0]["score"]
    assert np.array_equal(results(firmware, CODES + 20000)[0]["score"], plain)
    assert np.array_equal(results(firmware, ~CODES, negative=1, **flipped)[0]["score"], plain)


def test_the_rails_are_settings(firmware):
    low, high = int(CODES[0].min()), int(CODES[0].max())
    for rails, flags in [((low - 1, high + 1), 0), ((low, high + 1), 8), ((low - 1, high), 8)]:
        got, _ = results(firmware, CODES[:1], apply=1, low_code=rails[0], high_code=rails[1])
        assert got["flags"][0] == flags


def test_a_growing_fault_saturates_the_score_and_never_wraps(firmware):
    heights = np.geomspace(300, 30000, 40)
    codes = (CODES[0] + heights[:, None] * (np.arange(1024) > 700)).astype(np.uint16)
    scores = firmware.tag(codes).score
    assert np.all(np.diff(scores) >= 0) and scores[-1] == firmware.settings.highest_score


def test_lanes_follow_the_sample_rate():
    def multipliers(name):
        return sum(kernel.multipliers for kernel in build_core(tes_design(name)).kernels)

    assert multipliers("tes-138k") <= 16 and 64 < multipliers("tes") <= 180
    with pytest.raises(PulsegateError, match=r"target\.sample_rate_hz"):
        build_core(tes_design(target={"sample_rate_hz": 2e8}))


def test_rtl_takes_one_sample_a_clock_and_answers_in_2800(core):
    run = assert_matches_emulator(core, {"samples": np.tile(CODES, (3, 1))}, last=1024, trace=False)
    accepted = run.accepted["samples"]
    assert np.ptp(accepted) == len(accepted) - 1
    latency = run.outputs["results"].clocks[3::4] - accepted[1023::1024]
    assert latency.max() <= 2800
    assert np.ptp(latency[4:]) == 0  # no FIFO is slowly filling


def test_the_project_gives_the_same_results_with_the_real_ap_types(core, tmp_path):
    samples, last = joined([CODES[0], *awkward_records(CODES[1]).values()])
    write_hls_project(core, Stimulus({"samples": samples}, last, {}), tmp_path)
    assert "20 beats are right" in run_test_bench(tmp_path)
