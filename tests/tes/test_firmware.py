import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pulsegate.errors import PulsegateError
from pulsegate.firmware.packets import decode
from pulsegate.flows.equivalence import assert_matches_emulator
from pulsegate.flows.hls_project import write_hls_project
from pulsegate.flows.stimulus import Stimulus
from pulsegate.instruments.tes.config import Generator
from pulsegate.instruments.tes.firmware.agreement import FloatTagger, score_errors
from pulsegate.instruments.tes.firmware.core import build_core
from pulsegate.instruments.tes.firmware.tagging import FirmwareTagger
from pulsegate.instruments.tes.signals.simulator import Detector
from pulsegate.instruments.tes.verification.framing import awkward_records, joined
from pulsegate.lowering import vitis_advice
from support.c_simulation import run_test_bench
from support.tes import simulate, tes_design

CODES = simulate(8, fault_fraction=0).codes
DETECTOR, REFERENCE = Detector(Generator()), FloatTagger(tes_design())
NOISE = DETECTOR.noise(1, np.random.default_rng(0))


@pytest.fixture(scope="module")
def firmware():
    return FirmwareTagger(tes_design())


@pytest.fixture(scope="module")
def core():
    return build_core(tes_design())


def results(firmware, records, **registers):
    run = firmware.run(*joined(records), registers)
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
@given(st.floats(0, 11), st.floats(-4, 4), st.integers(1, 5000))
def test_every_figure_follows_float_at_any_height_and_time(firmware, octaves, late, baseline):
    pulse = DETECTOR.pulses(np.array([12 * 2**octaves]), np.array([256 + late]))
    codes = np.rint(baseline + 40 + pulse + NOISE).astype(np.uint16)
    tags, floating = firmware.tag(codes), REFERENCE.measure(codes)
    assert tags["height"] == pytest.approx(floating.height, abs=0.2 + 0.4 * abs(late))
    assert tags["baseline"] == pytest.approx(floating.baseline, abs=0.05)
    assert tags["pretrigger_delta"] == pytest.approx(floating.measures[:, 3], abs=0.05)
    assert tags["arrival_samples"] == pytest.approx(
        floating.arrival_samples, abs=0.2 / 2**octaves + 0.01
    )
    assert score_errors(REFERENCE.scores(codes, tags.score), tags.score, firmware.settings) < 0.02


def test_offset_and_polarity_move_only_the_baseline(firmware):
    plain = results(firmware, CODES)[0]
    raised, mirrored = results(firmware, CODES + 20000)[0], results(firmware, ~CODES, negative=1)[0]
    for name in ("score", "height", "arrival_samples"):
        assert np.array_equal(raised[name], plain[name])
        assert np.array_equal(mirrored[name], plain[name])
    assert np.array_equal(raised["baseline"], plain["baseline"] + 20000 * 32)
    assert np.array_equal(mirrored["baseline"], 65535 * 32 - plain["baseline"])
    assert np.array_equal(mirrored["pretrigger_delta"], -plain["pretrigger_delta"])


def test_the_rails_are_settings(firmware):
    low, high = int(CODES[0].min()), int(CODES[0].max())
    for rails, flags in [((low - 1, high + 1), 0), ((low, high + 1), 8), ((low - 1, high), 8)]:
        got, _ = results(firmware, CODES[:1], apply=1, low_code=rails[0], high_code=rails[1])
        assert got["flags"][0] == flags


def test_no_record_wraps_a_number_into_a_good_verdict(firmware):
    heights = np.geomspace(300, 59000, 60)[:, None]
    pulse = CODES[np.ptp(CODES, axis=1).argmin()].astype(int)
    [alone] = firmware.tag(pulse[None].astype(np.uint16))["height"]
    for fault in (np.arange(1024) > 700, np.arange(1024) % 64 < 32, np.arange(1024) < 100):
        tags = firmware.tag((pulse + heights * fault).clip(1, 65534).astype(np.uint16))
        late = tags.good & (tags["grade"] > 0)  # a step that leaves room, as a second pulse may
        assert np.all(tags.score[~late] > 3 * firmware.settings.threshold)
        assert tags["height"][late] == pytest.approx(alone, abs=10)


def test_lanes_follow_the_clocks_that_a_record_takes():
    def multipliers(**target):
        return sum(kernel.multipliers for kernel in build_core(tes_design(target=target)).kernels)

    assert multipliers() == multipliers(sample_rate_hz=138e3) <= 48
    with pytest.raises(PulsegateError, match=r"target\.sample_rate_hz"):
        multipliers(sample_rate_hz=2e8)


@pytest.mark.slow
def test_rtl_takes_one_sample_a_clock_and_answers_in_1900(core):
    run = assert_matches_emulator(core, {"samples": np.tile(CODES, (3, 1))}, last=1024, trace=False)
    accepted = run.accepted["samples"]
    assert np.ptp(accepted) == len(accepted) - 1
    latency = run.outputs["results"].clocks[11::12] - accepted[1023::1024]
    assert latency.max() <= 1900 and np.ptp(latency) == 0
    assert not vitis_advice(core)


@pytest.mark.slow
def test_the_project_gives_the_same_results_with_the_real_ap_types(core, tmp_path):
    samples, last = joined([*CODES[:3], ~CODES[3], *awkward_records(CODES[1]).values()])
    write_hls_project(core, Stimulus({"samples": samples}, last, {}), tmp_path)
    assert "96 beats are right" in run_test_bench(tmp_path)
